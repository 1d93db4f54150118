package rollout

import (
	"context"
	"fmt"
	"os/exec"
	"sync"
	"testing"
	"time"

	"github.com/firelay-project/firelay/config"
	"github.com/firelay-project/firelay/internal/health"
	"github.com/firelay-project/firelay/internal/plan"
	"github.com/firelay-project/firelay/internal/remote"
	tc "github.com/firelay-project/firelay/internal/testcluster"
	"github.com/firelay-project/firelay/internal/testnode"
	"github.com/firelay-project/firelay/internal/testremote"
)

// lockSite is two masters that run the real lock.sh.
type lockSite struct {
	t     *testing.T
	plan  *plan.Plan
	nodes map[config.Name]*testnode.Node
}

func newLockSite(t *testing.T) *lockSite {
	t.Parallel()
	s := &lockSite{t, newPlan(0, 2, 0), map[config.Name]*testnode.Node{}}
	for _, m := range s.plan.Machines {
		n := testnode.New(t)
		n.Write("/etc/firelay/node.env", "")
		n.Write("/proc/uptime", "1000.00 0\n")
		s.nodes[m.Name] = n
	}
	return s
}

func (s *lockSite) operator() *Cluster {
	runner := testremote.Runner(func(ctx context.Context, m *plan.Machine, c remote.Command) (string, error) {
		return c.Run(ctx, 10*time.Minute, func(line string) *exec.Cmd { return s.nodes[m.Name].Login(line) })
	})
	return &Cluster{Plan: s.plan, Judge: health.Judge{Runner: runner}}
}

func (s *lockSite) hold(holder string, seize bool) (c *Cluster, ctx context.Context, release func()) {
	s.t.Helper()
	c = s.operator()
	ctx, release, err := c.Lock(s.t.Context(), holder, seize)
	tc.Check(s.t, err)
	s.t.Cleanup(release)
	return c, ctx, release
}

func (s *lockSite) refusal(c *Cluster) string {
	_, _, err := c.Lock(s.t.Context(), "latecomer", false)
	return fmt.Sprint(err)
}

func TestTheLockNamesItsHolderAndEndsByItself(t *testing.T) {
	s := newLockSite(t)
	_, _, release := s.hold("first\toperator", false)
	tc.Contains(t, s.refusal(s.operator()), "locked by first operator", "in 120 s", "--break-lock")
	release()

	asleep, _, _ := s.hold("second", false)
	for _, n := range s.nodes {
		n.Write("/proc/uptime", "1120.00 0\n")
	}
	_, _, release = s.hold("third", false)
	release()
	tc.Contains(t, fmt.Sprint(asleep.lock.renew(t.Context())), "lost the lock", "third has taken it")
}

func TestABrokenLockStopsItsHolder(t *testing.T) {
	for _, role := range []config.Role{config.RoleMaster, config.RoleWorker} {
		t.Run(string(role), func(t *testing.T) {
			s := newLockSite(t)
			first, ctx, releaseFirst := s.hold("first", false)
			s.hold("second", true)
			first.Batch = 1
			// With no world, this step would panic if it were taken.
			step := &simulatedStep{State: State{Machine: &plan.Machine{Node: config.Node{Role: role}}, Pending: true}}
			tc.Contains(t, fmt.Sprint(Rollout[*simulatedStep]{Cluster: first}.Run(ctx, []*simulatedStep{step})), "second has taken it")
			tc.Contains(t, fmt.Sprint(context.Cause(ctx)), "lost the lock")
			releaseFirst()
			tc.Contains(t, s.refusal(s.operator()), "locked by second")
		})
	}
}

func TestTheLockHoldsWhileAMasterIsDown(t *testing.T) {
	s := newLockSite(t)
	s.hold("first", false)
	s.nodes["m1"].Write("/etc/firelay/node.env", "echo no route >&2; exit 255")
	c := s.operator()
	tc.Contains(t, s.refusal(c), "cannot reach m1", "no route", "--force")
	c.Force = true
	tc.Contains(t, s.refusal(c), "locked by first")
}

func TestOfOperatorsWhoStartAtOnceOneGetsTheLock(t *testing.T) {
	s := newLockSite(t)
	var group sync.WaitGroup
	winners := make(chan func(), 6)
	for range cap(winners) {
		group.Go(func() {
			if _, release, err := s.operator().Lock(t.Context(), "operator", false); err == nil {
				winners <- release
			}
		})
	}
	group.Wait()
	close(winners)
	if len(winners) != 1 {
		t.Errorf("%d hold the lock", len(winners))
	}
	for release := range winners {
		release()
	}
}
