package change_test

import (
	"slices"
	"testing"

	"github.com/firelay-project/firelay/internal/change"
	"github.com/firelay-project/firelay/internal/plan"
	tc "github.com/firelay-project/firelay/internal/testcluster"
)

// restartsAfter edits a cluster file, and returns what that restarts on a node.
func restartsAfter(c *tc.Cluster, node, old, replacement string) (readers []change.Reader) {
	c.Render()
	before := c.Node(node)
	c.Edit(old, replacement)
	c.Render()
	for _, item := range change.Compare(&plan.Machine{}, before, c.Node(node)) {
		readers = append(readers, item.Restarts...)
	}
	return change.Ordered(readers)
}

func TestWhatCachesCAsRestartsWhenOneGoes(t *testing.T) {
	for _, mode := range []string{"static", "self-hosted"} {
		for _, left := range []string{"[a.crt]", "[]"} {
			for node, want := range map[string][]change.Reader{
				"m1": {"firelay-trust.service", "containerd.service", "pod/kube-apiserver"},
				"w1": {"firelay-trust.service", "containerd.service"},
			} {
				c := tc.New(t, tc.Head+"controlPlane: {mode: "+mode+"}\ntrustedCAs: [a.crt, b.crt]"+tc.Nodes)
				c.WriteCA("a")
				c.WriteCA("b")
				got := slices.DeleteFunc(restartsAfter(c, node, "[a.crt, b.crt]", left), func(r change.Reader) bool { return r == "firelay-keeper.service" })
				if left == "[]" { // The unit has gone too, and update does its last job.
					want = want[1:]
				}
				if !slices.Equal(got, want) {
					t.Errorf("%s %s, with %s left, restarts %v", mode, node, left, got)
				}
			}
		}
	}
}

func TestAFileThatGoesRestartsItsReaders(t *testing.T) {
	const proxy = "proxy: {https: 'http://proxy.example.com:3128'}"
	if got := restartsAfter(tc.New(t, tc.Head+proxy+tc.Nodes), "w1", proxy, ""); !slices.Contains(got, "calico-node.service") {
		t.Errorf("calico-node keeps the proxy: %v", got)
	}
}

func TestSELinuxLabelsComeFirst(t *testing.T) {
	const selinux change.Reader = "firelay-selinux.service"
	c := tc.New(t, tc.Head+"os: fcos"+tc.Nodes)
	c.Render()
	readers := change.NewReaders(c.Node("m1"))
	for _, path := range []string{"/etc/kubernetes/pki/scheduler.key", "/etc/kubernetes/new/file", "/etc/etcd/pki/peer.key", "/etc/cni/net.d/10-calico.conflist", "/opt/bin/firelay-trust"} {
		if got := readers.Of(path); len(got) == 0 || got[0] != selinux {
			t.Errorf("%s restarts %v", path, got)
		}
	}
	if got := readers.Of("/etc/firelay/kubelet.env"); slices.Contains(got, selinux) {
		t.Errorf("a file with the usual label restarts %v", got)
	}
	// The downloads label what they install, before the units that wait for them start.
	tc.Contains(t, c.File("m1", "/etc/systemd/system/firelay-fetch.service.d/10-selinux.conf"), "ExecStartPost=/bin/sh /opt/bin/firelay-selinux")
}
