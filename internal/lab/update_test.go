//go:build e2e

package lab

import (
	"fmt"
	"os"
	"os/user"
	"slices"
	"strings"
	"testing"
)

// What update must not do, on the smallest cluster.
func TestUpdateGuards(t *testing.T) {
	queue(t, smallLane)
	s := newScenario(t, func() *cluster {
		return newCluster(t, lean+"\ncontrolPlane: {schedulable: true}\nmanifests: [addon.yaml]"+nodeList(false, "m1"))
	}, func(c *cluster) {
		c.write(t, "addon.yaml", addon("old"))
		c.allowSSH(t)
		c.up(t, "m1")
	})
	s.step("manifests are put back", manifestsArePutBack)
	s.step("one operator at a time", oneOperatorAtATime)
	s.step("no agent and no stranger", noAgentAndNoStranger)
}

func addon(value string) string {
	return "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: addon}\ndata: {value: " + value + "}\n"
}

// startUpdate runs firelay update beside the test.
func (c *cluster) startUpdate(t *testing.T, args ...string) *daemon {
	t.Helper()
	return c.startFirelay(t, append([]string{"update", "--yes"}, args...)...)
}

// gate holds the next start of a unit until open is called. reached waits for that start.
func (n *node) gate(t *testing.T, unit string) (reached func(*daemon), open func()) {
	t.Helper()
	dropIns := "/run/systemd/system/" + unit + ".d"
	must(n.run(`mkdir -p ` + dropIns + ` && cat >` + dropIns + `/gate.conf <<END && systemctl daemon-reload
[Service]
TimeoutStartSec=infinity
ExecStartPre=/bin/sh -c 'touch /run/at-gate; while [ -e ` + dropIns + ` ]; do sleep 0.2; done'
END`))(t)
	reached = func(update *daemon) {
		t.Helper()
		eventually(t, "the restart of "+unit, func() error {
			if strings.Contains(update.log(), "firelay:") {
				fail(t, update.log())
			}
			return gives(n.run("rm /run/at-gate"))()
		})
	}
	return reached, func() { must(n.run("rm -r " + dropIns + " && systemctl daemon-reload"))(t) }
}

// The API server takes the first object and refuses the second.
func manifestsArePutBack(t *testing.T, c *cluster) {
	value := func(want string) func() error {
		return func() error {
			return gives(c.kubectl("get", "configmap", "addon", "-o", "jsonpath={.data.value}"))(want)
		}
	}
	c.write(t, "addon.yaml", addon("new")+"---\napiVersion: v1\nkind: ConfigMap\nmetadata: {name: b}\ndata: {not a key: c}\n")
	c.render(t)
	update := c.startUpdate(t, "--timeout=20m")
	eventually(t, "the new manifest in the cluster", value("new"))
	must(c.node("m1").run("systemctl kill bootstrap.service"))(t) // It would retry until the timeout.
	<-update.ended
	check(t, holds(update.log(), "bootstrap.service did not start", "its files were put back, and it is healthy again"))
	check(t, value("old")())
	c.write(t, "addon.yaml", addon("old"))
	c.render(t)
	check(t, gives(c.firelay("update", "--dry-run"))("Up to date: m1."))
}

func oneOperatorAtATime(t *testing.T, c *cluster) {
	reached, open := c.node("m1").gate(t, "kubelet.service")
	c.edit(t, "kubernetes: {kubelet: {config: {maxPods: 50}}}")
	c.render(t)
	first := c.startUpdate(t)
	reached(first)
	holder := fmt.Sprintf("locked by root@%s (process %d,", must(os.Hostname())(t), first.Process.Pid)
	check(t, refused(c.firelay("update", "--yes"))(holder, "--break-lock"))
	check(t, refused(c.firelay("update", "--yes", "--force"))(holder))

	second := c.startUpdate(t, "--break-lock")
	eventually(t, "the first operator's stop", func() error { return holds(first.log(), "has lost the lock") })
	open()
	<-second.ended
	check(t, holds(second.log(), "finish an update that was cut short", "m1: done")) // The node had undone the first's.
	check(t, holds(c.node("m1").read(t, "/etc/kubernetes/kubelet/config.yaml"), "maxPods: 50"))
	check(t, gives(c.firelay("update", "--yes"))("Up to date: m1."))
}

func noAgentAndNoStranger(t *testing.T, c *cluster) {
	m1 := c.node("m1")
	eventually(t, "creating the stranger", func() error {
		return gives(c.kubectl("run", "stranger", "--image="+workloadImage, "--env=FIRELAY_POD=static/kube-scheduler",
			"--overrides", `{"spec": {"hostNetwork": true}}`, "--command", "--", "busybox", "sh", "-c", "trap exit TERM; busybox sleep 9999 & wait"))()
	})
	eventually(t, "the stranger", func() error { return c.podsReady("default", "run=stranger", 1) })
	stranger, scheduler := must(m1.run("pgrep -f 'sleep [9]999'"))(t), must(m1.run("pgrep -x kube-scheduler"))(t)

	// The login prints text with no newline, and the operator's own config forwards the agent.
	must(m1.run(`echo 'printf Welcome; echo "agent=$SSH_AUTH_SOCK from $SSH_CLIENT" >>/tmp/logins' >/etc/ssh/sshrc; echo >>/etc/kubernetes/scheduler.yaml`))(t)
	check(t, os.MkdirAll(c.path("ssh"), 0o700))
	c.write(t, "ssh/config", "ForwardAgent yes\n")
	asOperator := []string{"unshare", "--mount", "--propagation", "private", "sh", "-ec", `mkdir -p "$1/.ssh" && mount --bind ssh "$1/.ssh" && shift && exec "$@"`, "-", must(user.Current())(t).HomeDir}
	plan := must(run(patience, c.dir, c.command(slices.Concat(asOperator, []string{c.program, "update", "--yes"})...)...))(t)
	if check(t, holds(plan, "restart pod/kube-scheduler")); strings.Contains(plan, "reinstall") {
		t.Errorf("the login's text was read as the node's:\n%s", plan)
	}
	logins := must(m1.run("sort -u /tmp/logins; rm /etc/ssh/sshrc"))(t)
	if strings.Count(logins, "\n") != 2 || strings.Count(logins, "agent= from") != 2 {
		t.Errorf("want one login before the change and one after, without the operator's agent:\n%s", logins)
	}
	check(t, gives(m1.run("pgrep -f 'sleep [9]999'"))(stranger))
	if must(m1.run("pgrep -x kube-scheduler"))(t) == scheduler {
		t.Error("the real scheduler did not restart")
	}
}
