package health

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/firelay-project/firelay/config"
	"github.com/firelay-project/firelay/internal/feature"
	"github.com/firelay-project/firelay/internal/plan"
	"github.com/firelay-project/firelay/internal/remote"
	tc "github.com/firelay-project/firelay/internal/testcluster"
	"github.com/firelay-project/firelay/internal/testremote"
)

var needs = feature.Health{
	Servers:   []feature.Server{{Name: "etcd", With: "/member"}, {Name: "api", With: "/master", URL: "https://api"}},
	Workloads: []feature.Workload{{Kind: feature.Deployment, Name: "add-on"}, {Kind: feature.DaemonSet, Name: "vital", Vital: true}},
}

func judge(n *testremote.Node) Node { return Judge{n.Runner(), needs}.Node(&plan.Machine{}) }

func says(t *testing.T, err error, want string) {
	t.Helper()
	if want == "" {
		tc.Check(t, err)
	}
	tc.Contains(t, fmt.Sprint(err), want)
}

func TestEachUnwellServerIsNamedWithItsCause(t *testing.T) {
	both := []string{"/member", "/master"}
	nodes := map[config.Name]*testremote.Node{
		"well":      {Files: both},
		"etcd-only": {Files: both[:1], Silent: []string{"https://api"}},
		"busy":      {Files: both, Busy: true},
		"down":      {Files: both, Silent: []string{"etcd", "https://api"}},
		"gone":      nil,
	}
	var machines []*plan.Machine
	for name := range nodes {
		machines = append(machines, &plan.Machine{Node: config.Node{Name: name}})
	}
	runner := testremote.Runner(func(_ context.Context, m *plan.Machine, c remote.Command) (string, error) {
		if nodes[m.Name] == nil {
			return "", errors.New("no route")
		}
		return nodes[m.Name].Answer(c)
	})
	got := fmt.Sprint(Judge{runner, needs}.Steady(t.Context(), machines))
	tc.Contains(t, got, "busy is not healthy: an earlier update is still at work", "gone is not healthy: no route",
		"down is not healthy: etcd: its member is unhealthy: context deadline exceeded", "api: exit status 1: curl: (7)")
	if strings.Count(got, "is not healthy") != 3 {
		t.Errorf("a false alarm:\n%s", got)
	}
}

func TestAnAnswerThatCannotBeReadIsNoSignOfHealth(t *testing.T) {
	for _, text := range []string{"", "{}", "[]", "[{}]", "healthy"} {
		n := Judge{testremote.Runner(func(context.Context, *plan.Machine, remote.Command) (string, error) { return text, nil }), needs}.Node(&plan.Machine{})
		_, beats := n.Beats(t.Context(), time.Now())
		for i, err := range []error{
			n.ServersAnswer(t.Context()), n.answers(t.Context(), needs.Servers[0]), n.UnitsRun(t.Context(), []string{"a", "b"}),
			n.IsReady(t.Context()), n.ControlPlaneRolledOut(t.Context()), beats,
		} {
			if err == nil {
				t.Errorf("judgment %d passes on %q", i, text)
			}
		}
	}
}

func TestAUnitAtRestIsNotDown(t *testing.T) {
	n := judge(&testremote.Node{Units: map[string]remote.UnitState{"a": "active", "b": "inactive", "c": "failed", "d": "activating"}})
	says(t, n.UnitsRun(t.Context(), []string{"a", "b"}), "")
	says(t, n.UnitsRun(t.Context(), []string{"c", "a", "d"}), "c is not running\nd is not running")
}

func TestAKubeletHasToBeatAndBeReady(t *testing.T) {
	node := &testremote.Node{Heartbeat: time.Unix(1000, 0)}
	first, err := judge(node).Beats(t.Context(), time.Time{})
	says(t, err, "")
	_, err = judge(node).Beats(t.Context(), first)
	says(t, err, "does not renew its lease")

	for status, want := range map[remote.ConditionStatus]string{"True": "", "False": "not Ready: no network", "Unknown": ErrGivenUp.Error()} {
		says(t, judge(&testremote.Node{Ready: status}).IsReady(t.Context()), want)
	}
}

func TestAStalledWorkloadListsItsPods(t *testing.T) {
	const pods = `{"items":[{"metadata":{"name":"vital-x","deletionTimestamp":"2026-01-01T00:00:00Z"},"spec":{"nodeName":"m2"},"status":{"phase":"Running",
		"conditions":[{"type":"Ready","status":"False"}],"containerStatuses":[{"state":{"waiting":{"reason":"CrashLoopBackOff"}}}]}},
		{"metadata":{"name":"vital-y"},"spec":{"nodeName":"m1"},"status":{"phase":"Failed","reason":"NodeAffinity"}}]}`
	for _, test := range []struct{ spec, status, want string }{
		{``, `2,"desiredNumberScheduled":3,"updatedNumberScheduled":3,"numberAvailable":3`, ""},
		{``, `1,"desiredNumberScheduled":3,"updatedNumberScheduled":3,"numberAvailable":3`, "has not seen its last change"},
		{``, `2,"desiredNumberScheduled":3,"updatedNumberScheduled":1,"numberAvailable":3`, "1 of 3 pods are new"},
		{``, `2,"desiredNumberScheduled":3,"updatedNumberScheduled":3,"numberAvailable":2`, "2 of 3 pods are available\n  vital-x on m2: CrashLoopBackOff, not ready, being deleted\n  vital-y on m1: NodeAffinity, not ready"},
		{`"replicas":2,`, `2,"replicas":2,"updatedReplicas":2,"availableReplicas":2`, ""},
		{`"replicas":2,`, `2,"replicas":3,"updatedReplicas":2,"availableReplicas":2`, "1 old pods have yet to go"},
		{`"replicas":2,`, `2`, "DaemonSet vital: not rolled out: 0 of 2 pods are new"},
	} {
		object := `{"metadata":{"generation":2},"spec":{` + test.spec + `"selector":{"matchLabels":{"b":"2","a":"1"}}},"status":{"observedGeneration":` + test.status + `}}`
		says(t, judge(&testremote.Node{Objects: map[string]string{"vital": object, "a=1,b=2": pods}}).ControlPlaneRolledOut(t.Context()), test.want)
	}
}
