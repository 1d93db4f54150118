package update

import (
	"fmt"
	"sync"
	"testing"

	tc "github.com/firelay-project/firelay/internal/testcluster"
)

const twoMasters = tc.Head + tc.Nodes + "  - {name: m2, role: master, ip: 192.0.2.12}\n"

// hold takes the lock for a colleague, and leaves w1 with something to update.
func (s *site) hold(holder string, seize bool) (u *Updater, release func()) {
	s.t.Helper()
	s.nodes["w1"].Write("/etc/hostname", "drifted")
	u = s.updater()
	_, release, err := u.Lock(s.t.Context(), holder, seize)
	tc.Check(s.t, err)
	s.t.Cleanup(release)
	return u, release
}

func TestTheLockNamesItsHolderAndEndsByItself(t *testing.T) {
	s := newSite(t, twoMasters)
	_, release := s.hold("first\toperator", false)
	tc.Contains(t, fmt.Sprint(s.update("w1")), "locked by first operator", "in 120 s", "--break-lock")
	release()
	tc.Check(t, s.update("w1"))

	asleep, _ := s.hold("second", false)
	for _, n := range s.nodes {
		n.Write("/proc/uptime", "1120.00 0\n")
	}
	tc.Check(t, s.update("w1"))
	tc.Contains(t, fmt.Sprint(asleep.lock.renew(t.Context())), "lost the lock", "tester has taken it")
}

func TestABrokenLockStopsItsHolder(t *testing.T) {
	s := newSite(t, twoMasters)
	first, releaseFirst := s.hold("first", false)
	nodes, err := first.Inspect(t.Context(), s.selection(first, []string{"w1"}))
	tc.Check(t, err)
	s.hold("second", true)
	tc.Contains(t, fmt.Sprint(first.Apply(t.Context(), nodes)), "second has taken it")
	tc.Contains(t, s.nodes["w1"].Read("/etc/hostname"), "drifted")
	releaseFirst()
	tc.Contains(t, fmt.Sprint(s.update()), "locked by second")
}

func TestTheLockHoldsWhileAMasterIsDown(t *testing.T) {
	s := newSite(t, twoMasters)
	s.hold("first", false)
	s.login["m1 take"] = "echo no route >&2; exit 255"
	tc.Contains(t, fmt.Sprint(s.update("w1")), "cannot reach m1", "no route", "--force")
	u := s.updater()
	u.Force = true
	tc.Contains(t, fmt.Sprint(s.updateWith(t.Context(), u, "w1")), "locked by first")
}

func TestOfOperatorsWhoStartAtOnceOneGetsTheLock(t *testing.T) {
	s := newSite(t, twoMasters)
	var group sync.WaitGroup
	winners := make(chan func(), 6)
	for range cap(winners) {
		u := s.updater()
		group.Go(func() {
			if _, release, err := u.Lock(t.Context(), "operator", false); err == nil {
				winners <- release
			}
		})
	}
	group.Wait()
	if close(winners); len(winners) != 1 {
		t.Errorf("%d hold the lock", len(winners))
	}
	for release := range winners {
		release()
	}
}
