package rollout

import (
	"context"
	"time"

	"github.com/firelay-project/firelay/internal/plan"
)

// Await looks at a node until all is well or the patience has run out, and returns the last reason.
func (c *Cluster) Await(ctx context.Context, m *plan.Machine, look func(context.Context) error) error {
	return c.await(ctx, m, c.Patience, look)
}

// await tells the operator once a minute what it waits for.
func (c *Cluster) await(ctx context.Context, m *plan.Machine, patience time.Duration, look func(context.Context) error) error {
	told := time.Now()
	return within(ctx, patience, func(ctx context.Context) error {
		err := look(ctx)
		if err != nil && ctx.Err() == nil && time.Since(told) >= time.Minute {
			c.Report(m, "still waiting: "+err.Error())
			told = time.Now()
		}
		return err
	})
}

// within looks once a second until all is well, or returns the last reason.
func within(ctx context.Context, patience time.Duration, look func(context.Context) error) error {
	deadline := time.Now().Add(patience)
	for {
		err := look(ctx)
		if err == nil || !time.Now().Before(deadline) {
			return err
		}
		if err := pause(ctx, time.Second); err != nil {
			return err
		}
	}
}

func pause(ctx context.Context, length time.Duration) error {
	select {
	case <-ctx.Done():
		return context.Cause(ctx)
	case <-time.After(length):
		return nil
	}
}
