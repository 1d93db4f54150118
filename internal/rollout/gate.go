package rollout

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/firelay-project/firelay/internal/plan"
)

// gate waits, for a minute at most, until the cluster can spare a server. The lock comes first in each
// round, since renewing it can take long, and the others have to be well at the very moment of going on.
func (c *Cluster) gate(ctx context.Context, next *plan.Machine) error {
	if !isServer(next) {
		return nil
	} else if c.Force {
		return c.lock.renew(ctx)
	}
	others := slices.DeleteFunc(c.servers(), func(m *plan.Machine) bool { return m == next })
	err := within(ctx, min(c.Patience, time.Minute), func(ctx context.Context) error {
		if err := c.lock.renew(ctx); err != nil {
			return err
		}
		listed := c.membersSuffice(ctx, next, others)
		if err := cmp.Or(c.Steady(ctx, others), listed); err != nil {
			return fmt.Errorf("stopped before %s, because %w\nmend it first, or pass --force", next.Name, err)
		}
		return nil
	})
	if ctx.Err() != nil {
		return fmt.Errorf("stopped before %s: %w\nrun it again to go on", next.Name, context.Cause(ctx))
	}
	return err
}

// membersSuffice goes by etcd's own list, which may have members that the cluster file lacks.
// One or two members can never spare one, and a removal does its own counting.
func (c *Cluster) membersSuffice(ctx context.Context, next *plan.Machine, others []*plan.Machine) error {
	for _, planned := range c.Plan.Etcds() {
		if !planned.Has(next) || slices.Contains(c.Leaving, next) {
			continue
		}
		peers := slices.DeleteFunc(slices.Clone(others), func(m *plan.Machine) bool { return !planned.Has(m) })
		etcd, err := c.Etcd(ctx, planned, append(peers, next))
		if err != nil {
			continue // With none that answers, either the others are not steady, or this one is alone and down.
		}
		healthy, all := etcd.Votes()
		if own := etcd.Find(next); own != nil && own.Health.Healthy && !own.IsLearner {
			healthy--
		}
		if all > 2 && healthy <= all/2 {
			return fmt.Errorf("%s would have %d healthy members of %d; `firelay etcd members` lists them", etcd.Name, healthy, all)
		}
	}
	return nil
}
