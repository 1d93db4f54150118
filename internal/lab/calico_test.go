//go:build e2e

package lab

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/firelay-project/firelay/internal/lab/matrix"
	"github.com/firelay-project/firelay/internal/rootfs"
)

// The default network, with a stand-in for Calico's images that moves no packet.
func TestCalicoUnit(t *testing.T) {
	queue(t, smallLane)
	c := newCluster(t, "network: {plugin: null}\nfragments: null"+nodeList(false, "m1", "w1"))
	defer c.explainOnFailure(t)
	c.mirror.ownOnly = true
	c.up(t, "m1", "w1")
	w1 := c.node("w1")
	standInLog := func(want string) func() error {
		return func() error { return gives(w1.run("xargs </var/log/calico/stand-in"))(want) }
	}

	c.step("makes its calls", func(t *testing.T, c *cluster) {
		eventually(t, "calico-node", standInLog("started"))
		eventually(t, "the controllers", func() error { return c.podsReady("kube-system", "k8s-app=calico-kube-controllers", 1) })
		check(t, gives(c.kubectl("get", "ippools", "-o", "yaml"))("cidr: 10.2.0.0/16", "ipipMode: Always", "assignmentMode: Automatic"))
		check(t, gives(c.kubectl("get", "node", "w1", "-o", "yaml"))("projectcalico.org/IPv4Address: 10.77.0.21"))
		c.deploy(t, "web", "w1")
		check(t, gives(c.kubectl("get", "ipamhandles"))("cni.w1"))
	})
	c.step("the controllers' settings", controllerSettings)
	c.step("a pod waits for the MTU", func(t *testing.T, c *cluster) {
		must(w1.run("mv /var/lib/calico/mtu /var/lib/calico/mtu.aside"))(t)
		must(c.kubectl("run", "first", "--image="+workloadImage, `--overrides={"spec": {"nodeName": "w1", "terminationGracePeriodSeconds": 0}}`, "--command", "--", "busybox", "sleep", "1d"))(t)
		eventually(t, "an attempt", func() error {
			events, err := c.kubectl("get", "events", "--field-selector=involvedObject.name=first")
			if strings.Contains(events, "Started") {
				return nil
			}
			return gives(events, err)("/var/lib/calico/mtu")
		})
		must(w1.run("mv /var/lib/calico/mtu.aside /var/lib/calico/mtu"))(t)
		eventually(t, "the pod", func() error { return c.podsReady("default", "run=first", 1) })
		check(t, gives(c.kubectl("exec", "first", "--", "busybox", "cat", "/sys/class/net/eth0/mtu"))("1480"))
	})
	c.step("service accounts keep to their part of a node", nodeGuards)
	c.step("stops and survives a reboot", func(t *testing.T, _ *cluster) {
		eventually(t, "calico-node", standInLog("started"))
		check(t, gives(w1.run("systemctl stop calico-node; systemctl is-active calico-node; ctr -n k8s.io containers list -q | grep -c calico-node; true"))("inactive\n0\n"))
		must(w1.run("systemctl start calico-node"))(t)
		eventually(t, "a restart", standInLog("started stopped started"))
		w1.hardware.(*container).reboot(t)
		eventually(t, "a reboot", standInLog("started stopped started stopped started"))
		w1.powerOff(t)
		w1.powerOn(t)
		eventually(t, "a power cut", standInLog("stopped started started"))
	})
	c.step("holds no boot target", func(t *testing.T, _ *cluster) {
		check(t, gives(w1.run("for p in Wants After; do systemctl show -P $p multi-user.target | grep -c calico-node; done; true"))("1\n0\n"))
	})
	c.step("stops while it waits", func(t *testing.T, _ *cluster) {
		const stop = "systemctl stop calico-node; systemctl show -P Result calico-node; ctr -n k8s.io containers list -q | grep -cx 'calico-.*'; true"
		must(w1.run("systemctl stop calico-node; rm -f /run/calico/waiting; ip route add unreachable " + address("m1") + "; systemctl start calico-node"))(t)
		eventually(t, "the wait for the API", func() error { return gives(w1.run("ls /run/calico"))("waiting") })
		check(t, gives(w1.run(stop))("success\n0\n"))
		must(w1.run("ip route del unreachable " + address("m1")))(t)

		must(w1.run("mkdir /run/systemd/system/calico-node.service.d; cd $_; printf '[Service]\\nExecStartPre=\\nExecStartPre=env KUBELET_CERT=/none /opt/bin/firelay-calico prepare\\n' >lab.conf"))(t)
		must(w1.run("systemctl daemon-reload; systemctl start --no-block calico-node"))(t)
		eventually(t, "the wait for a certificate", func() error { return gives(w1.run("systemctl status calico-node; true"))("sleep 1") })
		check(t, gives(w1.run(stop))("success\n0\n"))
	})
	c.step("the API server accepts every manifest", dryRunMatrix)
}

// applyManifests has m1 apply its manifests again, as an update of them would.
func applyManifests(t *testing.T, c *cluster) {
	t.Helper()
	must(c.kubectl("delete", "configmap", "-n", "kube-system", "firelay-manifests"))(t)
	must(c.node("m1").run("systemctl restart bootstrap"))(t)
}

func controllerSettings(t *testing.T, c *cluster) {
	settings := func(want ...string) error {
		return gives(c.kubectl("get", "kubecontrollersconfiguration", "default", "-o", "jsonpath={.spec}"))(want...)
	}
	const noMigrator = `"policyMigration":{"enabled":"Disabled"}`
	check(t, settings(noMigrator, `"healthChecks":"Enabled"`, `"leakGracePeriod":"15m0s"`))

	// In a running cluster the controllers have made the object, and the operator may have edited it.
	must(c.kubectl("delete", "kubecontrollersconfiguration", "default"))(t)
	must(c.kubectlWith(`{"apiVersion": "crd.projectcalico.org/v1", "kind": "KubeControllersConfiguration", "metadata": {"name": "default"},
		"spec": {"controllers": {"node": {"leakGracePeriod": "1h"}, "policyMigration": {"enabled": "Enabled"}}}}`, "create", "-f", "-"))(t)
	applyManifests(t, c)
	check(t, settings(noMigrator, `"leakGracePeriod":"1h"`))
}

// dryRunMatrix sends the distinct objects of clusters that cover every pair of options.
func dryRunMatrix(t *testing.T, c *cluster) {
	objects := map[string]bool{}
	for _, dir := range must(renderedMatrix())(t) {
		files := must(filepath.Glob(dir + "/out/assets/*manifests/*.yaml"))(t)
		texts := []string{}
		for _, file := range files {
			texts = append(texts, string(must(os.ReadFile(file))(t)))
		}
		if worker, err := os.ReadFile(dir + "/out/ignition/w1.ign"); err == nil { // A cloud-init node has none.
			if proxy, ok := must(rootfs.Parse(worker))(t).Entries["/etc/kubernetes/manifests/api-proxy.yaml"]; ok {
				texts = append(texts, string(proxy.Data))
			}
		}
		for object := range strings.SplitSeq(strings.Join(texts, "---\n"), "\n---\n") {
			// This API server has IPv4 services only, so it is left to pick the address.
			objects[serviceAddress.ReplaceAllString(object, "")] = true
		}
	}
	var stream strings.Builder
	for object := range objects {
		stream.WriteString(object + "\n---\n")
	}
	accepted := must(c.kubectlWith(stream.String(), "apply", "--server-side", "--force-conflicts", "--dry-run=server", "--validate=strict", "--warnings-as-errors", "-f", "-"))(t)
	if got := strings.Count(accepted, "(server dry run)"); got != len(objects) {
		t.Errorf("%d of %d objects were accepted", got, len(objects))
	}
	t.Logf("%d distinct objects of %d clusters", len(objects), len(matrix.Clusters()))
}

var serviceAddress = regexp.MustCompile(`(?m)^  clusterIP: .*\n`)

// Calico's own etcd on three masters, in a cluster whose certificates Vault signed.
func TestCalicoEtcdWithVault(t *testing.T) {
	queue(t, largeLane)
	c := newCluster(t, `
network: {plugin: calico, calico: {datastore: etcd}}
fragments: null
pki: {vault: {mounts: {kubernetes: k8s, frontProxy: proxy, etcd: etcd, calico: calico}}}`+nodeList(false, "m1", "m2", "m3", "w1"))
	defer c.explainOnFailure(t)
	c.mirror.ownOnly = true
	startVault(t, c, "k8s", "proxy", "etcd", "calico")
	c.allowSSH(t)
	c.up(t, "m1", "m2", "m3", "w1")
	m1, w1 := c.node("m1"), c.node("w1")
	check(t, gives(m1.run("ls /etc/kubernetes/pki | grep -cx ca.key; openssl x509 -noout -issuer -in /etc/kubernetes/pki/apiserver.crt"))("0\n", "vault k8s"))

	eventually(t, "the DaemonSet", func() error { return c.podsReady("kube-system", "k8s-app=calico-etcd", 3) })
	eventually(t, "every member serving clients", func() error { // etcd may open that port after its pod is ready.
		return gives(m1.run("firelay-etcd --cluster calico-etcd ctl endpoint health --cluster 2>&1 | grep -c 'is healthy'"))("3")
	})
	c.deploy(t, "web", "w1")
	c.logsAndExec(t, "web")
	eventually(t, "the writes of every part of Calico", func() error {
		return gives(m1.run("firelay-etcd --cluster calico-etcd ctl get --prefix --keys-only /calico"))("stand-in/w1", "stand-in/m3", "stand-in/cni/w1", "stand-in/kube-controllers")
	})
	const asCalico = "curl -sSk " + inHandshake + "--cert /etc/calico/pki/client.crt --key /etc/calico/pki/client.key https://10.77.0.11:"
	check(t, gives(w1.run(asCalico+"6666/version"))("etcdserver"))
	check(t, refused(w1.run(asCalico+"2379/version"))("alert"))
	check(t, refused(w1.run(asCalico+"6667/members"))("curl: ("))

	const calicoctl = "firelay-etcd --cluster calico-etcd ctl "
	must(m1.run(calicoctl + "put /calico/kept yes"))(t)
	must(c.firelay("etcd", "snapshot", "--cluster=calico-etcd", "calico.db"))(t)
	must(m1.run(calicoctl + "del /calico/kept"))(t)
	check(t, refused(c.firelay("etcd", "restore", "calico.db", "--yes"))("pass --cluster calico-etcd"))
	must(c.firelay("etcd", "restore", "--cluster=calico-etcd", "calico.db", "--yes"))(t)
	check(t, gives(c.node("m3").run(calicoctl+"get /calico/kept"))("yes"))
	check(t, gives(c.firelay("status", "--wait=5m"))("calico-etcd has a quorum", "Healthy."))
}
