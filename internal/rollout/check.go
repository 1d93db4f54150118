package rollout

import (
	"context"
	"errors"
	"time"

	"github.com/firelay-project/firelay/internal/health"
	"github.com/firelay-project/firelay/internal/plan"
)

// Check waits until a node has recovered from a step, or says why it has not.
type Check func(ctx context.Context, restarted Restarted) error

// Restarted is what a step has started anew.
type Restarted struct {
	Units     []string // These have to run.
	Manifests bool     // The cluster got them, so a control plane that is made of them rolls.
}

const kubeletUnit = "kubelet.service"

// Recovered is the Check of one node.
func (c *Cluster) Recovered(ctx context.Context, m *plan.Machine, restarted Restarted) error {
	n := c.Node(m)
	if err := c.Await(ctx, n.Machine, n.ServersAnswer); err != nil {
		return err
	}
	if err := c.checkKubelet(ctx, n); err != nil {
		return err
	}
	if restarted.Manifests {
		if err := c.await(ctx, n.Machine, 3*c.Patience, n.ControlPlaneRolledOut); err != nil {
			return err
		}
	}
	if err := c.Await(ctx, n.Machine, func(ctx context.Context) error { return n.UnitsRun(ctx, restarted.Units) }); err != nil {
		return err
	}
	return c.Await(ctx, n.Machine, n.ServersAnswer) // Again, for one that started and then failed.
}

// checkKubelet waits for two heartbeats, since the first may be from before the step.
func (c *Cluster) checkKubelet(ctx context.Context, n health.Node) error {
	var hasKubelet bool
	err := c.Await(ctx, n.Machine, func(ctx context.Context) (err error) {
		hasKubelet, err = n.IsEnabled(ctx, kubeletUnit)
		return err
	})
	if err != nil {
		return err
	} else if !hasKubelet {
		return pause(ctx, min(c.Patience, 3*time.Second)) // Long enough for a unit to fail.
	}
	var beat time.Time
	for range 2 {
		err := c.Await(ctx, n.Machine, func(ctx context.Context) (err error) {
			beat, err = n.Beats(ctx, beat)
			return err
		})
		if err != nil {
			return err
		}
	}
	// A kubelet that long had no API can take minutes to notice that its node was given up.
	if errors.Is(n.IsReady(ctx), health.ErrGivenUp) {
		_ = n.Restart(ctx, kubeletUnit) // What counts is whether the node gets Ready.
	}
	return c.Await(ctx, n.Machine, n.IsReady)
}
