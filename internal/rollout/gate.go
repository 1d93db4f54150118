package rollout

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/firelay-project/firelay/internal/plan"
)

// gate waits, for a minute at most, until the cluster can spare a server. The lock comes first in each
// round, since renewing it can take long, and the others have to be well at the very moment of going on.
func (c *Cluster) gate(ctx context.Context, next *plan.Machine) error {
	if c.Force {
		return c.lock.renew(ctx)
	}
	others := slices.DeleteFunc(c.servers(), func(m *plan.Machine) bool { return m == next })
	err := within(ctx, min(c.Patience, time.Minute), func(ctx context.Context) error {
		if err := c.lock.renew(ctx); err != nil {
			return err
		}
		if err := c.Steady(ctx, others); err != nil {
			return fmt.Errorf("stopped before %s, because %w\nmend it first, or pass --force", next.Name, err)
		}
		return nil
	})
	if ctx.Err() != nil {
		return fmt.Errorf("stopped before %s: %w\nrun it again to go on", next.Name, context.Cause(ctx))
	}
	return err
}
