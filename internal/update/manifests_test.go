package update

import (
	"context"
	"fmt"
	"slices"
	"testing"

	"github.com/firelay-project/firelay/internal/change"
	"github.com/firelay-project/firelay/internal/rollout"
	tc "github.com/firelay-project/firelay/internal/testcluster"
)

const withManifest = tc.Head + "manifests: [a.yaml]" + tc.Nodes

func manifest(name string) string {
	return "{apiVersion: v1, kind: ConfigMap, metadata: {name: " + name + "}}"
}

// twoMasterSite has masters that see one cluster, and have both booted.
func twoMasterSite(t *testing.T) *site {
	t.Helper()
	s := newSite(t, withManifest+"  - {name: m2, role: master, ip: 192.0.2.12}\n", "a.yaml", manifest("first"))
	m1, m2 := s.nodes["m1"], s.nodes["m2"]
	for _, path := range []string{"/test/digest", "/test/cluster"} {
		m1.Write(path, "")
		m2.Link(path, m1.Path(path))
	}
	m1.Must("/test/units/bootstrap.service")
	m2.Must("/test/units/bootstrap.service")
	return s
}

func TestAFailedUpdatePutsTheManifestsBack(t *testing.T) {
	s := newSite(t, withManifest, "a.yaml", manifest("first"))
	m1 := s.nodes["m1"]
	m1.Must("/test/units/bootstrap.service")
	s.Write("a.yaml", manifest("invalid"))
	tc.Contains(t, fmt.Sprint(s.update()), "bootstrap.service did not start", "healthy again")
	tc.Contains(t, m1.Read("/test/cluster"), "first")

	// Another master has applied newer ones, and this one is to go back to what it had.
	m1.Write("/test/digest", "another")
	m1.Write("/test/cluster", "newer")
	m1.Must("echo newer | tee /etc/kubernetes/addons/user/*")
	s.Write("a.yaml", manifest("first"))
	tc.Check(t, s.update())
	tc.Contains(t, m1.Read("/test/cluster"), "first")
}

func TestAMasterThatLeftTheManifestsToAnotherAppliesNoneAtItsNextBoot(t *testing.T) {
	s := twoMasterSite(t)
	m1 := s.nodes["m1"]
	s.Write("a.yaml", manifest("invalid"))
	tc.Contains(t, fmt.Sprint(s.update()), "m2 did not recover", "healthy again")
	m1.Must("/test/units/bootstrap.service")
	tc.Contains(t, m1.Read("/test/cluster"), "first")

	s.Write("a.yaml", manifest("second"))
	tc.Check(t, s.update())
	s.Write("a.yaml", manifest("third"))
	tc.Check(t, s.update("m2"))
	m1.Must("/test/units/bootstrap.service")
	tc.Contains(t, m1.Read("/test/cluster"), "third")
}

func TestAMasterThatDiesAmongItsManifestsAppliesNone(t *testing.T) {
	s := twoMasterSite(t)
	m1 := s.nodes["m1"]
	m1.Fake("mv", `/test/tools/mv "$@" && if [[ ${*: -1} == *a.yaml ]]; then kill -KILL 0; fi`)
	s.Write("a.yaml", manifest("second"))
	tc.Contains(t, fmt.Sprint(s.update()), "run the update again")
	m1.Must("grep -r second /etc/kubernetes/addons && /test/units/bootstrap.service")
	tc.Contains(t, m1.Read("/test/cluster"), "first")
}

func TestAnUnfinishedMasterStillLeavesTheManifestsToTheLast(t *testing.T) {
	s := twoMasterSite(t)
	s.Write("a.yaml", manifest("second"))
	s.login["m1 apply"] = ": >/test/sick"
	tc.Contains(t, fmt.Sprint(s.update()), "still not healthy", "firelay update --force m1")
	u := s.updater()
	nodes, err := u.Inspect(t.Context(), u.Plan.Machines)
	if tc.Check(t, err); !nodes[0].Unfinished || slices.Contains(nodes[0].Restarts, change.Bootstrap) {
		t.Errorf("%s restarts %s", nodes[0].Machine.Name, nodes[0].Restarts)
	}
}

func TestAStaleCheckoutAppliesNoManifestsThroughAMasterThatIsBehind(t *testing.T) {
	s := twoMasterSite(t)
	s.Write("a.yaml", manifest("second"))
	s.Render()
	staleLock := s.Read("firelay.lock")
	s.Write("a.yaml", manifest("third"))
	tc.Check(t, s.update("m1"))
	s.Write("a.yaml", manifest("second"))
	s.Write("firelay.lock", staleLock)
	tc.Contains(t, s.plan("m2"), "m1 has render 3, and this is render 2")
}

// They may be a control plane that is rolling, and an etcd among it that is moving its data to a new format.
func TestAnInterruptTakesNoManifestsBack(t *testing.T) {
	s := newSite(t, withManifest, "a.yaml", manifest("first"))
	m1 := s.nodes["m1"]
	m1.Must("/test/units/bootstrap.service")
	s.Write("a.yaml", manifest("second"))
	s.overSSH = true
	u := s.updater()
	nodes, err := u.Inspect(t.Context(), u.Plan.Masters)
	tc.Check(t, err)
	ctx, interrupt := context.WithCancel(t.Context())
	defer interrupt()
	err = nodes[0].Take(ctx, func(ctx context.Context, _ rollout.Restarted) error { interrupt(); return ctx.Err() })
	tc.Contains(t, fmt.Sprint(err), "run the update again")
	m1.Must("flock /var/lib/firelay/update true")
	tc.Contains(t, m1.Read("/test/cluster")+s.plan(), "second", "m1 is unfinished")

	// A run that finds the node unwell still undoes it all.
	m1.Write("/test/sick", "")
	tc.Contains(t, fmt.Sprint(s.update()), "its files were put back")
	tc.Contains(t, m1.Read("/test/cluster"), "first")
}

func TestASecondUndoLeavesTheManifestsThatAnotherMasterHasApplied(t *testing.T) {
	s := twoMasterSite(t)
	m1 := s.nodes["m1"]
	s.Write("a.yaml", manifest("second"))
	s.login["m1 apply"] = ": >/test/sick"
	tc.Contains(t, fmt.Sprint(s.update("m1")), "still not healthy")
	m1.Remove("/test/sick")
	tc.Check(t, s.update("m2"))
	m1.Write("/etc/kubernetes/kubelet/config.yaml", "drifted")
	m1.Fake("/test/units/kubelet.service", "exit 1") // This attempt ends before the manifests.
	tc.Contains(t, fmt.Sprint(s.update("m1")), "still not healthy")
	tc.Contains(t, m1.Read("/test/cluster"), "second")
}
