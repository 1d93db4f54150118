package upkeep

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/firelay-project/firelay/config"
	"github.com/firelay-project/firelay/internal/plan"
	"github.com/firelay-project/firelay/internal/remote"
	"github.com/firelay-project/firelay/internal/rollout"
)

// Rebooter reboots nodes: all that are chosen, those that need it, or those that lack a release.
type Rebooter struct {
	*rollout.Cluster
	IfNeeded bool
	Release  config.OSVersion // If set, it is staged first.

	// Resumes is set by Inspect if an earlier reboot of these nodes was cut short.
	Resumes bool
}

// Boot is the reboot of one node.
type Boot struct {
	rollout.State
	remote.System // As it was before.

	roster   map[config.Name]string
	rebooter *Rebooter
}

func (r *Rebooter) rollout() rollout.Rollout[*Boot] {
	ro := rollout.Rollout[*Boot]{Cluster: r.Cluster, Look: r.look}
	if r.Release != "" {
		ro.Prepare = r.stage
	}
	return ro
}

func (r *Rebooter) takesAll() bool { return !r.IfNeeded && r.Release == "" }

// Inspect returns what would happen to these nodes, in the order of doing it.
func (r *Rebooter) Inspect(ctx context.Context, selected []*plan.Machine) ([]*Boot, error) {
	if err := r.checkSystems(selected); err != nil {
		return nil, err
	}
	boots, others, err := r.rollout().Survey(ctx, selected)
	if err != nil {
		return nil, err
	}
	if r.takesAll() {
		r.resume(boots, slices.Concat(boots, others))
	}
	for _, b := range boots {
		for _, etcd := range r.Plan.Etcds() {
			// Only the gate makes sure that the others keep the data.
			if b.Pending && r.Plan.RunsFromRAM(b.Machine) && etcd.Has(b.Machine) && (len(etcd.Members) < 3 || r.Force) {
				return nil, fmt.Errorf("%s runs from RAM, so a reboot costs %s a copy of its data. That needs three members, and no --force; leave it out with --skip", b.Machine.Name, etcd.Name)
			}
		}
	}
	return boots, nil
}

// rosterFile is where masters keep the nodes of the last reboot, each with the boot that it was to leave.
// Nothing else would show which of them have had their turn.
const rosterFile = "/var/lib/firelay/reboot-roster"

// resume leaves out the nodes that an unfinished reboot of these same ones has taken.
func (r *Rebooter) resume(boots, all []*Boot) {
	for _, keeper := range all {
		isNew := func(b *Boot) bool { return keeper.roster[b.Machine.Name] == "" }
		waits := func(b *Boot) bool { return keeper.roster[b.Machine.Name] == b.Boot }
		if slices.ContainsFunc(boots, isNew) || !slices.ContainsFunc(boots, func(b *Boot) bool { return waits(b) || b.Cordoned }) {
			continue
		}
		r.Resumes = true
		for _, b := range boots {
			if !waits(b) {
				b.Pending, b.Drain, b.Undrained = false, false, ""
			}
		}
		return
	}
}

func (r *Rebooter) look(ctx context.Context, m *plan.Machine, selected bool) (*Boot, error) {
	results, err := r.Runner.Run(ctx, m, remote.Command{Name: "system", Script: remote.SystemScript + `[[ ! -e $1 ]] || cat "$1"`, Args: []string{rosterFile}})
	if err != nil {
		return nil, fmt.Errorf("cannot reach %s: %w", m.Name, err)
	}
	b := &Boot{System: remote.SystemOf(results), roster: map[config.Name]string{}, rebooter: r}
	for _, f := range remote.Records(results) {
		if f[0] == "roster" {
			b.roster[config.Name(f[1])] = f[len(f)-1]
		}
	}
	needed := r.IfNeeded && (b.Staged || b.Changed) || r.Release != "" && b.Release != string(r.Release)
	b.State = rollout.State{Machine: m, Pending: selected && (needed || r.takesAll()), Drain: true}
	return b, nil
}

// Apply carries out what Inspect returned. The caller holds the lock.
func (r *Rebooter) Apply(ctx context.Context, boots []*Boot) error {
	if r.takesAll() && !r.Resumes {
		var roster []byte
		for _, b := range boots {
			roster = fmt.Appendf(roster, "roster\t%s\t%s\n", b.Machine.Name, b.Boot)
		}
		note := remote.Command{Name: "roster", Script: `mkdir -p "${1%/*}" && cat >"$1.next" && mv -f "$1.next" "$1"`, Args: []string{rosterFile}, Input: roster}
		for _, m := range r.Plan.Masters {
			_, _ = r.Runner.Run(ctx, m, note) // Without it, a second run only reboots more than it has to.
		}
	}
	return r.rollout().Run(ctx, boots)
}

// Take reboots the node, and waits for it.
func (b *Boot) Take(ctx context.Context, check rollout.Check) error {
	r, m := b.rebooter, b.Machine
	r.Report(m, "rebooting")
	now, err := b.reboot(ctx)
	if err == nil {
		err = checked(ctx, check)
	}
	if err == nil {
		err = b.checkRelease(ctx, now.Release)
	}
	if err != nil {
		return fmt.Errorf("rebooting %s: %w\nstopped there; see `firelay status`, and run it again to go on", m.Name, err)
	}
	r.Report(m, "done")
	return nil
}

func (b *Boot) reboot(ctx context.Context) (now remote.System, err error) {
	r, m := b.rebooter, b.Machine
	_, err = r.Runner.Run(ctx, m, remote.Command{Name: "reboot", Script: "hold && systemctl reboot"})
	if exit, exited := errors.AsType[*remote.ExitError](err); err != nil && (!exited || !exit.Began || exit.Code == 1) {
		return now, err // Any other end may be the shutdown's doing.
	}
	err = r.Await(ctx, m, func(ctx context.Context) error {
		r.Runner.Keep(m)() // A connection to the old boot would hang.
		ctx, cancel := context.WithTimeout(ctx, 30*time.Second)
		defer cancel()
		if now, err = r.Node(m).System(ctx); err != nil {
			return fmt.Errorf("it has not come back: %w", err)
		} else if now.Boot == b.Boot {
			return errors.New("it has not shut down")
		}
		return nil
	})
	return now, err
}
