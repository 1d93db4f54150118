package upkeep

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/firelay-project/firelay/config"
	"github.com/firelay-project/firelay/internal/health"
	"github.com/firelay-project/firelay/internal/plan"
	"github.com/firelay-project/firelay/internal/remote"
	"github.com/firelay-project/firelay/internal/rollout"
	tc "github.com/firelay-project/firelay/internal/testcluster"
	"github.com/firelay-project/firelay/internal/testremote"
)

// machines reboot in memory, each in a minute.
type machines struct {
	api    testremote.Kubernetes
	onCall func()

	sync.Mutex
	boots  map[config.Name]int
	roster string
	backAt map[config.Name]time.Time
}

func newMachines() *machines {
	ms := &machines{boots: map[config.Name]int{}, backAt: map[config.Name]time.Time{}, onCall: func() {}}
	ms.api.Nodes = map[string]*testremote.NodeObject{"m1": {}, "w1": {}, "w2": {}}
	return ms
}

func (ms *machines) run(_ context.Context, m *plan.Machine, c remote.Command) (string, error) {
	ms.Lock()
	defer ms.Unlock()
	if time.Now().Before(ms.backAt[m.Name]) {
		return "", &remote.ExitError{Code: 255, Output: "no route to host"}
	}
	ms.onCall()
	switch c.Name {
	case "lock":
		return "", nil
	case "roster":
		ms.roster = string(c.Input)
		return "", nil
	case "reboot":
		ms.boots[m.Name]++
		ms.backAt[m.Name] = time.Now().Add(time.Minute)
		return "", &remote.ExitError{Code: 255, Began: true}
	case "members":
		return "{}", nil
	case "endpoints":
		return "", nil
	case "system":
		return fmt.Sprintf("boot\t%d\n%s", ms.boots[m.Name], ms.roster), nil
	}
	if results, isAPI, err := ms.api.Answer(c); isAPI {
		return results, err
	}
	return (&testremote.Node{Ready: remote.True}).Answer(c)
}

func (ms *machines) reboot(ctx context.Context, p *plan.Plan, release config.OSVersion) error {
	r := &Rebooter{Release: release, Cluster: &rollout.Cluster{
		Plan: p, Judge: health.Judge{Runner: testremote.Runner(ms.run)}, Command: "reboot", Batch: 5, Patience: 5 * time.Minute, Report: func(*plan.Machine, string) {},
	}}
	ctx, unlock, err := r.Lock(ctx, "operator", false)
	if err != nil {
		return err
	}
	defer unlock()
	boots, err := r.Inspect(ctx, p.Machines)
	if err != nil {
		return err
	}
	return r.Apply(ctx, boots)
}

func TestAnInterruptedRebootGoesOnWithTheNodesThatAreLeft(t *testing.T) {
	p := tc.New(t, tc.Head+tc.Nodes+"  - {name: w2, role: worker}\n").Render().Plan
	for at, struck := 1, true; struck; at++ {
		synctest.Test(t, func(t *testing.T) {
			ms, calls := newMachines(), 0
			ctx, interrupt := context.WithCancel(t.Context())
			defer interrupt()
			ms.onCall = func() {
				if calls++; calls == at {
					interrupt()
				}
			}
			first := ms.reboot(ctx, p, "")
			struck, ms.onCall = first != nil, func() {}
			if struck {
				time.Sleep(time.Minute)
				tc.Check(t, ms.reboot(t.Context(), p, ""))
			}
			tc.Check(t, ms.reboot(t.Context(), p, "")) // A reboot of its own.
			for name, n := range ms.api.Nodes {
				if boots := ms.boots[config.Name(name)]; boots != 2 || n.CordonedBy != "" {
					t.Errorf("at call %d: %s has had %d boots, and is cordoned by %q. The first run said: %v", at, name, boots, n.CordonedBy, first)
				}
			}
		})
	}
}

func TestWhatCannotBeRebootedOrUpgradedIsRefused(t *testing.T) {
	const fromRAM = "boot: {url: 'http://192.0.2.1:8080'}\n"
	for _, test := range []struct {
		file    string
		release config.OSVersion
		want    string
	}{
		{fromRAM + strings.Replace(tc.Nodes, ".11}", ".11, mac: '52:54:00:00:00:01'}", 1), "", "m1 runs from RAM, so a reboot costs etcd"},
		{fromRAM + strings.Replace(tc.Nodes, ".21}", ".21, mac: '52:54:00:00:00:01'}", 1), "1.2.3", "w1 runs from RAM, so change os.version"},
		{strings.Replace(tc.Nodes, ".21}", ".21, os: fcos}", 1), "1.2.3", "m1 runs flatcar and w1 runs fcos"},
		{strings.Replace(tc.Nodes, ".21}", ".21, os: cloud-init}", 1), "1.2.3", "w1 runs neither"},
	} {
		tc.Contains(t, fmt.Sprint(newMachines().reboot(t.Context(), tc.New(t, tc.Head+test.file).Render().Plan, test.release)), test.want)
	}
}

func TestNoMemberLeavesAtTheCostOfTheQuorum(t *testing.T) {
	// The first of each list leaves. It is healthy (h), dead (d) or a learner (l).
	for members, want := range map[string]string{
		"hhh": "<nil>", "dhh": "<nil>", "hh": "<nil>", "hhhhd": "<nil>", "lh": "<nil>",
		"hhd": "would lose its quorum: 1 of 2", "h": "would lose its quorum", "hl": "would lose its quorum", "hhhdd": "2 of 4", "ddh": "has no quorum",
	} {
		etcd := &health.Etcd{}
		for i, state := range members {
			etcd.List = append(etcd.List, remote.Member{ID: uint64(i), Name: fmt.Sprint("m", i), IsLearner: state == 'l', Health: remote.MemberHealth{Healthy: state != 'd'}})
		}
		tc.Contains(t, members+": "+fmt.Sprint(checkQuorum(etcd, &plan.Machine{Node: config.Node{Name: "m0"}})), want)
	}
}
