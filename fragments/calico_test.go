package fragments_test

import (
	"strings"
	"syscall"
	"testing"

	tc "github.com/firelay-project/firelay/internal/testcluster"
	"github.com/firelay-project/firelay/internal/testnode"
)

// calicoNode has a ctr that knows the image "cni" only. Its calico-node runs the given lines.
func calicoNode(t *testing.T, agent string) *testnode.Node {
	t.Helper()
	n := testnode.New(t)
	n.Install("firelay-calico")
	n.Env = []string{"CNI_IMAGE=cni", "NODE_IMAGE=node", "KUBECONFIG=" + n.Path("/var/lib/kubelet/kubeconfig"), "KUBELET_CERT=" + n.Path("/var/lib/kubelet/pki/client.pem")}
	n.Fake("ctr", `case $* in
  *"images check"*==cni) echo cni ;;
  *"images pull"*) [[ ! -e /test/offline ]] ;;
  *" run "*calico-cni) echo installed ;;
  *" run "*calico-node) echo $$ >/test/agent; `+agent+` ;;
  *"tasks delete --force calico-node") kill -KILL "$(cat /test/agent)" ;;
  *delete*) exit 1 ;;
esac`)
	return n
}

func TestCalicoPrepareWaitsForTheKubeletsIdentity(t *testing.T) {
	n := calicoNode(t, "true")
	n.Write("/var/lib/kubelet/kubeconfig", "config")
	n.Fake("sleep", "mkdir -p /var/lib/kubelet/pki; echo cert >/var/lib/kubelet/pki/client.pem")
	n.Must("/opt/bin/firelay-calico prepare")
	calls := n.Calls()
	tc.Contains(t, calls, "images pull --hosts-dir /etc/containerd/certs.d node\n", "containers delete calico-node\n",
		"src=/opt/cni/bin,dst=/host/opt/cni/bin,", "src=/run/calico/cni,dst=/host/etc/cni/net.d,", "calico-cni\nsleep 1\n")
	if strings.Contains(calls, "certs.d cni") {
		t.Error("an image that is there was pulled")
	}
}

func TestCalicoPrepareFailsWithoutItsImage(t *testing.T) {
	n := calicoNode(t, "true")
	n.Write("/test/offline", "")
	if output, err := n.Run("/opt/bin/firelay-calico prepare"); err == nil || strings.Contains(output, "installed") {
		t.Errorf("it went on: %v\n%s", err, output)
	}
}

func TestCalicoRunsAsItsNode(t *testing.T) {
	n := calicoNode(t, "exit 7")
	n.Fake("uname", "echo Pool-7")
	n.Mkdir("/var/lib/kubelet/pki")
	if output := n.Must("/opt/bin/firelay-calico run; echo status $?"); output != "status 7\n" {
		t.Errorf("the agent's failure is lost: %s", output)
	}
	tc.Contains(t, n.Calls(), "--env NODENAME=pool-7 --env CALICO_K8S_NODE_REF=pool-7",
		"src=/var/lib/calico,dst=/var/lib/calico,options=rbind:rw", "src=/var/lib/kubelet/pki,dst=/var/lib/kubelet/pki,options=rbind:ro")
	if strings.Contains(n.Calls(), "/etc/calico/pki") {
		t.Error("a folder that is not there is mounted")
	}
	n.Must("NODENAME=w1 /opt/bin/firelay-calico run || true")
	tc.Contains(t, n.Calls(), "--env NODENAME=w1 ")
}

func TestCalicoStopsCleanly(t *testing.T) {
	const idle = "echo waiting; while :; do /test/tools/sleep 0.05; done"
	for name, c := range map[string]struct{ command, agent, pause, want string }{
		"before the kubelet has joined": {command: "prepare", pause: idle},
		"while the API is away":         {command: "run", agent: "trap '' TERM; " + idle},
		// The script's pauses last until the agent has ended, so no grace period runs out here.
		"when it runs": {
			command: "run", agent: "trap 'echo stopped; touch /test/stopped; exit 143' TERM; " + idle, want: "stopped",
			pause: "until [[ -e /test/stopped ]]; do /test/tools/sleep 0.05; done",
		},
	} {
		t.Run(name, func(t *testing.T) {
			n := calicoNode(t, c.agent)
			n.Fake("sleep", c.pause)
			p := n.Start("exec /opt/bin/firelay-calico " + c.command)
			p.Await("waiting")
			p.Signal(syscall.SIGTERM)
			output, err := p.Wait()
			tc.Check(t, err)
			tc.Contains(t, output, c.want)
			if c.command == "run" {
				tc.Contains(t, n.Calls(), "tasks delete --force calico-node")
			}
		})
	}
}

func TestCalicoCleansBothContainers(t *testing.T) {
	n := calicoNode(t, "true")
	n.Must("/opt/bin/firelay-calico clean")
	tc.Contains(t, n.Calls(), "containers delete calico-node\n", "containers delete calico-cni\n")
}
