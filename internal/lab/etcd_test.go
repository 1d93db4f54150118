//go:build e2e

package lab

import "testing"

// lean leaves out DNS and services, which are tested elsewhere and cost time.
const lean = `
dns: {coreDNS: false}
kubernetes: {kubeProxy: {enabled: false, config: null}}`

func TestEtcdNeverSplits(t *testing.T) {
	queue(t, mediumLane)
	c := newCluster(t, lean+nodeList(false, "m1"))
	defer c.explainOnFailure(t)
	c.up(t, "m1")
	waits := func(name, reason string) {
		t.Helper()
		eventually(t, name+" waiting", func() error {
			return gives(c.node(name).run("journalctl -b -u etcd; ls /var/lib/etcd"))(reason)
		})
		check(t, refused(c.node(name).run("ls /var/lib/etcd/member"))("No such file"))
	}
	joined := func() {
		t.Helper()
		c.waitReady(t)
		for _, m := range c.masters() {
			check(t, gives(m.run("firelay-etcd ctl member list | grep -c ', started, .*, false$'"))("3"))
			check(t, gives(m.run("firelay-etcd ctl get --keys-only /registry/configmaps/default/first-write"))("first-write"))
		}
	}

	// Two masters are added while the only one is down.
	c.node("m1").powerOff(t)
	c.addNode(t, nodeEntry(false, "m2"))
	c.addNode(t, nodeEntry(false, "m3"))
	c.render(t)
	c.boot(t, "m2", "m3")
	waits("m2", "m1 does not answer, m3 is blank")
	waits("m3", "m1 does not answer, m2 is blank")
	eventually(t, "the end of m2's boot", func() error { return gives(c.node("m2").run("systemctl is-active multi-user.target"))() })
	c.node("m1").powerOn(t)
	joined()

	// The founder is wiped while the others are away.
	check(t, c.store("after-growing"))
	for _, m := range c.masters() {
		m.powerOff(t)
	}
	c.boot(t, "m1")
	waits("m1", "m2 does not answer, m3 does not answer")
	powerOn(t, each(c.nodes, "m2", "m3"))
	joined()
}
