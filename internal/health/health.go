// Package health judges whether a node is well, whether a cluster is, and if not, why.
//
// Each judgment is one look, and its error is the reason. Waiting is for the caller.
// What has to be well is declared by the features.
package health

import (
	"context"
	"errors"
	"fmt"

	"github.com/firelay-project/firelay/internal/feature"
	"github.com/firelay-project/firelay/internal/parallel"
	"github.com/firelay-project/firelay/internal/plan"
	"github.com/firelay-project/firelay/internal/remote"
)

// Judge judges the nodes of one cluster.
type Judge struct {
	Runner remote.Runner
	Needs  feature.Health
}

// Node returns the judge of one node.
func (j Judge) Node(m *plan.Machine) Node {
	return Node{remote.Node{Runner: j.Runner, Machine: m}, j.Needs}
}

// Steady looks at some servers at once, and names each that is unwell or is being changed.
func (j Judge) Steady(ctx context.Context, servers []*plan.Machine) error {
	return errors.Join(parallel.All(len(servers), remote.AtOnce, func(i int) error {
		if err := j.Node(servers[i]).steady(ctx); err != nil {
			return fmt.Errorf("%s is not healthy: %w", servers[i].Name, err)
		}
		return nil
	})...)
}
