package update

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/distribution/reference"

	"github.com/firelay-project/firelay/internal/feature"
	"github.com/firelay-project/firelay/internal/parallel"
	"github.com/firelay-project/firelay/internal/plan"
	"github.com/firelay-project/firelay/internal/remote"
	"github.com/firelay-project/firelay/internal/rollout"
	"github.com/firelay-project/firelay/internal/rootfs"
)

// UpgradeSnapshot is where a member keeps the data from before the last minor upgrade. The timer leaves it alone.
const UpgradeSnapshot = "/var/lib/etcd-snapshots/before-upgrade.db"

// Upgrade is what comes before the first change of an update to a new minor release.
type Upgrade struct {
	SnapshotOn *plan.Machine // Nil if there is to be none.
	Fetchers   []*Node
}

// minorMove returns a component's move to another minor release on any of some nodes.
func minorMove(nodes []*Node, components ...rollout.Component) (rollout.Move, bool) {
	for _, n := range nodes {
		for _, m := range n.Moves {
			if m.IsMinor() && slices.Contains(components, m.Component) {
				return m, true
			}
		}
	}
	return rollout.Move{}, false
}

// planUpgrade takes the selected nodes, and those with the other servers.
func (u *Updater) planUpgrade(ctx context.Context, nodes, all []*Node) (up Upgrade, err error) {
	if _, moves := minorMove(nodes, rollout.Etcd, rollout.APIServer, rollout.Kubelet); !moves || u.Force {
		return up, nil
	}
	if !u.NoPrefetch {
		up.Fetchers = slices.DeleteFunc(slices.Clone(nodes), func(n *Node) bool { return !n.changesFiles() })
	}
	move, moves := minorMove(nodes, rollout.Etcd, rollout.APIServer)
	// A run that goes on must not replace the first one's snapshot.
	begun := slices.ContainsFunc(all, func(n *Node) bool {
		return move.From.Before(n.Runs[move.Component]) && n.Runs[move.Component] == move.To
	})
	if i := slices.IndexFunc(all, func(n *Node) bool { return n.Runs[rollout.Etcd].Known() }); moves && !begun && i >= 0 {
		up.SnapshotOn = all[i].Machine
	}
	if move, moves := minorMove(nodes, rollout.APIServer); moves && !u.AllowRemovedAPIs {
		err = u.checkRemovedAPIs(ctx, move)
	}
	return up, err
}

// checkRemovedAPIs asks every API server, since each knows only of its own clients.
func (u *Updater) checkRemovedAPIs(ctx context.Context, move rollout.Move) error {
	const advice = "nothing was changed; to go on regardless, pass --allow-removed-apis"
	removed := map[string]bool{}
	for _, m := range u.Plan.Masters {
		apis, err := u.Node(m).RemovedAPIs(ctx)
		if err != nil {
			return fmt.Errorf("cannot ask %s which APIs are in use: %w\n%s", m.Name, err, advice)
		}
		maps.DeleteFunc(apis, func(_ string, minor int) bool { return minor > move.To[1] })
		for api := range apis {
			removed[api] = true
		}
	}
	if len(removed) == 0 {
		return nil
	}
	return fmt.Errorf("clients have used APIs that %s removes:\n  %s\n"+
		"look for k8s.io/removed-release in the masters' /var/log/kubernetes/audit.log. An API server remembers a use until it restarts\n%s",
		move.To, strings.Join(slices.Sorted(maps.Keys(removed)), "\n  "), advice)
}

func (u *Updater) prepareUpgrade(ctx context.Context) error {
	fetchers := u.Upgrade.Fetchers
	failures := parallel.All(len(fetchers), remote.AtOnce, func(i int) error { return fetchers[i].fetchAhead(ctx) })
	if err := errors.Join(failures...); ctx.Err() != nil {
		return context.Cause(ctx)
	} else if err != nil {
		return fmt.Errorf("%w\nnothing was changed; stock the mirror and run it again, or pass --no-prefetch", err)
	}
	m := u.Upgrade.SnapshotOn
	if m == nil {
		return nil
	}
	const script = `install -d -m 0700 "${1%/*}" && firelay-etcd ctl snapshot save "$1"`
	if _, err := u.Runner.Run(ctx, m, remote.Command{Name: "snapshot", Script: script, Args: []string{UpgradeSnapshot}, Grace: remote.SlowGrace}); err != nil {
		return fmt.Errorf("cannot take a snapshot on %s: %w\nnothing was changed; see `firelay status`", m.Name, err)
	}
	u.Report(m, "saved a snapshot as "+UpgradeSnapshot)
	return nil
}

// fetchAhead goes by the new config's mirrors and proxy, which the node does not have yet.
func (n *Node) fetchAhead(ctx context.Context) error {
	n.updater.Report(n.Machine, "fetching programs and images")
	files := newTarball()
	for path, entry := range n.want.Entries {
		if entry.Type == rootfs.File && plan.Under(path, feature.DownloadList, "/etc/firelay/proxy.env", "/etc/containerd/certs.d") {
			files.add(strings.TrimPrefix(path, "/etc/"), entry.Data)
		}
	}
	var images []string
	for _, image := range n.features.Images() {
		name, err := reference.ParseDockerRef(string(image.Reference)) // ctr knows no short names.
		if err == nil && n.Machine.HasKubelet() && (n.Machine.IsMaster() || !image.OnMasters) {
			images = append(images, name.String())
		}
	}
	input, err := files.close()
	if err == nil {
		_, err = n.updater.Runner.Run(ctx, n.Machine, remote.Command{Name: "ahead", Script: aheadScript(), Args: images, Input: input, Grace: remote.SlowGrace})
	}
	if err != nil {
		return fmt.Errorf("%s cannot fetch the new release: %w", n.Machine.Name, err)
	}
	return nil
}
