package rollout

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"time"

	"github.com/firelay-project/firelay/config"
	"github.com/firelay-project/firelay/internal/feature"
	"github.com/firelay-project/firelay/internal/plan"
	"github.com/firelay-project/firelay/internal/remote"
	"github.com/firelay-project/firelay/internal/testremote"
)

// This file is a model of a cluster that is being upgraded, on a clock that is not real.
// Its step does what update's script does, which update's tests run for real.

const (
	oldMinor, newMinor = 34, 35
	simulatedPatience  = 40 * time.Second
	fresh              = 5 * time.Second // How long a look at a member holds good.
	apiURL             = "https://api"
)

var simulatedNeeds = feature.Health{Servers: []feature.Server{{Name: "etcd", With: "/member"}, {Name: "api", With: "/master", URL: apiURL}}}

func newPlan(etcdNodes, masters, workers int) *plan.Plan {
	p := &plan.Plan{Cluster: &config.Cluster{}}
	add := func(count int, role config.Role) (added []*plan.Machine) {
		for i := range count {
			added = append(added, &plan.Machine{Node: config.Node{Name: config.Name(fmt.Sprintf("%c%d", role[0], i+1)), Role: role}})
		}
		p.Machines = append(p.Machines, added...)
		return added
	}
	add(workers, config.RoleWorker)
	p.Masters = add(masters, config.RoleMaster)
	add(etcdNodes, config.RoleEtcd)
	return p
}

type simulatedNode struct {
	*plan.Machine
	isMember bool
	random   *rand.Rand // Its own, so that the order of other nodes' calls changes nothing.

	minor            int
	unfinished, busy bool
	stopped          bool      // By a step.
	dead, hung       bool      // By a fault, as are the next two.
	sick, rejects    bool      // Its servers are down; they are while it runs the new release.
	vouched          time.Time // When it last said that its member was healthy, if no call has failed since.
	calls            int
}

func (n *simulatedNode) isUp() bool {
	return !n.stopped && !n.dead && !n.hung && !n.sick && (!n.rejects || n.minor == oldMinor)
}

type world struct {
	plan    *plan.Plan
	nodes   map[*plan.Machine]*simulatedNode
	members []*simulatedNode
	scripts sync.WaitGroup // They outlive their calls.

	sync.Mutex
	onCall     func(n *simulatedNode) // Where faults strike.
	lastChange time.Time              // When a step last ended on a server.
	failure    error                  // Of a step of this run.
	wrongs     []error
}

func newWorld(seed uint64) *world {
	random := rand.New(rand.NewPCG(seed, 0))
	etcdNodes := []int{0, 0, 3}[random.IntN(3)]
	w := &world{plan: newPlan(etcdNodes, []int{1, 2, 3, 3, 5}[random.IntN(5-etcdNodes/2)], 1+random.IntN(4)), nodes: map[*plan.Machine]*simulatedNode{}}
	random.Shuffle(len(w.plan.Machines), func(i, j int) { w.plan.Machines[i], w.plan.Machines[j] = w.plan.Machines[j], w.plan.Machines[i] })
	for _, m := range w.plan.Machines {
		n := &simulatedNode{Machine: m, minor: oldMinor, random: rand.New(rand.NewPCG(seed, random.Uint64()))}
		n.isMember = m.Role == config.RoleEtcd || m.IsMaster() && etcdNodes == 0
		if n.isMember {
			w.members = append(w.members, n)
		}
		w.nodes[m] = n
	}
	return w
}

func (w *world) do(change func()) {
	w.Lock()
	defer w.Unlock()
	change()
}

// takes lets a random time pass on a node.
func (w *world) takes(n *simulatedNode, atMost time.Duration) {
	var length time.Duration
	w.do(func() { length = 1 + time.Duration(n.random.Int64N(int64(atMost))) })
	time.Sleep(length)
}

func (w *world) hasQuorum() bool {
	up := 0
	for _, n := range w.members {
		if n.isUp() {
			up++
		}
	}
	return up > len(w.members)/2
}

// reach is the way to a node. It fails as ssh would.
func (w *world) reach(ctx context.Context, n *simulatedNode) error {
	w.takes(n, 100*time.Millisecond)
	var dead, hung bool
	w.do(func() {
		n.calls++
		if w.onCall != nil {
			w.onCall(n)
		}
		dead, hung = n.dead, n.hung
		if dead || hung {
			n.vouched = time.Time{}
		}
	})
	switch {
	case hung:
		return errors.Join(pause(ctx, simulatedPatience), errors.New("no answer"))
	case dead:
		return errors.New("no route")
	}
	return context.Cause(ctx)
}

func (w *world) run(ctx context.Context, m *plan.Machine, c remote.Command) (string, error) {
	n := w.nodes[m]
	if err := w.reach(ctx, n); err != nil || c.Name == "lock" { // There is one operator here.
		return "", err
	}
	w.Lock()
	defer w.Unlock()
	now := testremote.Node{Busy: n.busy, Heartbeat: time.Now().Truncate(2 * time.Second), Ready: "False"}
	if n.isMember {
		now.Files = append(now.Files, "/member")
	}
	if m.IsMaster() {
		now.Files = append(now.Files, "/master")
	}
	if m.HasKubelet() {
		now.Units = map[string]remote.UnitState{kubeletUnit: "active"}
	}
	if !n.isUp() || !w.hasQuorum() {
		now.Silent, n.vouched = []string{"etcd", apiURL}, time.Time{}
		return now.Answer(c)
	}
	now.Ready = remote.True
	if c.Name == "member" {
		n.vouched = time.Now()
	}
	return now.Answer(c)
}

type simulatedStep struct {
	State
	world *world
}

func (w *world) look(ctx context.Context, m *plan.Machine, selected bool) (*simulatedStep, error) {
	n, s := w.nodes[m], &simulatedStep{State: State{Machine: m, Runs: map[Component]Release{}}, world: w}
	if err := w.reach(ctx, n); err != nil {
		return nil, err
	}
	err := within(ctx, simulatedPatience, func(context.Context) error {
		w.Lock()
		defer w.Unlock()
		if n.busy {
			return errors.New("still at work")
		}
		s.Unfinished, s.Pending = n.unfinished, selected && (n.unfinished || n.minor == oldMinor)
		for component, has := range map[Component]bool{APIServer: m.IsMaster(), Kubelet: m.HasKubelet()} {
			if has {
				s.Runs[component] = Release{1, n.minor, 0}
			}
			if has && selected && n.minor == oldMinor {
				s.Moves = append(s.Moves, Move{component, Release{1, oldMinor, 0}, Release{1, newMinor, 0}})
			}
		}
		return nil
	})
	return s, err
}

func (s *simulatedStep) Take(ctx context.Context, check Check) error {
	w := s.world
	w.do(func() {
		if w.failure != nil {
			w.wrongs = append(w.wrongs, fmt.Errorf("%s was begun after a failure: %w", s.Machine.Name, w.failure))
		}
	})
	err := w.take(ctx, w.nodes[s.Machine], check)
	w.do(func() { w.failure = cmp.Or(w.failure, err) })
	return err
}

func (w *world) take(ctx context.Context, n *simulatedNode, check Check) error {
	if err := w.reach(ctx, n); err != nil {
		return err
	}
	w.do(func() {
		w.judgeStop(n)
		n.busy, n.unfinished = true, true
	})
	outcome := make(chan error, 1)
	w.scripts.Go(func() {
		err := w.script(ctx, n, check)
		w.do(func() {
			n.busy = false
			if isServer(n.Machine) {
				w.lastChange = time.Now()
			}
		})
		outcome <- err
	})
	select {
	case err := <-outcome:
		return err
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

// script goes to the new release, and back unless it hears that all is well. It gets no further on a node that has died.
func (w *world) script(ctx context.Context, n *simulatedNode, check Check) (failure error) {
	for _, minor := range []int{newMinor, oldMinor} {
		var halted bool
		w.do(func() {
			halted = n.dead || n.hung
			if !halted {
				hadQuorum := w.hasQuorum()
				n.stopped, n.minor = true, minor
				w.judgeQuorum(hadQuorum)
				w.judgeState()
			}
		})
		if halted {
			break
		}
		w.takes(n, 8*time.Second)
		w.do(func() { n.stopped = false })
		err := errors.Join(check(ctx, Restarted{}), w.reach(ctx, n))
		if err == nil {
			w.do(func() { n.unfinished = false })
			return failure
		}
		failure = errors.Join(failure, err)
	}
	return errors.Join(failure, errors.New("the node is unfinished"))
}

// judgeStop asks whether we had every reason to think that the cluster could spare a node.
// A fault that strikes between the last look and the step is one that nobody could know of.
func (w *world) judgeStop(n *simulatedNode) {
	for _, other := range w.members {
		if isServer(n.Machine) && other != n && (other.busy || !other.vouched.After(w.lastChange) || time.Since(other.vouched) > fresh) {
			w.wrongs = append(w.wrongs, fmt.Errorf("%s was stopped with no fresh word that %s is well", n.Name, other.Name))
		}
	}
}

// judgeQuorum blames a stop that cost the quorum, unless there was none to spare, or a member had only just failed.
func (w *world) judgeQuorum(had bool) {
	justFailed := func(n *simulatedNode) bool { return !n.stopped && !n.isUp() && time.Since(n.vouched) <= fresh }
	if had && !w.hasQuorum() && len(w.members) > 2 && !slices.ContainsFunc(w.members, justFailed) {
		w.wrongs = append(w.wrongs, errors.New("a step cost etcd its quorum"))
	}
}

func (w *world) judgeState() {
	for _, n := range w.nodes {
		for _, other := range w.nodes {
			if n != other && isServer(n.Machine) && isServer(other.Machine) && n.stopped && other.stopped {
				w.wrongs = append(w.wrongs, fmt.Errorf("%s and %s were stopped at once", n.Name, other.Name))
			}
			if !isServer(n.Machine) && other.IsMaster() && n.minor > other.minor {
				w.wrongs = append(w.wrongs, fmt.Errorf("the kubelet of %s got ahead of the API server of %s", n.Name, other.Name))
			}
		}
	}
}
