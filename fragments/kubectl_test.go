package fragments_test

import (
	"testing"

	tc "github.com/firelay-project/firelay/internal/testcluster"
	"github.com/firelay-project/firelay/internal/testnode"
)

func TestKubectlIsTheMastersOwn(t *testing.T) {
	n := testnode.New(t)
	n.Install("firelay-kubectl")
	n.Fake("/opt/bin/kubectl", `printf '[%s]' "$@"`)
	tc.Contains(t, n.Must("/opt/bin/firelay-kubectl get 'a b'"), "[--kubeconfig=/etc/kubernetes/bootstrap.kubeconfig]", "[get][a b]")
}
