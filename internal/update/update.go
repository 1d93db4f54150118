// Package update brings running nodes to their rendered configs. It is a step of a rollout.
//
// It compares each config with what is really on the node, and sends the difference. The node
// keeps a journal, restarts what reads the files, and puts them back unless it hears that it
// has recovered. The scripts for that are in node/.
package update

import (
	"context"
	"slices"

	"github.com/firelay-project/firelay/internal/change"
	"github.com/firelay-project/firelay/internal/compose"
	"github.com/firelay-project/firelay/internal/plan"
	"github.com/firelay-project/firelay/internal/rollout"
	"github.com/firelay-project/firelay/internal/rootfs"
	"github.com/firelay-project/firelay/internal/secrets"
)

// Updater updates the nodes of one cluster.
type Updater struct {
	rollout.Cluster
	Configs []*compose.Config
	Render  secrets.Render // The one that made the configs.
	// AllowOlder accepts a render that is older than the nodes'.
	AllowOlder bool
}

func (u *Updater) rollout() rollout.Rollout[*Node] {
	return rollout.Rollout[*Node]{Cluster: &u.Cluster, Look: u.look}
}

// Inspect returns what an update of these nodes would do, in the order of doing it.
func (u *Updater) Inspect(ctx context.Context, selected []*plan.Machine) ([]*Node, error) {
	nodes, others, err := u.rollout().Survey(ctx, selected)
	if err != nil {
		return nil, err
	}
	if err := u.checkAge(slices.Concat(nodes, others)); err != nil {
		return nil, err
	}
	if !u.Plan.SelfHosted() { // There, the manifests are the control plane, and the first master must try them.
		leaveManifestsToTheLast(nodes)
	}
	return nodes, nil
}

// Apply carries out what Inspect returned, and stops at the first failure. The caller holds the lock.
func (u *Updater) Apply(ctx context.Context, nodes []*Node) error { return u.rollout().Run(ctx, nodes) }

// look compares a selected node with its config. Of another it learns only what it runs.
func (u *Updater) look(ctx context.Context, m *plan.Machine, selected bool) (*Node, error) {
	c := u.Configs[slices.IndexFunc(u.Configs, func(c *compose.Config) bool { return c.Machine == m })]
	want, err := rootfs.Parse(c.JSON)
	if err != nil {
		return nil, err
	}
	s, err := u.inspect(ctx, m, want)
	if err != nil {
		return nil, err
	}
	has := s.files(want)
	n := &Node{State: rollout.State{Machine: m, Runs: running(has, s.runs), Unfinished: s.unfinished}, updater: u, render: s.render()}
	if selected {
		n.compare(c, has, want, s)
	}
	return n, nil
}

// leaveManifestsToTheLast sees to it that no add-on is newer than an API server.
func leaveManifestsToTheLast(nodes []*Node) {
	for i, n := range nodes {
		if n.appliesManifests() && slices.ContainsFunc(nodes[i+1:], (*Node).appliesManifests) && !n.owesManifests {
			n.leavesManifests = true
			n.Restarts = slices.DeleteFunc(n.Restarts, func(r change.Reader) bool { return r == change.Bootstrap })
		}
	}
}

func (n *Node) appliesManifests() bool { return slices.Contains(n.Restarts, change.Bootstrap) }
