//go:build e2e

package lab

import (
	"os"
	"strings"
	"testing"
)

const (
	s3Secret     = `se"cr\et $word`
	s3Backup     = `etcd: {backup: {s3: {url: "http://10.77.0.1:9000/backups/lab/one", accessKey: lab-key, secretKey: {env: LAB_S3_SECRET}, keep: 2}}}`
	minioPackage = "minio-server=2025.01.20.14.49.07"
)

func startS3(t *testing.T, c *cluster) {
	t.Helper()
	dir := versioned("conda", minioPackage)
	check(t, installFromConda(dir, minioPackage))
	check(t, os.MkdirAll(c.path("s3/backups"), 0o755)) // A folder there is a bucket.
	startDaemon(t, c.site.command("env", "MINIO_ROOT_USER=lab-key", "MINIO_ROOT_PASSWORD="+s3Secret, "MINIO_BROWSER=off", "MINIO_UPDATE=off",
		dir+"/bin/minio", "server", "--address", "10.77.0.1:9000", "--certs-dir", c.path("s3-certs"), c.path("s3"))...)
	eventually(t, "the S3 store", func() error { return gives(c.node("m1").run("firelay-s3 list"))() })
}

func (c *cluster) awaitSSH(t *testing.T, names ...string) {
	t.Helper()
	for _, name := range names {
		eventually(t, "a login on "+name, func() error {
			return gives(run(patience, c.dir, c.command("ssh", "-F", "out/site/ssh_config", "-o", "BatchMode=yes", name, "true")...))()
		})
	}
}

func blankMastersFromS3(t *testing.T, c *cluster) {
	check(t, refused(c.node("m1").run("systemctl start etcd-snapshot"))())
	check(t, refused(c.firelay("status", "m1"))("etcd-snapshot.service has failed", "port 9000"))
	startS3(t, c)
	must(c.kubectl("create", "secret", "generic", "kept", "--from-literal=word=swordfish"))(t)
	for _, m := range c.masters() {
		must(m.run("systemctl start etcd-snapshot"))(t)
	}
	kept := strings.Fields(must(c.node("m1").run("firelay-s3 list"))(t))
	if len(kept) != 2 || !strings.HasSuffix(kept[1], "-m3.db") {
		t.Fatalf("the store has %s, not the last two", kept)
	}

	masters := c.masters()
	for _, m := range masters {
		m.powerOff(t)
	}
	c.boot(t, "m1", "m2", "m3")
	eventually(t, "the empty cluster", func() error { return c.store("in-the-empty-cluster") })
	check(t, refused(c.kubectl("get", "secret", "kept"))("NotFound"))
	check(t, holds(must(c.rebooting(t, "etcd", "restore", "--from-s3", "--yes"))(t), kept[1]+" is whole"))
	check(t, gives(c.kubectl("get", "secret", "kept", "-o", "go-template={{.data.word | base64decode}}"))("swordfish"))
	c.waitReady(t)
	eventually(t, "the shop", func() error { return c.podsReady("default", "app=shop", 2) })
	check(t, gives(c.firelay("status", "--wait=5m", "--network"))("Healthy."))
	must(masters[0].run("systemctl start etcd-snapshot"))(t)
	check(t, gives(c.firelay("etcd", "restore", "--from-s3", "--dry-run"))("-m1.db is whole")) // It goes on with the same history.
}

func mastersAreRemoved(t *testing.T, c *cluster) {
	check(t, gives(c.rebooting(t, "etcd", "defrag", "--yes"))("m1: done", "m2: done", "m3: done"))
	c.node("m1").powerOff(t)
	eventually(t, "a write without m1", func() error { return c.store("without-m1") })
	check(t, refused(c.firelay("remove", "m2", "--yes", "--force"))("without m2, etcd would lose its quorum"))
	check(t, gives(c.rebooting(t, "remove", "m1", "--yes"))("leave etcd", "switch it off yourself", "Removed m1."))
	c.dropNodes(t, "m1", "m2")
	c.render(t)
	check(t, gives(c.rebooting(t, "remove", "m2", "--yes", "--wipe"))("leave etcd", "Removed m2."))
	check(t, gives(c.node("m2").run("find /var/lib/etcd /var/lib/etcd-snapshots /etc/etcd /etc/kubernetes -type f | wc -l"))("0\n"))
	c.node("m2").powerOff(t)
	members := must(c.firelay("etcd", "members"))(t)
	if check(t, holds(members, "has a quorum", "m3")); strings.Count(members, "https://") != 1 {
		t.Error(members)
	}
	c.render(t)
	must(c.rebooting(t, "update", "--yes"))(t)
	check(t, gives(c.firelay("status", "--wait=5m"))("Healthy."))
}
