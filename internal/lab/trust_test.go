//go:build e2e

package lab

import (
	"strings"
	"testing"
	"time"
)

// Updates add and remove CAs, and Debian's own tool keeps the store.
func TestTrustedCAsComeAndGo(t *testing.T) {
	queue(t, smallLane)
	c := newCluster(t, "controlPlane: {schedulable: true}\ndns: {coreDNS: false}"+nodeList(false, "m1"))
	defer c.explainOnFailure(t)
	c.allowSSH(t)
	must(run(time.Minute, c.dir, "sh", "-ec", `for ca in a b; do openssl req -x509 -newkey rsa:2048 -nodes -keyout $ca.key -out $ca.crt -subj /CN=$ca; done`))(t)
	c.up(t, "m1")
	m1 := c.node("m1")
	check(t, runAll([]string{"cp", c.path("a.crt"), c.path("b.crt"), m1.root + "/root"}))
	must(m1.run("mount -t tmpfs tmpfs /usr/local/share"))(t) // On Debian, it is writable.

	for _, step := range []struct{ keys, trusted string }{
		{"trustedCAs: [a.crt, b.crt]", "a b"},
		{"trustedCAs: [b.crt]", "b"},
		{"trustedCAs: null", ""},
		{"trustedCAs: [a.crt]", "a"},
		{"disable: [trusted-cas]", ""},
	} {
		const cachers = "pgrep -ox containerd; pgrep -ox kube-apiserver"
		before := strings.Fields(must(m1.run(cachers))(t))
		c.edit(t, step.keys)
		c.render(t)
		must(c.firelay("update", "--yes"))(t)
		const verify = `for ca in a b; do if openssl verify -CAfile /etc/ssl/certs/ca-certificates.crt /root/$ca.crt >&2; then echo $ca; fi; done | xargs`
		if got := strings.TrimSpace(must(m1.run(verify))(t)); got != step.trusted {
			t.Errorf("after %s, it trusts %q", step.keys, got)
		}
		if after := strings.Fields(must(m1.run(cachers))(t)); after[0] == before[0] || after[1] == before[1] {
			t.Errorf("after %s, containerd and the API server are %s, and were %s", step.keys, after, before)
		}
	}
}
