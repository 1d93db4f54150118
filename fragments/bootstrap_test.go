package fragments_test

import (
	"strings"
	"testing"

	tc "github.com/firelay-project/firelay/internal/testcluster"
	"github.com/firelay-project/firelay/internal/testnode"
)

// kubectl is a fake here. The lab has the real one.
func TestManifestsAreAppliedOnlyIfTheClusterLacksThem(t *testing.T) {
	n := testnode.New(t)
	n.Install("firelay-bootstrap")
	n.Env = []string{"NODE_NAME=m1", "PRUNE_ARGS=--prune-allowlist=core/v1/Secret"}
	n.Mkdir("/var/lib/firelay")
	n.Fake("sleep", "kill $PPID") // A retry would never end.
	n.Fake("/opt/bin/firelay-kubectl", `case "$*" in
		*"get configmap"*) cat /test/digest 2>/dev/null || true ;;
		*"create configmap"*) grep -o 'digest=[^ ]*' <<<"$*" | cut -d= -f2 ;;
		*"-f -") cat >/test/digest ;;
		*"/user") cat "${@: -1}"/* >/test/cluster && ! grep -q invalid /test/cluster ;;
		esac`)
	run := func(manifest, wantInCluster string) {
		t.Helper()
		n.Write("/etc/addons/user/a.yaml", manifest)
		output, err := n.Run("/opt/bin/firelay-bootstrap /etc/addons")
		if got := n.Read("/test/cluster"); got != wantInCluster || (err != nil) != strings.Contains(manifest, "invalid") {
			t.Errorf("with %q, the cluster has %q: %v\n%s", manifest, got, err, output)
		}
	}
	run("first", "first")
	tc.Contains(t, n.Calls(), "label node m1", "--prune --selector app.kubernetes.io/managed-by=firelay --prune-allowlist=core/v1/Secret")
	n.Write("/test/cluster", "edited")
	run("first", "edited")
	n.Write("/test/digest", "of another master's newer manifests")
	run("first", "edited")
	run("second", "second")
	run("half invalid", "half invalid")
	run("second", "second")
}
