package update

import (
	"fmt"
	"strings"
	"testing"

	"github.com/firelay-project/firelay/internal/remote"
	tc "github.com/firelay-project/firelay/internal/testcluster"
)

func TestAnAPIThatTheNextReleaseRemovesStopsTheUpgrade(t *testing.T) {
	s := newSite(t, tc.Head+tc.Nodes)
	const gauge = `apiserver_requested_deprecated_apis{group="%s",removed_release="%s",resource="%s",subresource="",version="v1beta1"} 1` + "\n"
	s.nodes["m1"].Write("/test/metrics", fmt.Sprintf(gauge+gauge+gauge, "a.k8s.io", "1.35", "gone", "b.k8s.io", "1.36", "later", "", "", "never"))
	s.Edit("v1.34.3", "v1.34.4")
	tc.Contains(t, s.plan(), "kubelet from v1.34.3 to v1.34.4")
	s.Edit("v1.34.4", "v1.35.1")
	tc.Contains(t, s.plan(), "clients have used APIs that v1.35.1 removes:\n  a.k8s.io/v1beta1 gone\nlook for", "--allow-removed-apis")
}

func TestEveryNodeFetchesAndEtcdIsSavedBeforeAnyChange(t *testing.T) {
	s := newSite(t, tc.Head+tc.Nodes)
	s.prefetches = true
	m1, w1 := s.nodes["m1"], s.nodes["w1"]
	s.Edit("v1.34.3", "v1.34.4")
	tc.Check(t, s.update())
	if calls := m1.Calls(); strings.Contains(calls, "snapshot save") || strings.Contains(calls, "images pull") {
		t.Errorf("a patch release is prepared for like a minor one:\n%s", calls)
	}

	s.Edit("v1.34.4", "v1.35.1")
	m1.Write("/var/lib/firelay/downloads/etcd", etcdStamp(t, s))
	m1.Write("/test/etcd-version", "3.6.5")
	w1.Fake("ctr", `[[ $* != *" pull "* ]] || { echo "no such image" >&2; exit 1; }`)
	tc.Contains(t, fmt.Sprint(s.update()), "w1 cannot fetch the new release", "no such image", "nothing was changed")
	tc.Contains(t, m1.Read("/etc/firelay/downloads"), "v1.34.4")

	w1.Fake("ctr", "")
	tc.Check(t, s.update())
	tc.Contains(t, m1.Calls(), "snapshot save "+UpgradeSnapshot, "registry.k8s.io/kube-apiserver:v1.35.1")
	calls := w1.Calls()
	if tc.Contains(t, calls, "registry.k8s.io/kube-proxy:v1.35.1"); strings.Contains(calls, "kube-apiserver") {
		t.Error("a worker has pulled the API server")
	}
	if strings.Count(calls, "v1.35.1/bin/linux/amd64/kubelet -o") != 1 || w1.Has("/var/lib/firelay/downloads/ahead") {
		t.Errorf("what was fetched ahead was not used up:\n%s", calls)
	}
}

// etcdStamp says that the etcd of the cluster file is installed.
func etcdStamp(t *testing.T, s *site) string {
	t.Helper()
	s.Render()
	_, line, _ := strings.Cut(s.File("m1", "/etc/firelay/downloads"), "\netcd ")
	f := strings.Fields(line)
	return fmt.Sprintln(f[0], f[1], strings.Join(f[3:6], " "))
}

func TestLabelsAreEnforcedAndTaintsFollowTheFile(t *testing.T) {
	m := marks{
		was: []byte(`REGISTER_ARGS="--node-labels=gone=1,retouched=1,drifted=1 --register-with-taints=start=up:NoExecute,old:NoSchedule,db=a:NoSchedule"`),
		is:  []byte("REGISTER_ARGS=\"--node-labels=drifted=1 --register-with-taints=start=up:NoExecute,db=b:NoSchedule\"\nROLE_LABELS=node-role.kubernetes.io/db=\n"),
	}
	_, taints, words := m.on(&remote.NodeObject{
		Labels: map[string]string{"gone": "1", "retouched": "2", "drifted": "2", "theirs": "1"},
		Taints: []remote.Taint{{Key: "old", Effect: "NoSchedule"}, {Key: "db", Value: "a", Effect: "NoSchedule"}, {Key: "theirs", Effect: "NoExecute", TimeAdded: "then"}},
	})
	const want = "remove the label gone; set the label drifted=1; set the label node-role.kubernetes.io/db=; " +
		"remove the taint old:NoSchedule; remove the taint db=a:NoSchedule; set the taint db=b:NoSchedule [{theirs  NoExecute then} {db b NoSchedule }]"
	if got := fmt.Sprint(strings.Join(words, "; "), " ", taints); got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
}

func TestANewTaintWaitsForTheAPI(t *testing.T) {
	s := newSite(t, tc.Head+tc.Nodes)
	s.Edit("192.0.2.21}", "192.0.2.21, taints: ['db:NoSchedule']}")
	m1 := s.nodes["m1"]
	m1.Write("/test/api-down", "")
	tc.Check(t, s.update())
	m1.Remove("/test/api-down")
	m1.Write("/test/api/api/v1/nodes.json", `{"items":[{"metadata":{"name":"w1"}}]}`)
	tc.Contains(t, s.plan(), "w1 set the taint db:NoSchedule")
}

func TestATaintGoesWithTheUpdateThatIsUndone(t *testing.T) {
	s := newSite(t, tc.Head+tc.Nodes)
	s.Edit("192.0.2.21}", "192.0.2.21, taints: ['db:NoExecute']}")
	m1 := s.nodes["m1"]
	m1.Write("/test/api/api/v1/nodes.json", `{"items":[{"metadata":{"name":"w1"}}]}`)
	m1.Write("/test/api/api/v1/nodes/w1.json", `{"metadata":{"name":"w1"},"spec":{"taints":[{"key":"db","effect":"NoExecute"}]}}`)
	s.nodes["w1"].Write("/test/sick", "")
	tc.Contains(t, fmt.Sprint(s.update("w1")), "its files were put back")
	tc.Contains(t, m1.Calls(), `"taints":[]`)
}

func TestAnObjectThatAFeatureHasTakenOverIsNotPruned(t *testing.T) {
	s := newSite(t, tc.Head+tc.Nodes)
	u, m1 := s.updater(), s.nodes["m1"]
	u.Prune = true
	for _, name := range []string{"adopted", "remade", "left"} {
		u.Leftovers = append(u.Leftovers, remote.Object{Ref: remote.Ref{APIVersion: "v1", Kind: "Service", Name: name}, UID: name})
	}
	m1.Fake("firelay-kubectl", `if [[ $1 == delete ]]; then cat >/test/deleted; else printf 'v1 Service <none> %s\n' 'adopted firelay adopted' 'other <none> remade' 'left <none> left'; fi`)
	tc.Check(t, u.prune(t.Context()))
	if deleted := m1.Read("/test/deleted"); strings.Count(deleted, `"name"`) != 1 || !strings.Contains(deleted, "left") {
		t.Errorf("it deleted %s", deleted)
	}
}
