package change_test

import (
	"slices"
	"testing"

	"github.com/firelay-project/firelay/internal/change"
	"github.com/firelay-project/firelay/internal/compose"
	tc "github.com/firelay-project/firelay/internal/testcluster"
)

// restartsAfter edits a cluster file, and returns what that restarts on a node.
func restartsAfter(c *tc.Cluster, node, old, replacement string) (readers []change.Reader) {
	c.Render()
	before := c.Node(node)
	c.Edit(old, replacement)
	job := c.Render()
	config := job.Configs[slices.IndexFunc(job.Configs, func(c *compose.Config) bool { return string(c.Machine.Name) == node })]
	for _, item := range change.Compare(config, before, c.Node(node)) {
		readers = append(readers, item.Restarts...)
	}
	return change.Ordered(job.Features, readers)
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
				got := restartsAfter(c, node, "[a.crt, b.crt]", left)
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
	readers := change.NewReaders(c.Render().Configs[0], c.Node("m1"), c.Node("m1"))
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

func TestAReleaseRestartsOnlyWhatItReplaces(t *testing.T) {
	for version, etcdMoves := range map[string]bool{"v1.34.4": false, "v1.35.1": true} {
		got := restartsAfter(tc.New(t, tc.Head+tc.Nodes), "m1", "v1.34.3", version)
		if slices.Contains(got, "etcd.service") != etcdMoves || !slices.Contains(got, "kubelet.service") {
			t.Errorf("%s restarts %v", version, got)
		}
	}
}

func TestAUsersFilesAndUnitsAreSearchedFor(t *testing.T) {
	const fragment = tc.Butane + `storage:
  directories: [{path: /etc/app}]
  files:
    - {path: /etc/app/config, contents: {inline: x}}
    - {path: /etc/kubernetes/hook.yaml, contents: {inline: "certificate-authority: /etc/kubernetes/hook.crt\nclient-key: /etc/kubernetes/pki/bootstrap.key"}}
    - {path: /etc/kubernetes/hook.crt, contents: {inline: x}}
    - {path: /etc/etcd/revoked.crl, contents: {inline: x}}
systemd:
  units: [{name: app.service, contents: "[Unit]\nAfter=firelay-fetch.service\n[Service]\nEnvironmentFile=/etc/firelay/node.env\nExecStart=/bin/true /etc/app"}]
`
	const keys = `  apiServer: {extraArgs: {audit-webhook-config-file: /etc/kubernetes/hook.yaml}}
etcd: {config: {client-transport-security: {client-cert-file: /etc/etcd/revoked.crl}}}
roles: {master: {fragments: [app.bu]}}
controlPlane: {mode: `
	for _, mode := range []string{"static", "self-hosted"} {
		c := tc.New(t, tc.Head+keys+mode+"}"+tc.Nodes, "app.bu", fragment)
		readers := change.NewReaders(c.Render().Configs[0], c.Node("m1"), c.Node("m1"))
		for path, want := range map[string]change.Reader{
			"/etc/app/config": "app.service", "/etc/firelay/node.env": "app.service", "/etc/firelay/downloads": "app.service",
			"/etc/kubernetes/hook.crt": "pod/kube-apiserver", "/etc/kubernetes/pki/bootstrap.key": "pod/kube-apiserver",
			"/etc/etcd/revoked.crl": "etcd.service",
		} {
			if got := readers.Of(path); !slices.Contains(got, want) {
				t.Errorf("%s: %s restarts %v, and not %s", mode, path, got, want)
			}
		}
	}
}
