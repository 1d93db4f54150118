//go:build e2e

package lab

import (
	"errors"
	"io/fs"
	"os"
	"testing"
)

// One master, which takes its checksums from the mirror's files as no lock has them.
func TestSingleMaster(t *testing.T) {
	queue(t, smallLane)
	c := newCluster(t, `
name: unpinned
controlPlane: {schedulable: true}
manifests: [addon.yaml]`+nodeList(false, "m1"))
	defer c.explainOnFailure(t)
	c.write(t, "addon.yaml", "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: from-manifests}\n")
	c.render(t)
	c.stopFiles()
	c.boot(t, "m1")
	m1 := c.node("m1")

	journal := func(text string) func() error {
		return func() error { return gives(m1.run("journalctl -u firelay-fetch"))(text) }
	}
	eventually(t, "waiting for a late mirror", journal("will try"))
	c.mirror.set(func() { c.mirror.corrupt = true })
	c.startFiles(t)
	eventually(t, "refusing a wrong checksum", journal("wrong checksum"))
	if _, err := os.Stat(m1.root + "/opt/bin/kubelet"); !errors.Is(err, fs.ErrNotExist) {
		t.Fatalf("a kubelet with the wrong checksum was installed (%v)", err)
	}
	c.mirror.set(func() { c.mirror.corrupt = false })
	c.waitReady(t)

	c.step("runs a pod", func(t *testing.T, c *cluster) {
		c.deploy(t, "web", "")
		c.logsAndExec(t, "web")
		check(t, c.has("from-manifests"))
		check(t, gives(m1.run("systemctl is-enabled locksmithd; true"))("masked"))
	})
}
