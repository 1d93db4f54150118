package rollout

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/firelay-project/firelay/config"
	"github.com/firelay-project/firelay/internal/health"
	"github.com/firelay-project/firelay/internal/plan"
	tc "github.com/firelay-project/firelay/internal/testcluster"
	"github.com/firelay-project/firelay/internal/testremote"
)

const seeds = 8

var errInterrupted = errors.New("interrupted")

var faults = map[string]func(victim *simulatedNode, interrupt context.CancelCauseFunc){
	"a node dies":             func(n *simulatedNode, _ context.CancelCauseFunc) { n.dead = true },
	"a node hangs":            func(n *simulatedNode, _ context.CancelCauseFunc) { n.hung = true },
	"a node's servers die":    func(n *simulatedNode, _ context.CancelCauseFunc) { n.sick = true },
	"the operator interrupts": func(_ *simulatedNode, interrupt context.CancelCauseFunc) { interrupt(errInterrupted) },
}

// upgrade is one run of a command.
func (w *world) upgrade(ctx context.Context, selected []*plan.Machine) error {
	w.do(func() { w.failure = nil })
	c := &Cluster{Plan: w.plan, Judge: health.Judge{Runner: testremote.Runner(w.run), Needs: simulatedNeeds}, Batch: 2, Patience: simulatedPatience, Report: func(*plan.Machine, string) {}}
	ctx, release, err := c.Lock(ctx, "operator", false)
	if err != nil {
		return err
	}
	defer release()
	r := Rollout[*simulatedStep]{Cluster: c, Look: w.look}
	steps, _, err := r.Survey(ctx, selected)
	if err != nil {
		return err
	}
	return r.Run(ctx, steps)
}

// mend brings every node back, as it was when it went.
func (w *world) mend() {
	w.do(func() {
		for _, n := range w.nodes {
			n.dead, n.hung, n.sick, n.rejects = false, false, false, false
		}
	})
}

// finish is the run that has to complete the job.
func (w *world) finish(ctx context.Context) error {
	err := w.upgrade(ctx, w.plan.Machines)
	w.scripts.Wait()
	for _, n := range w.nodes {
		if n.minor != newMinor || n.unfinished {
			err = errors.Join(err, fmt.Errorf("%s is not done", n.Name))
		}
	}
	return errors.Join(append(w.wrongs, err)...)
}

// simulate has a fault strike at one call to one node. Half the time, it strikes another node.
func simulate(ctx context.Context, seed uint64, called, call int, fault string) (struck bool, first, wrong error) {
	w, random := newWorld(seed), rand.New(rand.NewPCG(seed, uint64(called<<16|call)))
	pick := func() *simulatedNode { return w.nodes[w.plan.Machines[random.IntN(len(w.nodes))]] }
	firstCtx, interrupt := context.WithCancelCause(ctx)
	defer interrupt(nil)
	w.onCall = func(n *simulatedNode) {
		if n.Machine == w.plan.Machines[called] && n.calls == call {
			struck = true
			faults[fault]([]*simulatedNode{n, pick()}[random.IntN(2)], interrupt)
		}
	}
	first = w.upgrade(firstCtx, w.plan.Machines)
	w.do(func() { w.onCall = nil })

	// Operators do not always mend first, or take all nodes. These runs may fail, but must do no harm.
	for random.IntN(2) == 0 {
		if random.IntN(2) == 0 {
			w.mend()
			w.do(func() { pick().rejects = true })
		}
		_ = w.upgrade(ctx, slices.DeleteFunc(slices.Clone(w.plan.Machines), func(*plan.Machine) bool { return random.IntN(2) == 0 }))
	}
	w.mend()
	return struck, first, w.finish(ctx)
}

func TestAFaultAtAnyCallCostsNoQuorumAndASecondRunFinishes(t *testing.T) {
	for fault := range faults {
		t.Run(fault, func(t *testing.T) {
			t.Parallel()
			runs, stopped := 0, 0
			for seed := range uint64(seeds) {
				for called := range newWorld(seed).plan.Machines {
					for call, struck := 1, true; struck; call++ {
						synctest.Test(t, func(t *testing.T) {
							var first, wrong error
							struck, first, wrong = simulate(t.Context(), seed, called, call, fault)
							runs++
							if first != nil {
								stopped++
							}
							if errors.Is(first, errInterrupted) && strings.Contains(first.Error(), "--force") {
								wrong = errors.Join(wrong, errors.New("an interrupt is no reason to force"))
							}
							if wrong != nil || !struck && first != nil {
								t.Fatalf("seed %d, call %d to node %d: %v\nthe first run said: %v", seed, call, called, wrong, first)
							}
						})
					}
				}
			}
			t.Logf("%d runs, of which the fault stopped %d", runs, stopped)
			if stopped < runs/2 {
				t.Error("too few faults told")
			}
		})
	}
}

// The master runs the new release, but a later run could still undo that.
func TestWorkersWaitForAMasterThatIsUnfinished(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(0)
		tc.Check(t, w.upgrade(t.Context(), slices.DeleteFunc(slices.Clone(w.plan.Machines), func(m *plan.Machine) bool { return !isServer(m) })))
		w.nodes[w.plan.Masters[0]].unfinished = true
		tc.Contains(t, fmt.Sprint(w.upgrade(t.Context(), slices.DeleteFunc(slices.Clone(w.plan.Machines), isServer))), "m1 has an update that was cut short")
		tc.Check(t, w.finish(t.Context()))
	})
}

func TestUnfinishedServersGoFirstAndWorkersLast(t *testing.T) {
	r := Rollout[*simulatedStep]{Cluster: &Cluster{Plan: newPlan(1, 3, 2), Judge: health.Judge{Runner: new(testremote.Node).Runner()}}, Look: func(_ context.Context, m *plan.Machine, _ bool) (*simulatedStep, error) {
		return &simulatedStep{State: State{Machine: m, Unfinished: m.Name == "m3" || m.Name == "w2"}}, nil
	}}
	steps, _, err := r.Survey(t.Context(), r.Plan.Machines)
	tc.Check(t, err)
	var order string
	for _, step := range steps {
		order += " " + string(step.Machine.Name)
	}
	tc.Contains(t, order, "m3 e1 m1 m2 w1 w2")
}

// Its undo would take every API server back.
func TestSelfHostedMastersWaitForOneThatIsUnfinished(t *testing.T) {
	c := &Cluster{Plan: newPlan(0, 2, 0)}
	from, to := Release{1, oldMinor, 0}, Release{1, newMinor, 0}
	masters := []*State{
		{Machine: c.Plan.Masters[0], Unfinished: true},
		{Machine: c.Plan.Masters[1], Pending: true, Moves: []Move{{APIServer, from, to}, {Kubelet, from, to}}},
	}
	tc.Check(t, c.checkKubelets(masters))
	c.Plan.ControlPlane.Mode = config.ModeSelfHosted
	tc.Contains(t, fmt.Sprint(c.checkKubelets(masters)), "m1 has an update that was cut short")
}
