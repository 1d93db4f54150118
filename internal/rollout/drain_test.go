package rollout

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/firelay-project/firelay/config"
	"github.com/firelay-project/firelay/internal/health"
	"github.com/firelay-project/firelay/internal/plan"
	"github.com/firelay-project/firelay/internal/remote"
	tc "github.com/firelay-project/firelay/internal/testcluster"
	"github.com/firelay-project/firelay/internal/testremote"
)

// drainage is a cluster of one master and some workers, each with a pod, and a step that wants them drained.
type drainage struct {
	testremote.Kubernetes
	plan   *plan.Plan
	done   map[string]bool
	log    []string // What each step met.
	onCall func()
	fails  bool
}

func newDrainage(workers int) *drainage {
	d := &drainage{plan: newPlan(0, 1, workers), done: map[string]bool{"m1": true}, onCall: func() {}}
	d.Nodes = map[string]*testremote.NodeObject{"m1": {Taint: "master"}}
	for i := range workers {
		name := fmt.Sprint("w", i+1)
		d.Nodes[name] = &testremote.NodeObject{}
		d.Pods = append(d.Pods, testremote.Pod{Name: "on-" + name, Node: name, Owner: "ReplicaSet"}, testremote.Pod{Name: "daemon-" + name, Node: name, Owner: "DaemonSet"})
	}
	return d
}

func (d *drainage) cordons() (words []string) {
	for _, name := range slices.Sorted(maps.Keys(d.Nodes)) {
		if by := d.Nodes[name].CordonedBy; by != "" {
			words = append(words, name+":"+by)
		}
	}
	return words
}

type drainedStep struct {
	State
	*drainage
}

func (s *drainedStep) Take(ctx context.Context, check Check) error {
	time.Sleep(time.Second)
	s.Lock()
	name := string(s.Machine.Name)
	var pods []string
	for _, p := range s.Pods {
		if p.Node == name {
			pods = append(pods, p.Name)
		}
	}
	s.log, s.done[name] = append(s.log, fmt.Sprint(name, " has ", pods, " with ", s.cordons())), true
	s.Unlock()
	if s.fails {
		return errors.New("the step failed")
	}
	return check(ctx, Restarted{})
}

func (d *drainage) run(ctx context.Context) error {
	runner := testremote.Runner(func(_ context.Context, _ *plan.Machine, c remote.Command) (string, error) {
		d.onCall()
		if results, isAPI, err := d.Answer(c); isAPI || c.Name == "lock" {
			return results, err
		}
		return (&testremote.Node{Ready: remote.True}).Answer(c)
	})
	c := &Cluster{Plan: d.plan, Judge: health.Judge{Runner: runner}, Command: "test", Batch: 5, Patience: time.Minute, Report: func(*plan.Machine, string) {}}
	ctx, release, err := c.Lock(ctx, "operator", false)
	if err != nil {
		return err
	}
	defer release()
	r := Rollout[*drainedStep]{Cluster: c, Look: func(_ context.Context, m *plan.Machine, _ bool) (*drainedStep, error) {
		return &drainedStep{State{Machine: m, Pending: !d.done[string(m.Name)], Drain: true}, d}, nil
	}}
	steps, _, err := r.Survey(ctx, d.plan.Machines)
	if err != nil {
		return err
	}
	return r.Run(ctx, steps)
}

func TestDrains(t *testing.T) {
	for name, test := range map[string]struct {
		workers int
		set     func(*drainage)
		want    string // What the steps met, the cordons that are left, and the error.
	}{
		"one of two at a time": {2, func(*drainage) {}, "w1 has [daemon-w1] with [w1:firelay-test]\nw2 has [daemon-w2] with [w2:firelay-test]\n[] <nil>"},
		"a quarter at a time":  {8, func(*drainage) {}, "with [w7:firelay-test w8:firelay-test]\n[] <nil>"},
		"another's cordon":     {2, func(d *drainage) { d.Nodes["w2"].CordonedBy = "kubectl" }, "w2 has [daemon-w2] with [w2:kubectl]\n[w2:kubectl] <nil>"},
		"nowhere to go":        {1, func(*drainage) {}, "w1 has [on-w1 daemon-w1] with []\n[] <nil>"},
		"not Ready":            {2, func(d *drainage) { d.Nodes["w2"].NotReady = true }, "w1 has [daemon-w1] with [w1:firelay-test]\nw2 has [on-w2 daemon-w2] with []"},
		"a budget":             {2, func(d *drainage) { d.Pods[0].Guarded = true }, "[] stopped, because w1 cannot be drained: the pod default/on-w1: its disruption budget"},
		"a bare pod":           {2, func(d *drainage) { d.Pods[0].Owner = "" }, "[] stopped, because w1 cannot be drained: nothing would start the pod default/on-w1 again"},
		"no API":               {2, func(d *drainage) { d.Down = true }, "[] w1 has to be drained, and the API does not answer"},
		"a step that fails":    {2, func(d *drainage) { d.fails = true }, "w1 has [daemon-w1] with [w1:firelay-test]\n[] the step failed"},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				d := newDrainage(test.workers)
				test.set(d)
				err := d.run(t.Context())
				tc.Contains(t, strings.Join(append(d.log, fmt.Sprint(d.cordons(), " ", err)), "\n"), test.want)
			})
		})
	}
}

func TestADrainThatIsInterruptedAtAnyCallEndsOnTheSecondRun(t *testing.T) {
	for at, struck := 1, true; struck; at++ {
		synctest.Test(t, func(t *testing.T) {
			d, calls := newDrainage(2), 0
			ctx, interrupt := context.WithCancel(t.Context())
			defer interrupt()
			d.onCall = func() {
				if calls++; calls == at {
					interrupt()
				}
			}
			_ = d.run(ctx)
			struck, d.onCall = calls >= at, func() {}
			err := d.run(t.Context())
			if met := strings.Join(d.log, "\n"); err != nil || len(d.cordons()) > 0 || len(d.log) != 2 || strings.Contains(met, "[on-") {
				t.Errorf("at call %d: %v, with the cordons %s, after:\n%s", at, err, d.cordons(), met)
			}
		})
	}
}

func TestANodeThatIsLeftOutHoldsTheAPIServerBackInTheEnd(t *testing.T) {
	c := &Cluster{Plan: newPlan(0, 1, 0), objects: map[config.Name]*remote.NodeObject{"p1": {Name: "p1", Kubelet: "v1.33.4"}}}
	move := func(to int) error {
		return c.checkVersions([]*State{{Machine: c.Plan.Masters[0], Moves: []Move{{APIServer, Release{1, to - 1, 0}, Release{1, to, 0}}}}})
	}
	tc.Check(t, move(36))
	tc.Contains(t, fmt.Sprint(move(37)), "the kubelet of p1 is v1.33.4, which is too old")
}
