//go:build e2e

package lab

import (
	"bytes"
	"encoding/pem"
	"errors"
	"io/fs"
	"os"
	"strings"
	"testing"
)

const extraUnit = `
variant: flatcar
version: 1.1.0
storage:
  files:
    - {path: "/etc/lab/it's here", contents: {inline: hello}}
systemd:
  units:
    - name: extra.service
      enabled: true
      contents: "[Service]\nExecStart=/usr/bin/sleep infinity\n[Install]\nWantedBy=multi-user.target\n"
`

func renewAndUpdate(t *testing.T, c *cluster) {
	check(t, gives(c.firelay("update", "--dry-run"))("Up to date: m1, m2, m3, w1, w2."))
	finish := c.writeThroughout(t)
	c.write(t, "extra.bu", extraUnit)
	c.write(t, "addon.yaml", "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: added-by-update}\n")
	c.edit(t, "{roles: {worker: {fragments: [extra.bu]}}, manifests: [addon.yaml]}")
	must(c.firelay("certs", "renew"))(t)

	// The first run is interrupted while it works on m1.
	reached, open := c.node("m1").gate(t, "kubelet.service")
	first := c.startUpdate(t)
	reached(first)
	check(t, first.Process.Signal(os.Interrupt))
	<-first.ended
	check(t, holds(first.log(), "updating m1: interrupt"))
	open()
	t.Log(must(c.firelay("update", "--yes"))(t))
	finish()

	for _, n := range c.nodes {
		servers := map[string]string{"10250": "/etc/kubernetes/kubelet/server.crt"}
		if strings.HasPrefix(n.name, "m") {
			servers["6443"], servers["2379"], servers["2380"] = "/etc/kubernetes/pki/apiserver.crt", "/etc/etcd/pki/server.crt", "/etc/etcd/pki/peer.crt"
		}
		for port, path := range servers {
			rendered, _ := pem.Decode([]byte(must(c.firelay("show", n.name, path))(t)))
			if !bytes.Equal(presented(t, c, n.name, port), rendered.Bytes) {
				t.Errorf("%s:%s does not present its new certificate", n.name, port)
			}
		}
	}
	check(t, c.has("added-by-update"))
	w2 := c.node("w2")
	check(t, gives(w2.run("journalctl -u ssh"))("Accepted publickey for core from "+address("w1")))
	check(t, gives(w2.run(`systemctl is-active extra && cat "/etc/lab/it's here"`))("active", "hello"))

	// What is no longer shipped goes, what drifted is mended, and nothing else restarts.
	kubelet := must(w2.run("pidof kubelet; chmod 600 /etc/hostname"))(t)
	c.edit(t, "roles: null")
	c.render(t)
	check(t, gives(c.firelay("update", "--yes"))("remove /etc/lab/it's here", "change /etc/hostname", "Up to date: m1, m2, m3."))
	check(t, gives(w2.run("pidof kubelet; systemctl is-active extra; stat -c %a /etc/hostname"))(kubelet, "inactive", "644"))
	if _, err := os.Stat(w2.root + "/etc/lab/it's here"); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("a file that is not shipped is still there (%v)", err)
	}
}

func badFlagIsPutBack(t *testing.T, c *cluster) {
	finish := c.writeThroughout(t)
	otherServers := func() (pids string) {
		for _, m := range each(c.nodes, "m2", "m3") {
			pids += must(m.run("pgrep -x 'kube-apiserver|etcd'"))(t)
		}
		return pids
	}
	before := otherServers()
	c.edit(t, "kubernetes: {apiServer: {extraArgs: {storage-backend: no-such-store}}}")
	c.render(t)
	// Whether m1 is healthy again within so short a time depends on the host, so waitReady asks that.
	check(t, refused(c.firelay("update", "--yes", "--timeout=75s"))("m1 did not recover", "its files were put back"))
	for _, m := range c.masters() {
		if strings.Contains(m.read(t, "/etc/kubernetes/manifests/kube-apiserver.yaml"), "no-such-store") {
			t.Errorf("%s has the flag", m.name)
		}
	}
	c.waitReady(t)
	if finish(); otherServers() != before {
		t.Error("a server of another master restarted")
	}
	c.edit(t, "kubernetes: {apiServer: null, version: v1.36.0}")
	c.render(t)
	check(t, refused(c.firelay("update", "--yes"))("cannot skip a minor release"))
	c.edit(t, "{kubernetes: {version: v1.34.3}, os: fcos}")
	c.render(t)
	check(t, gives(c.firelay("update", "--yes"))("+NODE_OS=fcos", "[reinstall]"))
	check(t, holds(c.node("w1").read(t, "/etc/firelay/node.env"), "NODE_OS=flatcar"))
	c.edit(t, "os: null")
	c.render(t)
	must(c.firelay("update", "--yes"))(t)
}

func wipedMasterRejoins(t *testing.T, c *cluster) {
	check(t, c.store("before-the-wipe"))
	c.boot(t, "m2")
	c.waitReady(t)
	m2 := c.node("m2")
	check(t, gives(m2.run("firelay-etcd ctl member list | grep -c ', started, .*, false$'"))("3"))
	check(t, gives(m2.run("firelay-etcd ctl get --consistency=s --keys-only /registry/configmaps/default/before-the-wipe"))("before-the-wipe"))
}

func snapshotRestores(t *testing.T, c *cluster) {
	check(t, c.store("deleted-by-mistake"))
	m1 := c.node("m1")
	saved := strings.Fields(must(m1.run(`set -e; systemctl is-active --quiet etcd-snapshot.timer
		for _ in 1 2 3; do systemctl start etcd-snapshot; done; ls /var/lib/etcd-snapshots/*.db`))(t))
	if len(saved) != 2 {
		t.Fatalf("kept %s, not the last two", saved)
	}
	must(c.kubectl("delete", "configmap", "deleted-by-mistake"))(t)
	check(t, refused(m1.run("firelay-etcd restore "+saved[1]))("etcd is running"))
	check(t, gives(c.firelay("etcd", "restore", m1.root+saved[1], "--yes"))("Restored."))
	check(t, c.has("deleted-by-mistake"))
	c.waitReady(t)
}
