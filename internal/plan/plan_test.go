package plan_test

import (
	"fmt"
	"slices"
	"testing"

	"github.com/firelay-project/firelay/config"
	"github.com/firelay-project/firelay/internal/plan"
	tc "github.com/firelay-project/firelay/internal/testcluster"
)

const (
	moreMasters = "  - {name: m2, role: master, ip: 192.0.2.12}\n  - {name: m3, role: master, ip: 192.0.2.13}\n"
	etcdNode    = "  - {name: e1, role: etcd, ip: 192.0.2.31}\n"
	selfHosted  = "controlPlane: {mode: self-hosted}\n"
)

// planOf plans a cluster of m1 and w1. The text can go on with more nodes, and then with other keys.
func planOf(t *testing.T, text string) *plan.Plan {
	t.Helper()
	cluster, problems := config.Parse("cluster.yaml", []byte(tc.Head+tc.Nodes+text))
	tc.Check(t, problems.Err())
	p, problems := plan.New(cluster, false)
	tc.Check(t, problems.Err())
	return p
}

func find(t *testing.T, p *plan.Plan, name string) *plan.Machine {
	t.Helper()
	m, err := p.Find(name)
	tc.Check(t, err)
	return m
}

func names(machines []*plan.Machine) (list []config.Name) {
	for _, m := range machines {
		list = append(list, m.Name)
	}
	return list
}

func TestFindIgnoresCaseAndSuggests(t *testing.T) {
	p := planOf(t, "pools: [{name: burst}]\n")
	if m := find(t, p, "BURST"); !m.Pool || m.Role != config.RoleWorker || m.Field != "pools[0]" {
		t.Errorf("found %+v", m)
	}
	_, err := p.Find("brust")
	tc.Contains(t, fmt.Sprint(err), `no node or pool "brust"`, "burst")
}

// Machines of one kind share their generated files.
func TestKindsPartWhatGetsOtherFiles(t *testing.T) {
	p := planOf(t, `  - {name: twin, role: worker, ip: 192.0.2.22, labels: {a: b}}
  - {name: arm, role: worker, ip: 192.0.2.23, arch: arm64}
  - {name: fedora, role: worker, ip: 192.0.2.24, os: fcos}
  - {name: dhcp, role: worker}
pools: [{name: one}, {name: two}]
`)
	first := map[plan.Kind]config.Name{}
	var shared []config.Name
	for _, m := range p.Machines {
		if other, seen := first[m.Kind()]; seen {
			shared = append(shared, other, m.Name)
		}
		first[m.Kind()] = m.Name
	}
	if !slices.Equal(shared, []config.Name{"w1", "twin"}) {
		t.Errorf("these share a kind: %q", shared)
	}
}

func TestWhoRunsEtcd(t *testing.T) {
	for text, want := range map[string]string{
		"":          "[m1] [https://192.0.2.11:2379], [] []",
		moreMasters: "[m1 m2 m3] [https://192.0.2.11:2379 https://192.0.2.12:2379 https://192.0.2.13:2379], [] []",
		etcdNode:    "[e1] [https://192.0.2.31:2379], [] []",
		etcdNode + "network: {calico: {datastore: etcd}}\n": "[e1] [https://192.0.2.31:2379], [m1] [https://192.0.2.11:6666]",
	} {
		p := planOf(t, text)
		if got := fmt.Sprintf("%s %s, %s %s", names(p.KubernetesEtcd.Members), p.KubernetesEtcd.URLs, names(p.CalicoEtcd.Members), p.CalicoEtcd.URLs); got != want {
			t.Errorf("with %q\ngot  %s\nwant %s", text, got, want)
		}
	}
}

func TestReadOnlyPathsEndAtASlash(t *testing.T) {
	for path, want := range map[string][]config.OSName{
		"/usr/bin/a":       {config.Flatcar, config.FCOS},
		"/usr/local/bin/a": {config.Flatcar},
		"/usr-local":       {config.FCOS},
		"/optional":        {config.FCOS},
		"/opt/bin/a":       nil,
		"/etc":             nil,
	} {
		for _, os := range []config.OSName{config.Flatcar, config.FCOS, config.CloudInit} {
			if got := plan.ReadOnly(os, path); got != slices.Contains(want, os) {
				t.Errorf("%s is read-only on %s: %t", path, os, got)
			}
		}
	}
}
