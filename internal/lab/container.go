//go:build e2e

package lab

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

// container is a node under systemd-nspawn, on the host's kernel. Its disk is a folder.
type container struct {
	node *node

	ns      namespace
	cgroups []string
	nspawn  *daemon
	init    string // The host's ID of its process 1; empty while it is off.
}

// freshRoot returns a blank disk with the OS on it.
func freshRoot(t *testing.T, flavour string) string {
	t.Helper()
	root := filepath.Join(workDir, fmt.Sprintf("root-%d", serial.Add(1)))
	check(t, runAll([]string{"cp", "-a", template(flavour), root}))
	return root
}

// withUsr runs a command with a root's /usr mounted read-only, as on Flatcar. The mount ends with it.
func withUsr(root string, argv ...string) []string {
	const script = `mount --bind -o ro "$1/usr" "$2/usr" && shift 2 && exec "$@"`
	return append([]string{"unshare", "--mount", "--propagation", "private", "sh", "-c", script, "-", baseRoot, root}, argv...)
}

// ignite runs the real Ignition engine on a root.
func ignite(ns namespace, root, config string) (string, error) {
	state := root + ".ignition"
	err := os.MkdirAll(state, 0o700)
	for _, stage := range []string{"fetch", "files"} {
		if err == nil {
			_, err = run(2*time.Minute, "", ns.command(withUsr(root, "env", "IGNITION_CONFIG_FILE="+config, tool("ignition"),
				"-platform", "file", "-stage", stage, "-root", root, "-log-to-stdout",
				"-config-cache", state+"/config.json", "-state-file", state+"/state", "-neednet", state+"/neednet")...)...)
		}
	}
	return root, err
}

func (c *container) isOn() bool { return c.init != "" }

func (c *container) powerOn(t *testing.T) {
	t.Helper()
	n := c.node
	c.ns = newNamespace(t)
	n.cluster.site.plug(t, c.ns, mac(n.name))
	c.cgroups = must(makeCgroups(string(c.ns)))(t)
	join := `for dir in ` + strings.Join(c.cgroups, " ") + `; do echo $$ >$dir/cgroup.procs; done; exec "$@"`
	// The node lasts as long as its cluster, not the subtest that starts it.
	c.nspawn = startDaemon(n.cluster.t, append([]string{"sh", "-ec", join, "-"}, withUsr(n.root,
		"env", "SYSTEMD_NSPAWN_API_VFS_WRITABLE=network", "SYSTEMD_NSPAWN_LOCK=0",
		"systemd-nspawn", "-q", "-D", n.root, "-M", string(c.ns), "--hostname="+n.name, "--register=no", "--keep-unit",
		"--network-namespace-path="+c.ns.path(), "--capability=CAP_NET_ADMIN", "--system-call-filter=add_key keyctl bpf",
		"--resolv-conf=off", "--timezone=off", "--link-journal=no", "--console=read-only", "/usr/lib/lab/init")...)...)
	for deadline := time.Now().Add(time.Minute); c.init == ""; time.Sleep(50 * time.Millisecond) {
		children, _ := run(time.Minute, "", "pgrep", "-x", "-P", fmt.Sprint(c.nspawn.Process.Pid), "systemd") // None yet is an error.
		if c.init = strings.TrimSpace(children); time.Now().After(deadline) {
			t.Fatalf("%s did not start:\n%s", n.name, c.nspawn.log())
		}
	}
}

func (c *container) powerOff(t *testing.T) {
	t.Helper()
	if c.nspawn == nil {
		return
	}
	_, _ = run(time.Minute, "", "kill", "-KILL", c.init) // All at once; it is gone already after a reboot.
	check(t, removeCgroups(c.cgroups))
	c.nspawn.kill()
	_, _ = run(time.Minute, "", c.ns.command("ip", "link", "delete", "eth0")...) // Now, not when the kernel gets to it.
	check(t, c.ns.remove())
	c.nspawn, c.init = nil, ""
}

// reboot shuts down in good order. nspawn then ends, so the node is started again.
func (c *container) reboot(t *testing.T) {
	t.Helper()
	_, _ = c.node.run("systemctl reboot") // The command may not outlive its node.
	select {
	case <-c.nspawn.ended:
	case <-time.After(patience):
		t.Fatalf("%s did not shut down", c.node.name)
	}
	c.comeBack(t)
}

// comeBack starts a node again that has shut down.
func (c *container) comeBack(t *testing.T) {
	t.Helper()
	if c.nspawn == nil || !c.nspawn.hasEnded() {
		return
	}
	c.init = ""
	c.powerOff(t)
	c.powerOn(t)
}

func (c *container) asRoot(argv ...string) []string {
	return append([]string{"nsenter", "-t", c.init, "-m", "-u", "-i", "-n", "-p"}, argv...)
}

func (c *container) console() string { return c.nspawn.log() }
