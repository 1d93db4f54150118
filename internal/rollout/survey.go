package rollout

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/firelay-project/firelay/config"
	"github.com/firelay-project/firelay/internal/parallel"
	"github.com/firelay-project/firelay/internal/plan"
	"github.com/firelay-project/firelay/internal/remote"
)

const unreachableAdvice = "nothing was changed; name the nodes to change, and add --force if a master is down"

// Survey returns the steps of the selected nodes, in the order of taking them, and what the other servers are like.
func (r Rollout[S]) Survey(ctx context.Context, selected []*plan.Machine) (steps, others []S, err error) {
	all, err := r.look(ctx, selected)
	if err != nil && ctx.Err() == nil {
		return nil, nil, fmt.Errorf("%w\n%s", err, unreachableAdvice)
	} else if err != nil {
		return nil, nil, err
	}
	for _, step := range all {
		if slices.Contains(selected, step.state().Machine) {
			steps = append(steps, step)
		} else {
			others = append(others, step)
		}
	}
	slices.SortStableFunc(steps, func(a, b S) int { return cmp.Compare(a.state().turn(), b.state().turn()) })
	return steps, others, r.checkVersions(states(all))
}

func (s *State) turn() int {
	if s.Unfinished && isServer(s.Machine) { // It may be the one that is unhealthy.
		return -1
	}
	return slices.Index([]config.Role{config.RoleEtcd, config.RoleMaster, config.RoleWorker}, s.Machine.Role)
}

// look goes to the selected nodes and to every server. It leaves out one that does not answer and can be done without.
func (r Rollout[S]) look(ctx context.Context, selected []*plan.Machine) (all []S, err error) {
	machines := slices.DeleteFunc(slices.Clone(r.Plan.Machines), func(m *plan.Machine) bool { return !isServer(m) && !slices.Contains(selected, m) })
	var mutex sync.Mutex
	found := map[*plan.Machine]S{}
	failures := parallel.All(machines, remote.AtOnce, func(m *plan.Machine) error {
		isSelected := slices.Contains(selected, m)
		step, err := r.Look(ctx, m, isSelected)
		if err == nil {
			mutex.Lock()
			defer mutex.Unlock()
			found[m] = step
		} else if isSelected || m.IsMaster() && !r.Force {
			return err
		}
		return nil
	})
	for _, m := range machines {
		if step, answered := found[m]; answered {
			all = append(all, step)
		}
	}
	return all, cmp.Or(context.Cause(ctx), errors.Join(failures...))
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
