package rollout

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/firelay-project/firelay/config"
	"github.com/firelay-project/firelay/internal/parallel"
	"github.com/firelay-project/firelay/internal/plan"
	"github.com/firelay-project/firelay/internal/remote"
)

const unreachableAdvice = "nothing was changed; leave nodes out with --skip, and add --force if a master is down"

// Survey returns the steps of the selected nodes, in the order of taking them, and what the other servers are like.
func (r Rollout[S]) Survey(ctx context.Context, selected []*plan.Machine) (steps, others []S, err error) {
	r.ReadObjects(ctx, r.API())
	all, err := r.look(ctx, selected)
	if err != nil && ctx.Err() == nil {
		return nil, nil, fmt.Errorf("%w\n%s", err, unreachableAdvice)
	} else if err != nil {
		return nil, nil, err
	}
	for _, step := range all {
		if !slices.Contains(selected, step.state().Machine) {
			others = append(others, step)
			continue
		}
		if err := r.planDrain(step.state()); err != nil {
			return nil, nil, err
		}
		steps = append(steps, step)
	}
	slices.SortStableFunc(steps, func(a, b S) int { return cmp.Compare(a.state().turn(), b.state().turn()) })
	return steps, others, r.checkVersions(states(all))
}

// ReadObjects asks Kubernetes about its nodes. A cluster whose API is down can still be mended, so that is no error.
func (c *Cluster) ReadObjects(ctx context.Context, api remote.API) {
	c.objects, c.apiFailure = api.Nodes(ctx)
}

// Objects returns what it found.
func (c *Cluster) Objects() (map[config.Name]*remote.NodeObject, error) {
	return c.objects, c.apiFailure
}

// Object returns a machine's Node, or nil if it has none or the API is down.
func (c *Cluster) Object(m *plan.Machine) *remote.NodeObject { return c.objects[m.Name] }

func (s *State) turn() int {
	if s.Unfinished && isServer(s.Machine) { // It may be the one that is unhealthy.
		return -1
	}
	return slices.Index([]config.Role{config.RoleEtcd, config.RoleMaster, config.RoleWorker}, s.Machine.Role)
}

// look goes to the selected nodes and to every server. It leaves out one that does not answer and can be done without.
func (r Rollout[S]) look(ctx context.Context, selected []*plan.Machine) (all []S, err error) {
	machines := slices.DeleteFunc(slices.Clone(r.Plan.Machines), func(m *plan.Machine) bool { return !isServer(m) && !slices.Contains(selected, m) })
	for _, m := range r.Leaving {
		if !r.Plan.Has(m.Name) {
			machines = append(machines, m)
		}
	}
	found := make([]S, len(machines))
	failures := parallel.All(len(machines), remote.Width(r.Plan), func(i int) (err error) {
		found[i], err = r.Look(ctx, machines[i], slices.Contains(selected, machines[i]))
		return err
	})
	for i, m := range machines {
		if failures[i] == nil {
			all = append(all, found[i])
		} else if slices.Contains(selected, m) || m.IsMaster() && !r.Force {
			err = errors.Join(err, failures[i])
		}
	}
	return all, cmp.Or(context.Cause(ctx), err)
}

// checkMasters asks what the API servers run by now, before any worker's kubelet moves.
func (r Rollout[S]) checkMasters(ctx context.Context, workers []S) error {
	if !slices.ContainsFunc(workers, func(step S) bool { return len(step.state().Moves) > 0 }) {
		return nil
	}
	servers, err := r.look(ctx, nil)
	return cmp.Or(err, r.checkKubelets(states(append(servers, workers...))))
}

func states[S Step](steps []S) (list []*State) {
	for _, step := range steps {
		list = append(list, step.state())
	}
	return list
}
