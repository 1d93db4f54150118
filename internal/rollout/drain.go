package rollout

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/firelay-project/firelay/config"
	"github.com/firelay-project/firelay/internal/feature"
	"github.com/firelay-project/firelay/internal/health"
	"github.com/firelay-project/firelay/internal/plan"
	"github.com/firelay-project/firelay/internal/remote"
)

// CordonPrefix and the name of a command are what the API server records as the author of a cordon.
const CordonPrefix = "firelay-"

// planDrain keeps a step's wish for a drain only where one can end.
func (c *Cluster) planDrain(s *State) error {
	own := c.Object(s.Machine)
	s.Cordoned = own != nil && own.CordonedBy == CordonPrefix+c.Command
	wished := s.Pending && s.Machine.HasKubelet() && (s.Drain || s.Cordoned)
	s.Drain = false
	switch {
	case !wished || c.NoDrain || c.Force:
	case c.apiFailure != nil:
		return fmt.Errorf("%s has to be drained, and the API does not answer: %w\nnothing was changed; see `firelay status`, or pass --no-drain", s.Machine.Name, c.apiFailure)
	case own == nil:
	case !own.IsReady():
		s.Undrained = "it is not Ready"
	case !c.hasRoomFor(own):
		s.Undrained = "no other node takes its pods"
	default:
		s.Drain = true
	}
	return nil
}

// hasRoomFor looks for another node that admits what this one does. How that one is today does not
// count: if it is down, disruption budgets must have their say.
func (c *Cluster) hasRoomFor(own *remote.NodeObject) bool {
	repels := func(t remote.Taint) bool {
		isShared := slices.ContainsFunc(own.Taints, func(o remote.Taint) bool { return o.Key == t.Key })
		return t.Effect != config.PreferNoSchedule && !isShared && !strings.HasPrefix(t.Key, "node.kubernetes.io/")
	}
	for _, other := range c.objects {
		if other != own && !slices.ContainsFunc(other.Taints, repels) {
			return true
		}
	}
	return false
}

// batchSize leaves the pods of drained workers somewhere to go.
func (c *Cluster) batchSize(workers []*State) int {
	if slices.ContainsFunc(workers, func(s *State) bool { return s.Drain }) {
		return min(c.Batch, max(1, (len(c.objects)-len(c.Plan.Masters))/4))
	}
	return c.Batch
}

// stays is true of a pod that a drain leaves where it is. A control plane that is made of pods needs itself to move them.
func (c *Cluster) stays(p remote.Pod) bool {
	isVital := func(w feature.Workload) bool { return w.Vital && p.Namespace == "kube-system" && p.App == w.Name }
	return p.Ended || p.Owner.Kind == "Node" || p.Owner.Kind == "DaemonSet" || slices.ContainsFunc(c.Needs.Workloads, isVital)
}

// drain cordons a node, and evicts the pods that it has by then. One that tolerates the cordon may come back.
func (c *Cluster) drain(ctx context.Context, s *State) error {
	m, api := s.Machine, c.API()
	c.Report(m, "draining")
	var doomed []remote.Pod
	err := c.Await(ctx, m, func(ctx context.Context) error {
		err := api.Cordon(ctx, m.Name, CordonPrefix+c.Command, true)
		if err == nil {
			doomed, err = api.PodsOn(ctx, m.Name)
		}
		return err
	})
	doomed = slices.DeleteFunc(doomed, c.stays)
	for _, p := range doomed {
		if p.Owner.Kind == "" && !p.Leaving {
			err = errors.Join(err, fmt.Errorf("nothing would start the pod %s again; delete it yourself", p))
		}
	}
	if err == nil {
		err = c.Await(ctx, m, func(ctx context.Context) error { return c.evict(ctx, m, doomed) })
	}
	if err != nil && ctx.Err() == nil {
		return fmt.Errorf("stopped, because %s cannot be drained: %w\nrun it again once those pods can go, or pass --no-drain", m.Name, err)
	}
	return err
}

// evict names each of some pods that is still there.
func (c *Cluster) evict(ctx context.Context, m *plan.Machine, doomed []remote.Pod) error {
	pods, err := c.API().PodsOn(ctx, m.Name)
	pods = slices.DeleteFunc(pods, func(p remote.Pod) bool {
		return p.Ended || !slices.ContainsFunc(doomed, func(d remote.Pod) bool { return d.UID == p.UID })
	})
	if err != nil || len(pods) == 0 {
		return err
	}
	var refusals map[string]string
	if staying := slices.DeleteFunc(slices.Clone(pods), func(p remote.Pod) bool { return p.Leaving }); len(staying) > 0 {
		refusals, err = c.API().Evict(ctx, staying)
	} else if own, _ := c.API().Node(ctx, m.Name); own != nil && !own.IsReady() { // Nobody is there to end them.
		return nil
	}
	for _, p := range pods {
		why := cmp.Or(refusals[p.UID], "it has not ended yet")
		if strings.Contains(why, "disruption budget") {
			why = "its disruption budget does not let it go; see `kubectl get pdb -n " + p.Namespace + "`"
		}
		err = errors.Join(err, fmt.Errorf("the pod %s: %s", p, why))
	}
	return err
}

// uncordon ends a cordon of this command's, and no other.
func (c *Cluster) uncordon(ctx context.Context, m *plan.Machine) error {
	return c.Await(ctx, m, func(ctx context.Context) error {
		own, err := c.API().Node(ctx, m.Name)
		if own == nil || own.CordonedBy != CordonPrefix+c.Command {
			return err
		}
		return c.API().Cordon(ctx, m.Name, CordonPrefix+c.Command, false)
	})
}

// daemonsRun fails until a node has what other pods rely on, such as its network and kube-proxy.
func (c *Cluster) daemonsRun(ctx context.Context, m *plan.Machine) error {
	pods, err := c.API().PodsOn(ctx, m.Name)
	for _, p := range pods {
		isOurs := func(w feature.Workload) bool { return p.Namespace == "kube-system" && p.Owner.Name == w.Name }
		if !p.Ready && p.Owner.Kind == "DaemonSet" && slices.ContainsFunc(c.Needs.Workloads, isOurs) {
			err = errors.Join(err, fmt.Errorf("the pod %s is not ready: %s", p, p.State))
		}
	}
	return err
}

// awaitDaemons lets DaemonSets that are rolling get to their end, since a node whose kube-proxy is restarting
// goes on sending calls to pods that have left. One that is stuck, as on a dead node, holds nothing up for long.
func (c *Cluster) awaitDaemons(ctx context.Context, next *plan.Machine) {
	for _, w := range c.Needs.Workloads {
		var last string
		for moved := time.Now(); w.Kind == feature.DaemonSet && time.Since(moved) < min(c.Patience, time.Minute); {
			state, err := c.API().Workload(ctx, string(w.Kind), w.Name)
			lack := health.Lack(state)
			if err != nil || lack == "" || !state.Exists || pause(ctx, time.Second) != nil {
				break
			} else if last == "" {
				c.Report(next, "waiting for "+w.Name+" to roll out")
			}
			if lack != last {
				last, moved = lack, time.Now()
			}
		}
	}
}
