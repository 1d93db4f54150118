package fragments_test

import (
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	tc "github.com/firelay-project/firelay/internal/testcluster"
	"github.com/firelay-project/firelay/internal/testnode"
)

// installer is a machine booted from the network. Each folder in /test/disk stands for the partition with that label.
type installer struct {
	*testnode.Node
	config  string
	reports atomic.Int32
}

func newInstaller(t *testing.T) *installer {
	n := &installer{Node: testnode.New(t)}
	n.config = n.Relocate(`{"path":"/etc/firelay/node.env"}`)
	routes := http.NewServeMux()
	routes.HandleFunc("GET /config", func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, n.config) })
	routes.HandleFunc("GET /empty", func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "{}") })
	routes.HandleFunc("POST /installed", func(http.ResponseWriter, *http.Request) { n.reports.Add(1) })
	server := httptest.NewServer(routes)
	t.Cleanup(server.Close)
	n.Env = []string{
		"SERVER=" + server.URL, "CONFIG_URL=" + server.URL + "/config", "REPORT_URL=" + server.URL + "/installed",
		"INSTALL_DISK=disk", "OS_CHANNEL=stable", "OS_VERSION=1.2.3", "OS_BOARD=amd64-usr", "OS_BASE_URL=base",
	}
	n.Install("firelay-install")
	n.Write("/proc/cmdline", "quiet\n")
	n.Write("/test/disk/ROOT/etc/os-release", "another system\n")
	n.Fake("lsblk", `echo disk; for partition in /test/disk/*; do echo "$partition ${partition##*/}"; done`)
	n.Fake("mount", `[[ $2 == ro ]] && cp -r "$3/." "$4"`)
	n.Fake("umount", `find "$1" -mindepth 1 -delete`)
	n.Fake("flatcar-install", `cp "${*: -1}" /test/installed`)
	n.Fake("systemctl", "")
	return n
}

// outcome runs a line, and lists what came of it.
func (n *installer) outcome(line string) string {
	_, err := n.Run(line)
	var words []string
	for _, event := range []struct {
		word     string
		happened bool
	}{
		{"installed", n.Has("/test/installed")}, {"reported", n.reports.Load() > 0},
		{"rebooted", strings.Contains(n.Calls(), "systemctl reboot")}, {"failed", err != nil}, {"littered", n.Must("ls -A $TMPDIR") != ""},
	} {
		if event.happened {
			words = append(words, event.word)
		}
	}
	return strings.Join(words, " ")
}

func TestInstallWritesTheNodesConfig(t *testing.T) {
	n := newInstaller(t)
	n.Must("/opt/bin/firelay-install flatcar")
	tc.Contains(t, n.Calls(), "flatcar-install -d disk -C stable -V 1.2.3 -B amd64-usr -b base -i ")
	if got := n.Read("/test/installed"); got != n.config {
		t.Errorf("it installed %q", got)
	}
}

func TestInstallKeepsADiskThatHoldsANode(t *testing.T) {
	for _, path := range []string{
		"OEM/config.ign", "ROOT/etc/firelay/node.env", // Flatcar, before its first boot and after.
		"boot/ignition/config.ign", "root/ostree/deploy/fedora-coreos/deploy/1.0/etc/firelay/node.env",
	} {
		for _, verb := range []string{"flatcar", "guard"} {
			n := newInstaller(t)
			if n.Write("/test/disk/"+path, n.config); strings.HasSuffix(path, ".env") {
				n.Write("/test/disk/"+path, "NODE_ROLE=master\n")
			}
			if got := n.outcome("/opt/bin/firelay-install " + verb); got != "reported rebooted failed" {
				t.Errorf("%s with %s: %s", verb, path, got)
			}
		}
	}
}

func TestInstallOutcomes(t *testing.T) {
	const holdsNode = "mkdir /test/disk/ROOT/etc/firelay && echo NODE_ROLE=worker >/test/disk/ROOT/etc/firelay/node.env; "
	for _, test := range []struct{ name, before, broken, verb, want string }{
		{"another system's disk", "", "", "flatcar", "installed reported rebooted"},
		{"armed again", holdsNode + "echo a firelay.reinstall=1 b >/proc/cmdline;", "", "flatcar", "installed reported rebooted"},
		{"matchbox takes no report", "REPORT_URL=$SERVER/none", "", "flatcar", "installed rebooted"},
		{"matchbox would boot the installer for ever", holdsNode + "REPORT_URL=$SERVER/none", "", "flatcar", "failed"},
		{"an empty config", "CONFIG_URL=$SERVER/empty", "", "flatcar", "failed"},
		{"no config", "CONFIG_URL=$SERVER/none", "", "flatcar", "failed"},
		{"no such disk", "", "lsblk", "flatcar", "failed"},
		{"the install fails", "", "flatcar-install", "flatcar", "failed"},
		{"before Fedora's installer", "", "", "guard", ""},
		{"after Fedora's installer", "", "", "report", "reported"},
		{"after it, with matchbox", "REPORT_URL=$SERVER/none", "", "report", ""},
	} {
		n := newInstaller(t)
		if test.broken != "" {
			n.Fake(test.broken, "exit 1")
		}
		if got := n.outcome(test.before + " /opt/bin/firelay-install " + test.verb); got != test.want {
			t.Errorf("%s: got %q, want %q", test.name, got, test.want)
		}
	}
}
