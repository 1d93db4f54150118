// Package update brings running nodes to their rendered configs, over ssh.
//
// It compares with what is really on each node. Then it goes through etcd nodes
// and masters one at a time, and workers in batches. Each node checks its own
// health afterwards, and puts its files back if it does not recover.
package update

import (
	"archive/tar"
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/firelay-project/firelay/config"
	"github.com/firelay-project/firelay/internal/change"
	"github.com/firelay-project/firelay/internal/compose"
	"github.com/firelay-project/firelay/internal/plan"
	"github.com/firelay-project/firelay/internal/rootfs"
)

// Updater updates the nodes of one cluster.
type Updater struct {
	Plan                  *plan.Plan
	Configs               []*compose.Config
	SSHConfig, KnownHosts string
	Batch                 int           // How many workers change at once.
	Patience              time.Duration // How long each health check may take to pass.
	// Force makes no health check, so that a cluster that is down can be mended.
	Force bool
	// Report is told when a node starts and ends. It may be called concurrently.
	Report func(m *plan.Machine, event string)
}

// parallelSSH stays below the ten logins that a bastion's sshd allows at once.
const parallelSSH = 8

func isServer(m *plan.Machine) bool { return m.Role != config.RoleWorker }

// Inspect returns what an update of these nodes would do, in the order of doing it.
func (u *Updater) Inspect(ctx context.Context, selected []*plan.Machine) ([]*Node, error) {
	nodes, failures := make([]*Node, len(u.Configs)), make([]error, len(u.Configs))
	var group errgroup.Group
	group.SetLimit(parallelSSH)
	for i, c := range u.Configs {
		isSelected := slices.Contains(selected, c.Machine)
		if !isSelected && !c.Machine.IsMaster() { // Masters are always asked for their version.
			continue
		}
		group.Go(func() error {
			want, err := rootfs.Parse(c.JSON)
			if err != nil {
				return err
			}
			if s, err := u.inspect(ctx, c.Machine, want); err == nil {
				if nodes[i] = compare(c.Machine, want, s); !nodes[i].HasWork() {
					nodes[i].want = nil
				}
			} else if isSelected || !u.Force {
				failures[i] = err
			}
			return nil
		})
	}
	if err := errors.Join(append(failures, group.Wait())...); err != nil {
		return nil, fmt.Errorf("%w\nnothing was changed; name the nodes to update, and add --force if a master is down", err)
	}
	nodes = slices.DeleteFunc(nodes, func(n *Node) bool { return n == nil })
	if err := checkSkew(u.Plan.Kubernetes.Version, nodes, selected); err != nil {
		return nil, err
	}
	return u.order(slices.DeleteFunc(nodes, func(n *Node) bool { return !slices.Contains(selected, n.Machine) })), nil
}

// checkSkew keeps to Kubernetes' rules: API servers go up one minor release at a
// time and never down, and no kubelet is newer than any of them.
func checkSkew(target config.Version, nodes []*Node, selected []*plan.Machine) error {
	for _, n := range nodes {
		runs, name := n.version, n.Machine.Name
		switch {
		case !n.Machine.IsMaster() || runs.Minor == 0:
		case target.Minor > runs.Minor+1:
			return fmt.Errorf("%s runs %s, and Kubernetes cannot skip a minor release; update to 1.%d first", name, runs, runs.Minor+1)
		case target.Minor < runs.Minor:
			return fmt.Errorf("%s runs %s, and Kubernetes cannot go back to %s; restore a snapshot onto new masters instead", name, runs, target)
		case target.Minor > runs.Minor && !slices.Contains(selected, n.Machine) && slices.ContainsFunc(selected, func(m *plan.Machine) bool { return !isServer(m) }):
			return fmt.Errorf("%s still runs %s, and a kubelet may not be newer than an API server; update the masters first", name, runs)
		}
	}
	return nil
}

func (u *Updater) order(nodes []*Node) []*Node {
	rank := func(n *Node) int {
		if n.Unfinished && isServer(n.Machine) { // It may be the one that is unhealthy.
			return -1
		}
		return slices.Index([]config.Role{config.RoleEtcd, config.RoleMaster, config.RoleWorker}, n.Machine.Role)
	}
	slices.SortStableFunc(nodes, func(a, b *Node) int { return cmp.Compare(rank(a), rank(b)) })
	if u.Plan.SelfHosted() { // There, the manifests are the control plane, and the first master must try them.
		return nodes
	}
	// Manifests wait for the last master, so that no add-on is newer than an API server.
	applies := func(n *Node) bool { return slices.Contains(n.Restarts, change.Bootstrap) }
	for i, n := range nodes {
		if slices.ContainsFunc(nodes[i+1:], applies) && !n.Unfinished {
			n.Restarts = slices.DeleteFunc(n.Restarts, func(r change.Reader) bool { return r == change.Bootstrap })
		}
	}
	return nodes
}

// Apply carries out what Inspect returned, and stops at the first failure.
func (u *Updater) Apply(ctx context.Context, nodes []*Node) error {
	var workers []*Node
	for _, n := range nodes {
		if !n.HasWork() {
			continue
		} else if !isServer(n.Machine) {
			workers = append(workers, n)
			continue
		}
		if err := u.checkOthers(ctx, n.Machine); err != nil {
			return err
		}
		if err := u.apply(ctx, n); err != nil {
			return err
		}
	}
	for batch := range slices.Chunk(workers, u.Batch) {
		failures := make([]error, len(batch))
		var group errgroup.Group
		for i, n := range batch {
			group.Go(func() error { failures[i] = u.apply(ctx, n); return nil })
		}
		if err := errors.Join(group.Wait(), errors.Join(failures...)); err != nil {
			return err
		}
	}
	return nil
}

// checkOthers makes sure that the cluster can spare a server.
func (u *Updater) checkOthers(ctx context.Context, next *plan.Machine) error {
	for _, m := range u.Plan.Machines {
		if m == next || !isServer(m) || u.Force {
			continue
		}
		if _, err := u.run(ctx, m, "health", min(u.Patience, time.Minute), nil); err != nil {
			return fmt.Errorf("stopped before %s, because %s is not healthy: %w\nmend it first, or pass --force", next.Name, m.Name, err)
		}
	}
	return nil
}

func (u *Updater) apply(ctx context.Context, n *Node) error {
	archive, err := n.archive()
	if err != nil {
		return err
	}
	u.Report(n.Machine, "updating")
	verb := "apply"
	if u.Force {
		verb = "force"
	}
	_, err = u.run(ctx, n.Machine, verb, u.Patience, archive)
	remote, _ := errors.AsType[*remoteError](err)
	switch {
	case err == nil:
		u.Report(n.Machine, "done")
		return nil
	case remote != nil && remote.code == exitPutBack:
		return fmt.Errorf("%s did not recover, so its files were put back, and it is healthy again; the update stopped there\n  %s", n.Machine.Name, remote.output)
	case remote != nil && remote.code == exitStillBroken:
		return fmt.Errorf("%s did not recover; its files were put back, but it is still not healthy, and the update stopped there\n  %s", n.Machine.Name, remote.output)
	}
	return fmt.Errorf("updating %s: %w\nthe node finishes or undoes its part by itself; run the update again", n.Machine.Name, err)
}

// archive packs the steps and files in the form that node.sh reads.
func (n *Node) archive() ([]byte, error) {
	var data bytes.Buffer
	var err error
	w := tar.NewWriter(&data)
	add := func(name string, contents []byte) {
		headerErr := w.WriteHeader(&tar.Header{Name: name, Mode: 0o600, Size: int64(len(contents)), ModTime: time.Unix(1, 0)})
		_, writeErr := w.Write(contents)
		err = errors.Join(err, headerErr, writeErr)
	}
	var steps, restarts []byte
	for i, item := range n.Items {
		switch entry := n.want.Entries[item.Path]; {
		case item.Effect != change.Update:
		case item.Action != change.Add && item.Action != change.Modify:
			steps = fmt.Appendf(steps, "%s\t%s\n", item.Action, item.Path)
		default:
			source := string(entry.Data)
			if entry.Type == rootfs.File {
				source = strconv.Itoa(i)
				add(source, entry.Data)
			}
			steps = fmt.Appendf(steps, "%s\t%s\t%o\t%s\t%s\t%s\n", entry.Type, item.Path, entry.Mode, entry.User, entry.Group, source)
		}
	}
	for _, reader := range n.Restarts {
		restarts = fmt.Appendln(restarts, reader)
	}
	add("steps", steps)
	add("restarts", restarts)
	err = errors.Join(err, w.Close())
	return data.Bytes(), err
}
