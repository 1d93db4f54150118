// Package upkeep holds the steps of a rollout other than update's: reboots, OS upgrades,
// removals, and looking after etcd. Their scripts are in node/.
package upkeep

import (
	"context"
	_ "embed"

	"github.com/firelay-project/firelay/internal/plan"
	"github.com/firelay-project/firelay/internal/remote"
	"github.com/firelay-project/firelay/internal/rollout"
)

var (
	//go:embed node/os.sh
	osScript string
	//go:embed node/halt.sh
	haltScript string
	//go:embed node/wipe.sh
	wipeScript string
)

// slow runs a script that may be silent for long.
func slow(ctx context.Context, c *rollout.Cluster, m *plan.Machine, name, script string, args ...string) error {
	_, err := c.Runner.Run(ctx, m, remote.Command{Name: name, Script: script, Args: args, Grace: remote.SlowGrace})
	return err
}

// checked is the end of a step. With Force there is no check.
func checked(ctx context.Context, check rollout.Check) error {
	if check == nil {
		return nil
	}
	return check(ctx, rollout.Restarted{})
}
