//go:build e2e

package lab

import (
	"fmt"
	"net"
	"strconv"
	"strings"
	"testing"
)

// The real flanneld, dual-stack and behind the firewall.
func TestFlannel(t *testing.T) {
	queue(t, mediumLane)
	c := newCluster(t, `
controlPlane: {schedulable: true}
fragments: [quick-link.bu]
network:
  plugin: flannel
  podCIDR: [10.2.0.0/16, "fd00:2::/56"]
  serviceCIDR: [10.3.0.0/24, "fd00:3::/112"]
  nodeCIDR: [10.77.0.0/24, "fd00:77::/64"]
  firewall: true
  `+staticLink+nodeList(true, "m1", "w1"))
	defer c.explainOnFailure(t)
	c.up(t, "m1", "w1")
	podsTalk(t, c, "m1", "w1", 1450)
	check(t, gives(c.node("w1").run("ip route; ip -6 route"))("dev flannel.1", "dev flannel-v6.1"))
	c.cutPower(t)
	c.waitReady(t)
	podsTalk(t, c, "m1", "w1", 1450)
}

const bothService = `
apiVersion: v1
kind: Service
metadata: {name: both}
spec:
  selector: {web: "yes"}
  ports: [{port: 80}]`

// podsTalk runs the pods near and far on two nodes, and has near reach far in every way.
func podsTalk(t *testing.T, c *cluster, nearNode, farNode string, mtu int) {
	t.Helper()
	c.deploy(t, "near", nearNode)
	c.deploy(t, "far", farNode)
	eventually(t, "far by each of its addresses", func() error { return reachesFar(c, "near") })
	check(t, gives(c.exec("near", "cat", "/sys/class/net/eth0/mtu"))(fmt.Sprintln(mtu)))

	// With two endpoints, iptables needs its statistic match. One of them is the caller itself.
	must(c.kubectlWith(bothService, "apply", "-f", "-"))(t)
	eventually(t, "both pods by their Service's name", func() error {
		const fetch = "for i in $(busybox seq 16); do busybox timeout 20 busybox wget -qO- http://both || exit; done"
		return gives(c.exec("near", "sh", "-c", fetch))("I am near", "I am far")
	})
}

// reachesFar fetches a program, whose many packets are each as large as the MTU allows.
func reachesFar(c *cluster, client string) error {
	pods, err := c.pods("default", "app=far")
	if err != nil || len(pods) != 1 || len(pods[0].Status.PodIPs) == 0 {
		return fmt.Errorf("far is not one pod with an address (%w)", err)
	}
	for _, address := range pods[0].Status.PodIPs {
		fetch := "busybox timeout 10 busybox wget -qO- http://" + net.JoinHostPort(address.IP, "80") + "/bin/busybox | busybox cmp - /bin/busybox"
		if _, err := c.exec(client, "sh", "-c", fetch); err != nil {
			return err
		}
	}
	return nil
}

// Calico's own images in each form, but for IPIP, which needs a virtual machine's kernel.
func TestPublishedCalico(t *testing.T) {
	queue(t, largeLane)
	for _, form := range []struct {
		name, network, route string
		mtu                  int
		blocks               func(*cluster) (string, error) // Canal has none: its addresses are the Node's own.
	}{
		{"unit with VXLAN", "{plugin: calico, calico: {encapsulation: vxlan}}", "dev vxlan.calico", 1450, blocksInTheAPI},
		{"DaemonSet with BGP and etcd", "{plugin: calico, calico: {deployment: daemonset, encapsulation: none, datastore: etcd, mtu: 1400}}", "dev eth0 proto bird", 1400, blocksInEtcd},
		{"canal", "{plugin: canal}", "dev flannel.1", 1450, nil},
	} {
		t.Run(form.name, func(t *testing.T) {
			needPublished(t, calicoImages...)
			c := newCluster(t, "fragments: null\nnetwork: "+form.network+nodeList(false, "m1", "w1", "w2"))
			defer c.explainOnFailure(t)
			c.edit(t, "network: {firewall: true, nodeCIDR: 10.77.0.0/24}")
			c.up(t, "m1", "w1", "w2")
			podsTalk(t, c, "w1", "w2", form.mtu)
			check(t, gives(c.node("w1").run("ip route"))(form.route))
			policyAllowsAndDenies(t, c)
			if form.blocks != nil {
				addressesAreFreed(t, c, "w2", form.blocks)
			}
		})
	}
}

var calicoImages = []string{"quay.io/calico/node:v3.32.1", "quay.io/calico/cni:v3.32.1", "quay.io/calico/kube-controllers:v3.32.1"}

func needPublished(t *testing.T, references ...string) {
	t.Helper()
	for _, reference := range references {
		if publishedImages.manifests[reference] == "" {
			t.Fatalf("this scenario needs %s in the folder IMAGES", reference)
		}
	}
}

const onlyNearReachesFar = `
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {name: only-near}
spec:
  podSelector: {matchLabels: {app: far}}
  ingress: [{from: [{podSelector: {matchLabels: {app: near}}}]}]`

func policyAllowsAndDenies(t *testing.T, c *cluster) {
	t.Helper()
	c.deploy(t, "stranger", "w1")
	eventually(t, "far from a stranger", func() error { return reachesFar(c, "stranger") })
	must(c.kubectlWith(onlyNearReachesFar, "apply", "-f", "-"))(t)
	eventually(t, "the policy", func() error { return refused("", reachesFar(c, "stranger"))("cmp: EOF") })
	check(t, reachesFar(c, "near"))
}

func blocksInTheAPI(c *cluster) (string, error) {
	return c.kubectl("get", "ipamblocks,blockaffinities", "-o", "json")
}

func blocksInEtcd(c *cluster) (string, error) {
	return c.node("m1").run("firelay-etcd --cluster calico-etcd ctl get --prefix /calico/ipam/v2/assignment")
}

// addressesAreFreed takes a node away while it has pods, so that no CNI plugin gives their addresses back.
func addressesAreFreed(t *testing.T, c *cluster, name string, read func(*cluster) (string, error)) {
	t.Helper()
	mentions := func() (int, error) {
		blocks, err := read(c)
		return strings.Count(blocks, strconv.Quote(name)) + strings.Count(blocks, strconv.Quote("host:"+name)), err
	}
	if must(mentions())(t) == 0 {
		t.Fatalf("%s has no addresses", name)
	}
	c.node(name).powerOff(t)
	must(c.kubectl("delete", "node", name))(t)
	eventually(t, name+"'s addresses being freed", func() error {
		count, err := mentions()
		if count > 0 {
			return fmt.Errorf("Calico's blocks name it %d times", count)
		}
		return err
	})
}
