package upkeep

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/firelay-project/firelay/internal/health"
	"github.com/firelay-project/firelay/internal/plan"
	"github.com/firelay-project/firelay/internal/rollout"
)

// Remover takes the machines in Leaving out of the cluster.
type Remover struct {
	*rollout.Cluster
	Units []string // Those by which a machine takes part.
	Wipe  bool

	barring sync.Mutex
}

// Removal is that of one machine.
type Removal struct {
	rollout.State
	Silent error    // Why it cannot be reached, if it cannot.
	Etcds  []string // Those that it is a member of.

	remover *Remover
}

func (r *Remover) rollout() rollout.Rollout[*Removal] {
	return rollout.Rollout[*Removal]{Cluster: r.Cluster, Look: r.look}
}

func (r *Remover) look(ctx context.Context, m *plan.Machine, selected bool) (*Removal, error) {
	step := &Removal{State: rollout.State{Machine: m, Pending: selected, Drain: true}, remover: r}
	if m.Pool {
		step.Silent = errors.New("it is of a pool")
	} else if selected {
		step.Silent = r.onItself(ctx, m, "identify", "")
	}
	return step, nil
}

// onItself runs a script only on the very node. Another may have its address by now, with no host key to tell them apart.
func (r *Remover) onItself(ctx context.Context, m *plan.Machine, name, script string, args ...string) error {
	const check = `[[ $NODE_NAME == "$1" && $CLUSTER_NAME == "$2" ]] || { echo "the machine at its address is $NODE_NAME of $CLUSTER_NAME" >&2 && exit 1; }
shift 2
`
	return slow(ctx, r.Cluster, m, name, check+script, append([]string{string(m.Name), string(r.Plan.Name)}, args...)...)
}

// Inspect returns what would happen, in the order of doing it. Dead members go first, since each makes the quorum smaller.
func (r *Remover) Inspect(ctx context.Context) ([]*Removal, error) {
	for _, m := range r.Leaving {
		if r.Plan.IsBastion(m) {
			return nil, fmt.Errorf("%s is the way to the other nodes; change ssh.bastion first", m.Name)
		}
	}
	if len(r.API().Masters) == 0 {
		return nil, errors.New("no master would be left")
	}
	steps, _, err := r.rollout().Survey(ctx, r.Leaving)
	if _, down := r.Objects(); err != nil || down != nil {
		return nil, cmp.Or(err, fmt.Errorf("the API does not answer: %w\nnothing was changed; see `firelay status`", down))
	}
	for _, step := range steps {
		if r.Wipe && step.Silent != nil {
			return nil, fmt.Errorf("%s cannot be wiped: %w\nnothing was changed; remove it without --wipe", step.Machine.Name, step.Silent)
		}
	}
	steps = slices.Concat(
		slices.DeleteFunc(slices.Clone(steps), func(s *Removal) bool { return s.Silent == nil }),
		slices.DeleteFunc(steps, func(s *Removal) bool { return s.Silent != nil }))
	return steps, r.planEtcds(ctx, steps)
}

// planEtcds plays the removals through, whatever Force says.
func (r *Remover) planEtcds(ctx context.Context, steps []*Removal) error {
	for _, planned := range r.Plan.Etcds() {
		if len(planned.Members) == 0 {
			continue
		}
		etcd, err := r.etcd(ctx, planned)
		if err != nil {
			return err
		}
		for _, step := range steps {
			member := etcd.Find(step.Machine)
			if member == nil {
				continue
			} else if err := checkQuorum(etcd, step.Machine); err != nil {
				return fmt.Errorf("%w\nnothing was changed", err)
			}
			etcd, step.Etcds = etcd.Without(member), append(step.Etcds, etcd.Name)
		}
	}
	return nil
}

// etcd asks the members that stay.
func (r *Remover) etcd(ctx context.Context, planned plan.Etcd) (*health.Etcd, error) {
	staying := slices.DeleteFunc(slices.Clone(planned.Members), func(m *plan.Machine) bool { return slices.Contains(r.Leaving, m) })
	if len(staying) == 0 {
		return nil, fmt.Errorf("no member of %s would be left", planned.Name)
	}
	return r.Etcd(ctx, planned, staying)
}

func checkQuorum(etcd *health.Etcd, m *plan.Machine) error {
	after := etcd.Without(etcd.Find(m))
	if !etcd.HasQuorum() {
		return fmt.Errorf("%s has no quorum, so no member can leave; see `firelay status`", etcd.Name)
	} else if healthy, all := after.Votes(); !after.HasQuorum() {
		return fmt.Errorf("without %s, %s would lose its quorum: %d of %d members would be healthy; mend or remove the others first", m.Name, etcd.Name, healthy, all)
	}
	return nil
}

// Apply carries out what Inspect returned. The caller holds the lock.
func (r *Remover) Apply(ctx context.Context, steps []*Removal) error {
	return r.rollout().Run(ctx, steps)
}

// Take deletes the Node last, since that is how a second run finds a machine that has left the file.
func (s *Removal) Take(ctx context.Context, _ rollout.Check) error {
	r, m := s.remover, s.Machine
	r.Report(m, "removing")
	err := s.bar(ctx)
	if err == nil {
		err = s.leaveEtcds(ctx)
	}
	if err == nil && s.Silent == nil {
		err = r.onItself(ctx, m, "retire", haltScript+`retire "$@"`, r.Units...)
	}
	if err == nil && r.Wipe {
		err = r.onItself(ctx, m, "wipe", wipeScript+"wipe")
	}
	if own := r.Object(m); err == nil && own != nil {
		err = r.Await(ctx, m, func(ctx context.Context) error { return r.API().Delete(ctx, own.Ref()) })
	}
	if err != nil {
		return fmt.Errorf("removing %s: %w\nrun it again to go on", m.Name, err)
	}
	r.Report(m, "done")
	return nil
}

// IsBarred reports whether its name may not join again. A cloud gives the name of a pool's node to later ones.
func (s *Removal) IsBarred() bool { return s.Machine.HasKubelet() && !s.Machine.Pool }

func (s *Removal) bar(ctx context.Context) error {
	r := s.remover
	if !s.IsBarred() {
		return nil
	}
	r.barring.Lock()
	defer r.barring.Unlock()
	return r.Await(ctx, s.Machine, func(ctx context.Context) error { return r.API().Bar(ctx, true, s.Machine.Name) })
}

// leaveEtcds comes while the member still runs, since one of two needs its own vote to go.
func (s *Removal) leaveEtcds(ctx context.Context) error {
	r := s.remover
	for _, planned := range r.Plan.Etcds() {
		if !slices.Contains(s.Etcds, planned.Name) {
			continue
		}
		err := r.Await(ctx, s.Machine, func(ctx context.Context) error {
			etcd, err := r.etcd(ctx, planned)
			if err != nil || etcd.Find(s.Machine) == nil {
				return err
			} else if err := checkQuorum(etcd, s.Machine); err != nil {
				return err
			}
			_, err = etcd.Via.Etcdctl(ctx, etcd.Name, "member", "remove", fmt.Sprintf("%x", etcd.Find(s.Machine).ID))
			return err
		})
		if err != nil {
			return err
		}
	}
	return nil
}
