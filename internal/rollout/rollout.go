// Package rollout is how every change reaches running nodes. Commands differ only in their step.
//
// Under a lock on the cluster, it looks at the nodes, and refuses versions that do not fit.
// etcd nodes and masters then go one at a time, each only while the others are well, and workers
// in batches. A step may ask for a drain. It ends with a check of its node, and the first failure stops the run.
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
	"github.com/firelay-project/firelay/internal/remote"
)

// Cluster is a running cluster, and the care to take with it.
type Cluster struct {
	Plan *plan.Plan
	health.Judge
	Command  string        // Its name. A command ends only its own cordons.
	Batch    int           // How many workers change at once.
	Patience time.Duration // How long a health check may take to pass.
	// Force makes no health check, so that a cluster that is down can be mended.
	Force   bool
	NoDrain bool
	// Leaving are the machines that are being removed. Nothing waits for them, or relies on them.
	Leaving []*plan.Machine
	// Report is told how a node gets on. It may be called concurrently.
	Report func(m *plan.Machine, event string)

	lock       *lock
	objects    map[config.Name]*remote.NodeObject // As the survey found them.
	apiFailure error
}

// State is what a node runs, and what its step would change.
type State struct {
	Machine *plan.Machine
	Runs    map[Component]Release
	Moves   []Move
	Pending bool // There is something to do.
	// Unfinished is set if an earlier run was cut short on this node, which may yet undo that.
	Unfinished bool
	// Drain is a step's wish. Survey clears it where there will be none, and says why in Undrained.
	Drain     bool
	Undrained string
	Cordoned  bool // By an earlier run of this command.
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
	// Prepare, if set, does the part of a step that disturbs nothing, before the gate and the drain.
	Prepare func(ctx context.Context, step S) error
}

func isServer(m *plan.Machine) bool { return m.Role != config.RoleWorker }

func (c *Cluster) servers() []*plan.Machine {
	return slices.DeleteFunc(slices.Clone(c.Plan.Machines), func(m *plan.Machine) bool { return !isServer(m) || slices.Contains(c.Leaving, m) })
}

// API asks Kubernetes through the masters that stay.
func (c *Cluster) API() remote.API {
	return remote.API{Runner: c.Runner, Masters: slices.DeleteFunc(c.servers(), func(m *plan.Machine) bool { return !m.IsMaster() })}
}

// HasWork reports whether Run would do anything to the node.
func (s *State) HasWork() bool { return s.Pending || s.Cordoned }

// Run takes the steps that are pending, in the order that Survey gave. The caller holds the lock.
func (r Rollout[S]) Run(ctx context.Context, steps []S) error {
	var workers []S
	for _, step := range steps {
		switch s := step.state(); {
		case !s.HasWork():
		case !isServer(s.Machine):
			workers = append(workers, step)
		default:
			if err := r.take(ctx, step); err != nil {
				return err
			}
		}
	}
	if err := r.checkMasters(ctx, workers); err != nil {
		return fmt.Errorf("stopped before the workers: %w", err)
	}
	if slices.ContainsFunc(states(workers), func(s *State) bool { return s.Drain }) {
		r.awaitDaemons(ctx, workers[0].state().Machine)
	}
	for batch := range slices.Chunk(workers, r.batchSize(states(workers))) {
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
