// Package rollout is how every change reaches running nodes. Commands differ only in their step.
//
// Under a lock on the cluster, it looks at the nodes, and refuses versions that do not fit.
// etcd nodes and masters then go one at a time, each only while the others are well, and workers
// in batches. Each step ends with a check of its node, and the first failure stops the run.
// What is left to do is read from the nodes themselves, so running it again is how it resumes.
package rollout

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/firelay-project/firelay/config"
	"github.com/firelay-project/firelay/internal/health"
	"github.com/firelay-project/firelay/internal/parallel"
	"github.com/firelay-project/firelay/internal/plan"
)

// Cluster is a running cluster, and the care to take with it.
type Cluster struct {
	Plan *plan.Plan
	health.Judge
	Batch    int           // How many workers change at once.
	Patience time.Duration // How long a health check may take to pass.
	// Force makes no health check, so that a cluster that is down can be mended.
	Force bool
	// Report is told how a node gets on. It may be called concurrently.
	Report func(m *plan.Machine, event string)

	lock *lock
}

// State is what a node runs, and what its step would change.
type State struct {
	Machine *plan.Machine
	Runs    map[Component]Release
	Moves   []Move
	Pending bool // There is something to do.
	// Unfinished is set if an earlier run was cut short on this node, which may yet undo that.
	Unfinished bool
}

func (s *State) state() *State { return s }

// Step is what a command does to one node. It embeds a State.
type Step interface {
	state() *State
	// Take changes the node, and then calls the check, as it may again after an undo. With Force there is none.
	Take(ctx context.Context, check Check) error
}

// Rollout takes one command's steps through a cluster.
type Rollout[S Step] struct {
	*Cluster
	// Look works out a node's step. Of a server that is not selected, only the State counts, with no moves.
	Look func(ctx context.Context, m *plan.Machine, selected bool) (S, error)
}

func isServer(m *plan.Machine) bool { return m.Role != config.RoleWorker }

func (c *Cluster) servers() []*plan.Machine {
	return slices.DeleteFunc(slices.Clone(c.Plan.Machines), func(m *plan.Machine) bool { return !isServer(m) })
}

// Run takes the steps that are pending, in the order that Survey gave. The caller holds the lock.
func (r Rollout[S]) Run(ctx context.Context, steps []S) error {
	var workers []S
	for _, step := range steps {
		s := step.state()
		if !s.Pending {
			continue
		} else if !isServer(s.Machine) {
			workers = append(workers, step)
			continue
		}
		if err := r.gate(ctx, s.Machine); err != nil {
			return err
		}
		if err := r.take(ctx, step); err != nil {
			return err
		}
	}
	if err := r.checkMasters(ctx, workers); err != nil {
		return fmt.Errorf("stopped before the workers: %w", err)
	}
	for batch := range slices.Chunk(workers, r.Batch) {
		if err := r.lock.renew(ctx); err != nil {
			return err
		}
		failures := parallel.All(len(batch), len(batch), func(i int) error { return r.take(ctx, batch[i]) })
		if err := errors.Join(failures...); err != nil {
			return err
		}
	}
	return nil
}

func (c *Cluster) take(ctx context.Context, step Step) error {
	m := step.state().Machine
	defer c.Runner.Keep(m)() // The next gate logs in anew, and so stops a change that has locked us out.
	if c.Force {
		return step.Take(ctx, nil)
	}
	return step.Take(ctx, func(ctx context.Context, restarted Restarted) error { return c.check(ctx, c.Node(m), restarted) })
}
