//go:build e2e

package lab

import (
	"os"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
)

// The everyday commands, on one master and two workers.
func TestEverydayUpkeep(t *testing.T) {
	queue(t, mediumLane)
	s := newScenario(t, func() *cluster {
		return newCluster(t, lean+"\nmanifests: [own.yaml]\nroles: {worker: {fragments: [updater.bu]}}"+nodeList(false, "m1", "w1", "w2"))
	}, func(c *cluster) {
		check(t, runAll([]string{"cp", "testdata/updater.bu", "testdata/updater.sh", c.dir}))
		c.write(t, "own.yaml", addon("one")+ownObjects)
		c.allowSSH(t)
		c.up(t, "m1", "w1", "w2")
	})
	s.step("status and support", statusAndSupport)
	s.step("labels and taints", labelsAndTaints)
	s.step("prune", leftoversArePruned)
	s.step("a budget stops a drain", budgetStopsDrain)
	s.step("reboot and os upgrade", rebootAndOSUpgrade)
	s.step("remove", workersAreRemoved)
}

const ownObjects = `---
{apiVersion: v1, kind: Namespace, metadata: {name: shop}}
---
{apiVersion: v1, kind: Secret, metadata: {name: till, namespace: shop}, stringData: {word: swordfish}}
---
{apiVersion: v1, kind: ConfigMap, metadata: {name: adopted}}
`

func statusAndSupport(t *testing.T, c *cluster) {
	said := must(c.firelay("status", "--wait=5m"))(t)
	t.Log(said)
	check(t, holds(said, "v1.34.3", "etcd has a quorum", "leader", "Healthy."))
	must(c.node("w1").run("echo " + `'` + registryPassword + `' | systemd-cat -t ignition -p err; systemctl stop kubelet`))(t)
	must(c.node("w1").run("echo swordfish >/etc/kubernetes/tokens.csv && echo /etc/kubernetes/tokens.csv >>/etc/firelay/inventory"))(t)
	check(t, refused(c.firelay("status"))("w1: kubelet.service is stopped", "systemctl start kubelet.service"))
	must(c.firelay("support", "-o", "support.tar.gz"))(t)
	must(c.node("w1").run("systemctl start kubelet && sed -i /tokens.csv/d /etc/firelay/inventory"))(t)
	check(t, gives(run(patience, c.dir, "tar", "-tzf", "support.tar.gz"))("status.json", "cluster.yaml", "nodes/m1/journals/etcd.service.log",
		"nodes/m1/cluster/nodes.txt", "nodes/m1/pods/kube-system_kube-apiserver", "nodes/w2/files/etc/kubernetes/kubelet/config.yaml"))
	packed := must(run(patience, c.dir, "tar", "-xOzf", "support.tar.gz"))(t)
	check(t, holds(packed, "kubelet.service is stopped", "ignition[", "]: (hidden)"))
	for _, secret := range []string{"PRIVATE KEY", "swordfish", registryPassword, "secretbox", "Authorization ="} {
		if strings.Contains(packed, secret) {
			t.Errorf("the archive has %q", secret)
		}
	}
}

func labelsAndTaints(t *testing.T, c *cluster) {
	w1 := c.file["nodes"].([]any)[1].(settings)
	update := func(labels settings, taints ...string) string {
		w1["labels"], w1["taints"] = labels, append([]string{}, taints...)
		c.edit(t, "{}")
		c.render(t)
		must(c.firelay("update", "--yes"))(t)
		return must(c.kubectl("get", "node", "w1", "-o", "jsonpath={.metadata.labels}{.spec.taints}"))(t)
	}
	must(c.kubectl("label", "node", "w1", "by-hand=yes"))(t)
	check(t, holds(update(settings{"disk": "fast", "node-role.kubernetes.io/db": ""}, "db=yes:NoSchedule"), `"disk":"fast"`, "node-role.kubernetes.io/db", `"key":"db"`))
	if left := update(settings{}); holds(left, "by-hand") != nil || strings.Contains(left, "disk") || strings.Contains(left, `db"`) {
		t.Errorf("w1 has %s", left)
	}
}

func leftoversArePruned(t *testing.T, c *cluster) {
	c.write(t, "own.yaml", addon("one"))
	c.render(t)
	check(t, gives(c.firelay("update", "--yes"))("keep Secret shop/till", "keep Namespace shop", "keep ConfigMap default/adopted"))
	must(c.kubectl("delete", "configmap", "adopted"))(t)
	check(t, c.store("adopted")) // Somebody else's, now.
	check(t, gives(c.firelay("update", "--yes", "--prune"))("delete Secret shop/till", "keep Namespace shop"))
	check(t, refused(c.kubectl("get", "secret", "-n", "shop", "till"))("NotFound"))
	check(t, gives(c.kubectl("get", "namespace", "shop"))("Active"))
	check(t, gives(c.firelay("update", "--yes", "--prune", "--also-prune=Namespace"))("delete Namespace shop"))
	eventually(t, "the end of the namespace", func() error { return refused(c.kubectl("get", "namespace", "shop"))("NotFound") })
	check(t, c.has("adopted"))
	check(t, c.has("addon"))
}

func (c *cluster) cordoned(t *testing.T) (names string) {
	t.Helper()
	for _, n := range must(get[corev1.NodeList](c, "api/v1/nodes"))(t).Items {
		if n.Spec.Unschedulable {
			names += n.Name
		}
	}
	return names
}

func budgetStopsDrain(t *testing.T, c *cluster) {
	c.deploy(t, "guarded", "w1")
	must(c.kubectl("create", "pdb", "guarded", "--selector=app=guarded", "--min-available=1"))(t)
	eventually(t, "the budget", func() error {
		return gives(c.kubectl("get", "pdb", "guarded", "-o", "jsonpath={.status.currentHealthy}"))("1")
	})
	must(c.kubectl("cordon", "w2"))(t)
	c.edit(t, "containerd: {config: {debug: {level: warn}}}")
	c.render(t)
	check(t, refused(c.firelay("update", "w1", "--yes", "--timeout=30s"))("w1 cannot be drained", "default/guarded-", "disruption budget"))
	if names := c.cordoned(t); names != "w2" {
		t.Errorf("after a drain that failed, %q is cordoned", names)
	}
	must(c.kubectl("delete", "pdb", "guarded"))(t)
	check(t, gives(c.rebooting(t, "update", "--yes"))("w1: draining", "w2: draining"))
	if names := c.cordoned(t); names != "w2" {
		t.Errorf("%q is cordoned, and not what the operator had cordoned", names)
	}
	must(c.kubectl("uncordon", "w2"))(t)
}

func rebootAndOSUpgrade(t *testing.T, c *cluster) {
	check(t, gives(c.firelay("reboot", "--if-needed", "--yes"))("Nothing to do: m1, w1, w2."))
	c.deploy(t, "polite", "w2")
	must(c.node("w2").run("chmod 600 /etc/hostname"))(t)
	must(c.firelay("update", "--yes"))(t)
	check(t, gives(c.rebooting(t, "reboot", "--if-needed", "--yes", "--no-drain"))("w2: reboot for a change that waits", "Nothing to do: m1, w1."))
	check(t, gives(c.kubectl("get", "pods", "-l", "app=polite", "-o", "yaml"))("imminent node shutdown"))

	before := c.bootIDs(t)
	check(t, refused(c.rebooting(t, "os", "upgrade", "--role=worker", "--to=5000.0.13", "--yes"))("rebooting w1: it came back on 12, not on 5000.0.13"))
	if after := c.bootIDs(t); after[2] != before[2] || c.cordoned(t) != "" {
		t.Error("it went on to w2, or left w1 cordoned")
	}
	must(c.rebooting(t, "os", "upgrade", "--skip=m1,w2", "--to=5000.0.1", "--yes"))(t)
	check(t, gives(c.firelay("os", "upgrade", "--role=worker", "--to=5000.0.1", "--dry-run"))("w2: stage 5000.0.1 in place of 12", "Nothing to do: w1."))
}

func workersAreRemoved(t *testing.T, c *cluster) {
	w1, w2 := c.node("w1"), c.node("w2")
	w2.powerOff(t)
	check(t, refused(c.firelay("update", "--dry-run"))("cannot inspect w2", "--skip"))
	check(t, gives(c.firelay("update", "--dry-run", "--skip=w2"))("Up to date: m1, w1."))
	check(t, refused(c.firelay("remove", "w2", "--wipe", "--yes"))("w2 cannot be wiped"))
	must(c.rebooting(t, "remove", "w2", "--yes"))(t)
	w2.powerOn(t)
	eventually(t, "the refusal of the old w2", func() error { return gives(w2.run("journalctl -u kubelet"))("has barred this node") })

	c.render(t)
	c.boot(t, "w2")
	c.awaitSSH(t, "w2")
	check(t, refused(c.firelay("status", "w2"))("has barred its name", "firelay update w2"))
	check(t, gives(c.firelay("update", "w2", "--yes"))("let it join"))
	c.waitReady(t)

	const volume = "/var/lib/kubelet/pods/a/volumes/b"
	must(w1.run("mkdir -p /srv/volume " + volume + " && touch /srv/volume/data && mount --bind /srv/volume " + volume))(t)
	c.dropNodes(t, "w1")
	c.render(t)
	check(t, gives(c.firelay("status", "--wait=5m"))("w1: it is in the cluster but not in the cluster file"))
	must(c.rebooting(t, "remove", "w1", "--wipe", "--yes"))(t)
	check(t, gives(w1.run("ls /srv/volume; grep -rlI 'PRIVATE KEY' /etc/kubernetes /etc/ssh/*ed25519* /var/lib/kubelet; systemctl is-enabled kubelet; echo end"))("data\ndisabled\nend"))
	names := strings.Fields(must(c.kubectl("get", "nodes", "-o", "name"))(t))
	if store := string(must(os.ReadFile(c.path("secrets.json")))(t)); slices.Contains(names, "node/w1") || strings.Contains(store, `"w1": {`) {
		t.Errorf("w1 is still in the store, or among %s", names)
	}
}
