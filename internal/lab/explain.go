//go:build e2e

package lab

import (
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
)

// causes holds, by scenario, what stopped it.
var causes sync.Map

func scenarioOf(t *testing.T) string {
	name, _, _ := strings.Cut(t.Name(), "/")
	return name
}

func fail(t *testing.T, cause string) {
	t.Helper()
	causes.Store(scenarioOf(t), cause)
	t.Fatal(cause)
}

// explainOnFailure is deferred, so that it runs while the nodes are still up.
func (c *cluster) explainOnFailure(t *testing.T) {
	t.Helper()
	if t.Failed() {
		c.explain(t)
	}
}

// explain ends with a few lines that sum up, since a log's end is often all that is kept.
func (c *cluster) explain(t *testing.T) {
	t.Helper()
	for _, n := range c.nodes {
		n.explain(t)
	}
	c.mirror.set(func() { t.Logf("the mirror refused: %q", slices.Compact(c.mirror.refusals)) })
	for _, kinds := range []string{"nodes", "daemonsets,deployments", "pods"} {
		objects, _ := c.kubectl("get", kinds, "-A", "--no-headers", "--request-timeout=20s") // The API may be what failed.
		t.Logf("%s: %s", kinds, oneLine(objects))
	}
	if cause, known := causes.Load(scenarioOf(t)); known {
		line := oneLine(cause.(string))
		if len(line) > 900 {
			line = line[:200] + " … " + line[len(line)-700:]
		}
		t.Logf("stopped by: %s", line)
	}
}

func oneLine(text string) string {
	return strings.Join(strings.Fields(strings.ReplaceAll(strings.TrimSpace(text), "\n", "; ")), " ")
}

// explain logs what would show why a node does not work.
func (n *node) explain(t *testing.T) {
	t.Helper()
	const script = `systemctl list-units --no-legend --state=failed,activating
for unit in firelay-fetch etcd etcd-prepare calico-etcd-prepare kubelet bootstrap calico-node firelay-keeper firelay-approver cloud-final; do
  journalctl -q --no-pager -o cat -n 12 -u $unit | cut -c-260 | sed "s/^/$unit: /"
done
for dir in /var/log/pods/*/*/; do
  tail -qn 6 "$dir$(ls -t "$dir" | head -n 1)" | cut -d' ' -f4- | cut -c-600 | sed "s/^/$(basename "$dir"): /"
done`
	output, err := n.run(script)
	if !n.isOn() {
		output = "(off)"
	} else if output == "" {
		console := n.console()
		output = fmt.Sprintf("%.300v\nits console ends with:\n%s", err, console[max(0, len(console)-6000):])
	}
	t.Logf("---- %s\n%s", n.name, output)
}
