package fragments_test

import (
	"strings"
	"testing"

	"github.com/firelay-project/firelay/internal/testnode"
)

func TestOnlyKubeSystemHasOurPods(t *testing.T) {
	n := testnode.New(t)
	n.Install("firelay-pods")
	count := func(pattern string) int { return strings.Count(n.Must("/opt/bin/firelay-pods '"+pattern+"'"), "\n") }
	n.Pod("default", "hosted/etcd")
	n.Pod("kube-system-2", "hosted/etcd")
	n.Pod(`x","io.kubernetes.cri.sandbox-namespace":"kube-system`, "hosted/etcd")
	n.Pod("kube-system", "hosted/calico-etcd")
	if got := count("hosted/etcd"); got != 0 {
		t.Errorf("%d strangers pass for etcd", got)
	}
	static := n.Pod("kube-system", "static/etcd")
	n.Pod("kube-system", "hosted/etcd")
	// This container is still being made, and has no process. It is listed last.
	n.Write("/run/containerd/io.containerd.runtime.v2.task/k8s.io/z/config.json", `{"io.kubernetes.cri.sandbox-namespace":"kube-system"}`)
	if got := count("(static|hosted)/etcd"); got != 2 {
		t.Errorf("found %d of 2", got)
	}
	if static.Kill(); count("static/etcd") != 0 {
		t.Error("a container that has ended counts")
	}
	n.Must("mv /run/containerd /run/elsewhere")
	if n.Write("/etc/containerd/config.toml", n.Relocate("state = '/run/elsewhere'\nversion = 2\n")); count("hosted/etcd") != 1 {
		t.Error("containerd's state folder is not followed")
	}
}
