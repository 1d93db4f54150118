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
	c.up(t, "m1", "w1")
	w1 := c.node("w1")
	standInLog := func(want string) func() error {
		return func() error { return gives(w1.run("xargs </var/log/calico/stand-in"))(want) }
	}

	c.step("makes its calls", func(t *testing.T, c *cluster) {
		eventually(t, "calico-node", standInLog("started"))
		eventually(t, "the controllers", func() error {
			return gives(c.kubectl("get", "kubecontrollersconfigurations", "-o", "yaml"))("healthChecks: Enabled")
		})
		check(t, gives(c.kubectl("get", "ippools", "-o", "yaml"))("cidr: 10.2.0.0/16", "ipipMode: Always", "assignmentMode: Automatic"))
		check(t, gives(c.kubectl("get", "node", "w1", "-o", "yaml"))("projectcalico.org/IPv4Address: 10.77.0.21"))
		c.deploy(t, "web", "w1")
		check(t, gives(c.kubectl("get", "ipamhandles"))("cni.w1"))
	})
	c.step("stops and survives a reboot", func(t *testing.T, _ *cluster) {
		eventually(t, "calico-node", standInLog("started"))
		check(t, gives(w1.run("systemctl stop calico-node; systemctl is-active calico-node; ctr -n k8s.io containers list -q | grep -c calico-node; true"))("inactive\n0\n"))
		must(w1.run("systemctl start calico-node"))(t)
		eventually(t, "a restart", standInLog("started stopped started"))
		w1.reboot(t)
		eventually(t, "a reboot", standInLog("started stopped started stopped started"))
		w1.powerOff(t)
		w1.powerOn(t)
		eventually(t, "a power cut", standInLog("stopped started started"))
	})
	c.step("the API server accepts every manifest", dryRunMatrix)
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
	startVault(t, c, "k8s", "proxy", "etcd", "calico")
	c.up(t, "m1", "m2", "m3", "w1")
	m1, w1 := c.node("m1"), c.node("w1")
	check(t, gives(m1.run("ls /etc/kubernetes/pki | grep -cx ca.key; openssl x509 -noout -issuer -in /etc/kubernetes/pki/apiserver.crt"))("0\n", "vault k8s"))

	eventually(t, "the DaemonSet", func() error { return c.podsReady("kube-system", "k8s-app=calico-etcd", 3) })
	check(t, gives(m1.run("firelay-etcd --cluster calico-etcd ctl endpoint health --cluster 2>&1 | grep -c 'is healthy'"))("3"))
	c.deploy(t, "web", "w1")
	c.logsAndExec(t, "web")
	eventually(t, "the writes of every part of Calico", func() error {
		return gives(m1.run("firelay-etcd --cluster calico-etcd ctl get --prefix --keys-only /calico"))("stand-in/w1", "stand-in/m3", "stand-in/cni/w1", "stand-in/kube-controllers")
	})
	const asCalico = "curl -sSk " + inHandshake + "--cert /etc/calico/pki/client.crt --key /etc/calico/pki/client.key https://10.77.0.11:"
	check(t, gives(w1.run(asCalico+"6666/version"))("etcdserver"))
	check(t, refused(w1.run(asCalico+"2379/version"))("alert"))
	check(t, refused(w1.run(asCalico+"6667/members"))("curl: ("))
}
