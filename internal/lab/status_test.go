//go:build e2e

package lab

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/firelay-project/firelay/internal/artifact"
)

// Each breakage is made, has to be named, and is mended.
func TestStatusNamesTheCause(t *testing.T) {
	queue(t, smallLane)
	c := newCluster(t, `
fragments: [quick-link.bu]
network: {plugin: flannel}
etcd: {config: {quota-backend-bytes: 33554432}}`+nodeList(false, "m1", "m2", "m3", "w1"))
	defer c.explainOnFailure(t)
	c.allowSSH(t)
	c.render(t)
	c.step("first boot", stuckFirstBoot)
	for _, b := range breakages {
		c.t.Run(b.name, func(t *testing.T) {
			n := c.node(b.node)
			must(n.run(b.make))(t)
			defer func() {
				must(n.run(b.mend))(t)
				must(c.firelay("status", "--wait=5m"))(t)
			}()
			c.statusNames(t, b.flags, b.cause...)
		})
	}
	c.step("a full quota", func(t *testing.T, c *cluster) {
		must(c.node("m1").run("while head -c 1000000 /dev/zero | tr '\\0' x | firelay-etcd ctl put /filler; do :; done"))(t)
		c.statusNames(t, nil, "etcd: it has filled its quota", "firelay etcd defrag")
		must(c.rebooting(t, "etcd", "defrag", "--yes"))(t)
		check(t, gives(c.firelay("status", "--wait=5m", "--network"))("no alarm", "Healthy."))
	})
	c.step("nothing is left behind", func(t *testing.T, c *cluster) {
		left := func() string {
			return must(c.kubectl("-n", "kube-system", "get", "all,configmaps", "-l", "k8s-app=firelay-netcheck", "-o", "name"))(t)
		}
		if names := left(); names != "" {
			t.Errorf("a check has left %s", names)
		}
		killed := c.startFirelay(t, "status", "--network")
		eventually(t, "its pods", func() error { return holds(left(), "daemonset") })
		killed.kill()
		eventually(t, "their end", func() error { return holds("("+left()+")", "()") })
	})
}

// statusNames waits until status fails with some words.
func (c *cluster) statusNames(t *testing.T, flags []string, cause ...string) {
	t.Helper()
	var said string
	eventually(t, cause[0], func() (err error) {
		said, err = c.firelay(append([]string{"status"}, flags...)...)
		return refused(said, err)(cause...)
	})
	_, problems, _ := strings.Cut(said, "Problems:")
	t.Log(problems)
}

func stuckFirstBoot(t *testing.T, c *cluster) {
	c.statusNames(t, nil, "m1: it does not answer", "the API does not answer")
	check(t, gives(c.firelay("support", "-o", "none.tar.gz"))("Wrote none.tar.gz"))
	c.stopFiles()
	listed := c.mirror.listed
	c.boot(t, "m1", "m2")
	c.statusNames(t, nil, "it is stuck on a download", "10.77.0.1 port 8000")

	c.mirror.set(func() {
		c.mirror.listed = slices.DeleteFunc(slices.Clone(listed), func(a artifact.Artifact) bool { return a.Name == "kube-apiserver" })
	})
	c.startFiles(c.t)
	c.statusNames(t, nil, "etcd.service is waiting", "m3 does not answer; a new cluster needs every member")
	c.boot(t, "m3", "w1")
	c.statusNames(t, nil, "m1, m2, m3: it cannot pull an image", "kube-apiserver")
	c.mirror.set(func() { c.mirror.listed = listed })
	for _, m := range c.masters() {
		must(m.run("systemctl restart kubelet"))(t) // It would wait for minutes before it tries again.
	}
	t.Log(must(c.firelay("status", "--wait=8m", "--network"))(t))
}

func drop(hook, match string) string {
	return fmt.Sprintf("nft 'add table inet fault; add chain inet fault c { type filter hook %s priority -10; }; add rule inet fault c %s drop'", hook, match)
}

const (
	undrop      = "nft delete table inet fault"
	scheduler   = "/etc/kubernetes/manifests/kube-scheduler.yaml"
	kubeletCert = "/etc/kubernetes/kubelet/client.crt"
)

var breakages = []struct {
	name, node, make, mend string
	flags, cause           []string
}{
	{"a stopped member", "m2", "systemctl stop etcd", "systemctl start etcd", nil, []string{"m2: etcd.service is stopped", "systemctl start etcd.service"}},
	{"a full disk", "w1", "mount -t tmpfs -o size=1m full /var/lib/etcd && head -c 1M /dev/zero >/var/lib/etcd/all", "umount /var/lib/etcd",
		nil, []string{"w1: the disk at /var/lib/etcd is full"}},
	// A container has the host's clock, so only what it reads can be wrong.
	{"a wrong clock", "w1", `cp /usr/bin/date /opt/date && printf '#!/bin/sh\nexec /opt/date -d "-2 hours" "$@"' >/opt/late && chmod +x /opt/late && mount --bind /opt/late /usr/bin/date`,
		"umount /usr/bin/date", nil, []string{"w1: its clock is ", "behind this machine's"}},
	{"a blocked overlay port", "w1", drop("input", "udp dport 8472"), undrop,
		[]string{"--network"}, []string{"w1: its pod network does not reach the pods on m1", "m1, m2, m3: its host network does not reach the pods on w1", "UDP 8472"}},
	{"a link that loses large packets", "w1", drop("input", "udp dport 8472 meta length gt 1300"), undrop,
		[]string{"--network"}, []string{"m1, m2, m3: full-size packets from its pod network do not reach the pods on w1"}},
	{"blocked DNS", "w1", drop("prerouting", "udp dport 53"), undrop, []string{"--network"}, []string{"w1: its pod network gets no answer from the cluster's DNS"}},
	{"a certificate that has ended", "w1", "cp " + kubeletCert + " /opt/crt && openssl x509 -in /opt/crt -key /etc/kubernetes/kubelet/client.key -days -1 -out " + kubeletCert,
		"cp /opt/crt " + kubeletCert, nil, []string{"w1: the certificate " + kubeletCert + " ended", "firelay certs renew w1"}},
	{"a bad flag", "m3", "cp " + scheduler + " /opt/pod && sed -i s/--profiling/--no-such-flag/ " + scheduler, "cp /opt/pod " + scheduler,
		nil, []string{"m3: kube-scheduler", "unknown flag: --no-such-flag"}},
	{"no way to the API", "w1", drop("output", "ip daddr 10.77.0.0/24 tcp dport 6443"), undrop, nil, []string{"w1: its kubelet cannot reach the API"}},
	{"an add-on with no image", "m1", "firelay-kubectl -n kube-system set image daemonset/kube-proxy kube-proxy=registry.k8s.io/none:1",
		"firelay-kubectl -n kube-system rollout undo daemonset/kube-proxy", nil, []string{"kube-proxy: ", "registry.k8s.io/none:1"}},
}
