//go:build e2e

package lab

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"
)

// node is a machine of the lab. Its name decides its address.
type node struct {
	name, root string
	cluster    *cluster

	ns      namespace
	cgroups []string
	nspawn  *daemon
	init    string // The host's ID of its process 1; empty while it is off.
}

var lastOctets = map[string]int{
	"m1": 11, "m2": 12, "m3": 13, "w1": 21, "w2": 22, "w3": 23, "debian": 24, "p1": 25, "p2": 26, "packed": 27, "e1": 31, "e2": 32, "e3": 33,
}

func octet(name string) int {
	short, _, _ := strings.Cut(name, ".")
	return lastOctets[short]
}

func address(name string) string { return fmt.Sprintf("10.77.0.%d", octet(name)) }
func mac(name string) string     { return fmt.Sprintf("52:54:00:77:00:%d", octet(name)) }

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

func (n *node) powerOn(t *testing.T) {
	t.Helper()
	n.ns = newNamespace(t)
	n.cluster.site.plug(t, n.ns, mac(n.name))
	n.cgroups = must(makeCgroups(string(n.ns)))(t)
	join := `for dir in ` + strings.Join(n.cgroups, " ") + `; do echo $$ >$dir/cgroup.procs; done; exec "$@"`
	// The node lasts as long as its cluster, not the subtest that starts it.
	n.nspawn = startDaemon(n.cluster.t, append([]string{"sh", "-ec", join, "-"}, withUsr(n.root,
		"env", "SYSTEMD_NSPAWN_API_VFS_WRITABLE=network", "SYSTEMD_NSPAWN_LOCK=0",
		"systemd-nspawn", "-q", "-D", n.root, "-M", string(n.ns), "--hostname="+n.name, "--register=no", "--keep-unit",
		"--network-namespace-path="+n.ns.path(), "--capability=CAP_NET_ADMIN", "--system-call-filter=add_key keyctl bpf",
		"--resolv-conf=off", "--timezone=off", "--link-journal=no", "--console=read-only", "/usr/lib/lab/init")...)...)
	for deadline := time.Now().Add(time.Minute); n.init == ""; time.Sleep(50 * time.Millisecond) {
		children, _ := run(time.Minute, "", "pgrep", "-x", "-P", fmt.Sprint(n.nspawn.Process.Pid), "systemd") // None yet is an error.
		if n.init = strings.TrimSpace(children); time.Now().After(deadline) {
			t.Fatalf("%s did not start:\n%s", n.name, n.nspawn.log())
		}
	}
}

// powerOff cuts the power.
func (n *node) powerOff(t *testing.T) {
	t.Helper()
	if n.nspawn == nil {
		return
	}
	_, _ = run(time.Minute, "", "kill", "-KILL", n.init) // All at once; it is gone already after a reboot.
	check(t, removeCgroups(n.cgroups))
	n.nspawn.kill()
	_, _ = run(time.Minute, "", n.ns.command("ip", "link", "delete", "eth0")...) // Now, not when the kernel gets to it.
	check(t, n.ns.remove())
	n.nspawn, n.init = nil, ""
}

// reboot shuts down in good order. nspawn then ends, so the node is started again.
func (n *node) reboot(t *testing.T) {
	t.Helper()
	_, _ = n.run("systemctl reboot") // The command may not outlive its node.
	select {
	case <-n.nspawn.ended:
	case <-time.After(patience):
		t.Fatalf("%s did not shut down", n.name)
	}
	n.init = ""
	n.powerOff(t)
	n.powerOn(t)
}

// run runs a shell command on the node.
func (n *node) run(script string) (string, error) {
	if n.init == "" {
		return "", fmt.Errorf("%s is off", n.name)
	}
	return run(2*time.Minute, "", "nsenter", "-t", n.init, "-m", "-u", "-i", "-n", "-p", "env", "-i", "PATH=/opt/bin:/usr/sbin:/usr/bin", "bash", "-c", script)
}

func (n *node) read(t *testing.T, path string) string {
	t.Helper()
	return string(must(os.ReadFile(n.root + path))(t))
}

// settled reports whether every unit has started, and none has failed.
func (n *node) settled() error {
	units, err := n.run("systemctl list-units --no-legend --state=failed,activating --type=service,timer")
	if err == nil && units != "" {
		return fmt.Errorf("%s has units that are failed or starting:\n%s", n.name, units)
	}
	return err
}

func each(nodes []*node, names ...string) []*node {
	return slices.DeleteFunc(slices.Clone(nodes), func(n *node) bool { return len(names) > 0 && !slices.Contains(names, n.name) })
}
