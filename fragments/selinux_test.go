package fragments_test

import (
	"strings"
	"testing"

	tc "github.com/firelay-project/firelay/internal/testcluster"
	"github.com/firelay-project/firelay/internal/testnode"
)

const label = "sh /opt/bin/firelay-selinux"

// newEnforcingNode has stand-ins for SELinux's tools, which only note their calls.
func newEnforcingNode(t *testing.T) *testnode.Node {
	n := testnode.New(t)
	n.Install("firelay-selinux")
	n.Mkdir("/run", "/etc/kubernetes")
	n.Write("/sys/fs/selinux/enforce", "1")
	n.Fake("chcon", `[[ -e ${*: -1} ]]`)
	n.Fake("setsebool", "")
	return n
}

func TestSELinuxLabelsProgramsAndWhatPodsMount(t *testing.T) {
	n := newEnforcingNode(t)
	n.Must(label)
	tc.Contains(t, n.Calls(), "chcon -R -t bin_t /opt/bin\n")
	for _, path := range []string{"/etc/kubernetes", "/opt/cni/bin", "/etc/cni/net.d", "/run/flannel", "/run/xtables.lock"} {
		tc.Contains(t, n.Calls(), "chcon -R -t container_file_t "+path+"\n")
	}
}

func TestSELinuxLetsOnlyMastersPodsReadTheSystemsCAs(t *testing.T) {
	n := newEnforcingNode(t)
	if n.Must(label); strings.Contains(n.Calls(), "setsebool") {
		t.Errorf("on a worker:\n%s", n.Calls())
	}
	n.Mkdir("/var/log/kubernetes")
	n.Must(label)
	tc.Contains(t, n.Calls(), "setsebool container_read_certs true\n")
}

func TestSELinuxFailsOnlyIfLabellingKeepsFailing(t *testing.T) {
	n := newEnforcingNode(t)
	n.Fake("chcon", "[[ -e /test/vanished ]] || ! touch /test/vanished")
	n.Must(label)
	n.Fake("chcon", "exit 1")
	if _, err := n.Run(label); err == nil {
		t.Error("the failure is hidden")
	}
	n.Remove("/sys/fs/selinux") // As with selinux=0.
	n.Must(label)
}
