package update

import (
	"fmt"
	"strings"
	"testing"

	"github.com/firelay-project/firelay/config"
	"github.com/firelay-project/firelay/internal/change"
	"github.com/firelay-project/firelay/internal/plan"
)

// What update does on nodes is tested in the lab, against real sshd.

func node(name string, role config.Role, minor int, restarts ...change.Reader) *Node {
	return &Node{Machine: &plan.Machine{Node: config.Node{Name: config.Name(name), Role: role}}, version: config.Version{Minor: minor}, Restarts: restarts}
}

func TestSkew(t *testing.T) {
	master, worker := node("m1", config.RoleMaster, 35), node("w1", config.RoleWorker, 34)
	both := []*plan.Machine{master.Machine, worker.Machine}
	for _, test := range []struct {
		target   int
		selected []*plan.Machine
		want     string
	}{
		{35, both[1:], "<nil>"}, {36, both, "<nil>"}, {36, both[:1], "<nil>"},
		{36, both[1:], "update the masters first"}, {37, both, "update to 1.36 first"}, {34, both, "cannot go back"},
	} {
		if got := fmt.Sprint(checkSkew(config.Version{Minor: test.target}, []*Node{master, worker}, test.selected)); !strings.Contains(got, test.want) {
			t.Errorf("to 1.%d: %s", test.target, got)
		}
	}
}

func TestServersGoFirstAndManifestsWaitForTheLastMaster(t *testing.T) {
	interrupted := node("m3", config.RoleMaster, 34)
	interrupted.Unfinished = true
	u := &Updater{Plan: &plan.Plan{Cluster: &config.Cluster{}}}
	var got string
	for _, n := range u.order([]*Node{
		node("w1", config.RoleWorker, 34), node("m1", config.RoleMaster, 34, change.Bootstrap),
		node("m2", config.RoleMaster, 34, change.Bootstrap), interrupted, node("e1", config.RoleEtcd, 0),
	}) {
		got += fmt.Sprint(n.Machine.Name, n.Restarts)
	}
	if got != "m3[]e1[]m1[]m2[bootstrap.service]w1[]" {
		t.Error(got)
	}
}
