// Package update brings running nodes to their rendered configs, over ssh.
//
// Under a lock on the cluster, it compares with what is really on each node, and
// refuses versions that do not fit. Then it goes through etcd nodes and masters one
// at a time, and workers in batches. Each node checks its own health afterwards,
// and puts its files back if it does not recover. The scripts for that are in node/.
package update

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os/exec"
	"slices"
	"sync"
	"time"

	"github.com/firelay-project/firelay/config"
	"github.com/firelay-project/firelay/internal/change"
	"github.com/firelay-project/firelay/internal/compose"
	"github.com/firelay-project/firelay/internal/plan"
	"github.com/firelay-project/firelay/internal/rootfs"
	"github.com/firelay-project/firelay/internal/secrets"
)

// Updater updates the nodes of one cluster.
type Updater struct {
	Plan                  *plan.Plan
	Configs               []*compose.Config
	Render                secrets.Render // The one that made the configs.
	SSHConfig, KnownHosts string
	Batch                 int           // How many workers change at once.
	Patience              time.Duration // How long a health check may take to pass, and a node to answer.
	// Force makes no health check, so that a cluster that is down can be mended.
	Force bool
	// AllowOlder accepts a render that is older than the nodes'.
	AllowOlder bool
	// Report is told when a node starts and ends. It may be called concurrently.
	Report func(m *plan.Machine, event string)

	lock    *lock
	connect func(m *plan.Machine, remote string) *exec.Cmd // If set, it takes the place of ssh.
}

// parallelSSH stays below the ten logins that a bastion's sshd allows at once.
const parallelSSH = 8

const unreachableAdvice = "nothing was changed; name the nodes to update, and add --force if a master is down"

func isServer(m *plan.Machine) bool { return m.Role != config.RoleWorker }

// onEach calls do for every item, so many at once, and returns each one's error.
func onEach[T any](items []T, limit int, do func(T) error) []error {
	failures, slots := make([]error, len(items)), make(chan struct{}, limit)
	var group sync.WaitGroup
	for i, item := range items {
		slots <- struct{}{}
		group.Go(func() { failures[i] = do(item); <-slots })
	}
	group.Wait()
	return failures
}

// Inspect returns what an update of these nodes would do, in the order of doing it.
func (u *Updater) Inspect(ctx context.Context, selected []*plan.Machine) ([]*Node, error) {
	nodes, err := u.survey(ctx, selected)
	if err != nil && ctx.Err() == nil {
		return nil, fmt.Errorf("%w\n%s", err, unreachableAdvice)
	} else if err := cmp.Or(err, u.checkVersions(nodes), u.checkAge(nodes)); err != nil {
		return nil, err
	}
	return u.order(slices.DeleteFunc(nodes, func(n *Node) bool { return !slices.Contains(selected, n.Machine) })), nil
}

// survey compares the selected nodes with their configs. Of the other servers it learns only what they run.
func (u *Updater) survey(ctx context.Context, selected []*plan.Machine) ([]*Node, error) {
	var nodes []*Node
	configs := map[*Node]*compose.Config{}
	for _, c := range u.Configs {
		if isServer(c.Machine) || slices.Contains(selected, c.Machine) {
			nodes = append(nodes, &Node{Machine: c.Machine})
			configs[nodes[len(nodes)-1]] = c
		}
	}
	failures := onEach(nodes, parallelSSH, func(n *Node) error {
		want, err := rootfs.Parse(configs[n].JSON)
		if err != nil {
			return err
		}
		s, err := u.inspect(ctx, n.Machine, want)
		switch isSelected := slices.Contains(selected, n.Machine); {
		case err != nil && (isSelected || n.Machine.IsMaster() && !u.Force):
			return err
		case err == nil && !isSelected:
			n.runs, n.render = running(s.files(want), s.runs), s.render()
		case err == nil:
			*n = *u.compare(configs[n], want, s)
			if !n.HasWork() {
				n.want = nil // A large cluster's files need not all stay in memory.
			}
		}
		return nil
	})
	return nodes, cmp.Or(context.Cause(ctx), errors.Join(failures...))
}

func (u *Updater) order(nodes []*Node) []*Node {
	rank := func(n *Node) int {
		if n.Unfinished && isServer(n.Machine) { // It may be the one that is unhealthy.
			return -1
		}
		return slices.Index([]config.Role{config.RoleEtcd, config.RoleMaster, config.RoleWorker}, n.Machine.Role)
	}
	slices.SortStableFunc(nodes, func(a, b *Node) int { return cmp.Compare(rank(a), rank(b)) })
	if u.Plan.SelfHosted() { // There, the manifests are the control plane, and the first master must try them.
		return nodes
	}
	// Manifests wait for the last master, so that no add-on is newer than an API server.
	applies := func(n *Node) bool { return slices.Contains(n.Restarts, change.Bootstrap) }
	for i, n := range nodes {
		if applies(n) && slices.ContainsFunc(nodes[i+1:], applies) && !n.owesManifests {
			n.leavesManifests = true
			n.Restarts = slices.DeleteFunc(n.Restarts, func(r change.Reader) bool { return r == change.Bootstrap })
		}
	}
	return nodes
}

// Apply carries out what Inspect returned, and stops at the first failure. The caller holds the lock.
func (u *Updater) Apply(ctx context.Context, nodes []*Node) error {
	var workers []*Node
	for _, n := range nodes {
		if !n.HasWork() {
			continue
		} else if !isServer(n.Machine) {
			workers = append(workers, n)
			continue
		}
		if err := u.checkOthers(ctx, n.Machine); err != nil {
			return err
		}
		if err := u.applyAll(ctx, n); err != nil {
			return err
		}
	}
	if err := u.checkMasters(ctx, workers); err != nil {
		return err
	}
	for batch := range slices.Chunk(workers, u.Batch) {
		if err := u.applyAll(ctx, batch...); err != nil {
			return err
		}
	}
	return nil
}

// checkOthers makes sure that the cluster can spare a server.
func (u *Updater) checkOthers(ctx context.Context, next *plan.Machine) error {
	for _, m := range u.Plan.Machines {
		if m == next || !isServer(m) || u.Force {
			continue
		}
		if _, err := u.run(ctx, m, verbHealth, nil); ctx.Err() != nil {
			return fmt.Errorf("stopped before %s: %w\nrun the update again to go on", next.Name, context.Cause(ctx))
		} else if err != nil {
			return fmt.Errorf("stopped before %s, because %s is not healthy: %w\nmend it first, or pass --force", next.Name, m.Name, err)
		}
	}
	return nil
}

// checkMasters asks what the API servers run by now, before any worker's kubelet moves.
func (u *Updater) checkMasters(ctx context.Context, workers []*Node) error {
	if !slices.ContainsFunc(workers, func(n *Node) bool { return len(n.Moves) > 0 }) {
		return nil
	}
	servers, err := u.survey(ctx, nil)
	if err := cmp.Or(err, u.checkKubelets(append(servers, workers...))); err != nil {
		return fmt.Errorf("stopped before the workers: %w", err)
	}
	return nil
}

// applyAll changes nodes at once, if the lock is still ours.
func (u *Updater) applyAll(ctx context.Context, nodes ...*Node) error {
	if err := u.lock.renew(ctx); err != nil {
		return err
	}
	return errors.Join(onEach(nodes, len(nodes), func(n *Node) error { return u.apply(ctx, n) })...)
}

func (u *Updater) apply(ctx context.Context, n *Node) error {
	archive, err := n.archive(u.Render)
	if err != nil {
		return err
	}
	u.Report(n.Machine, "updating")
	v, putBack := verbApply, "did not recover, so its files were put back, and it is healthy again"
	if u.Force {
		v, putBack = verbForce, "could not be changed, so its files were put back"
	}
	if _, err = u.run(ctx, n.Machine, v, archive); err == nil {
		u.Report(n.Machine, "done")
		return nil
	}
	if remote, ok := errors.AsType[*remoteError](err); ok && remote.began {
		if outcome, ok := map[int]string{
			exitPutBack:     putBack,
			exitStillBroken: "did not recover; its files were put back, but it is still not healthy. Mend it and update again, or accept it as it is with `firelay update --force " + string(n.Machine.Name) + "`",
			exitNoWayBack:   "did not recover, and keeps its new files, since the old etcd could not start. Mend the cause and update again",
			exitHalfBack:    "did not recover, and not all could be put back. It keeps its old files and its journal, so mend the cause and update again",
		}[remote.code]; ok {
			return fmt.Errorf("%s %s; the update stopped there\n  %s", n.Machine.Name, outcome, remote.output)
		}
	}
	return fmt.Errorf("updating %s: %w\nthe node finishes or undoes its part by itself; run the update again", n.Machine.Name, err)
}
