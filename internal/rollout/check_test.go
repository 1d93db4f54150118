package rollout

import (
	"context"
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	"github.com/firelay-project/firelay/internal/feature"
	"github.com/firelay-project/firelay/internal/health"
	"github.com/firelay-project/firelay/internal/plan"
	"github.com/firelay-project/firelay/internal/remote"
	tc "github.com/firelay-project/firelay/internal/testcluster"
	"github.com/firelay-project/firelay/internal/testremote"
)

func TestACheckWaitsForEachSignOfHealth(t *testing.T) {
	const rolledOut = `{"metadata":{"generation":1},"status":{"observedGeneration":1}}`
	type node = testremote.Node
	for name, test := range map[string]struct {
		is       func(n *node, since time.Duration, restarts int)
		want     string
		restarts int
		reports  int
	}{
		"a slow server": {is: func(n *node, since time.Duration, _ int) {
			if since < 50*time.Second {
				n.Silent = []string{"etcd"}
			}
		}},
		"a server that fails after its start": {want: "its member is unhealthy", reports: 1, is: func(n *node, since time.Duration, _ int) {
			if since > 5*time.Second {
				n.Silent = []string{"etcd"}
			}
		}},
		"a lease from before":   {want: "does not renew", reports: 1, is: func(n *node, _ time.Duration, _ int) { n.Heartbeat = time.Unix(1, 0) }},
		"a node that stays out": {want: "not Ready", reports: 1, is: func(n *node, _ time.Duration, _ int) { n.Ready = "False" }},
		"a node that was given up": {restarts: 1, is: func(n *node, _ time.Duration, restarts int) {
			if restarts == 0 {
				n.Ready = remote.Unknown
			}
		}},
		"a unit that fails late, with no kubelet": {want: "app is not running", reports: 1, is: func(n *node, since time.Duration, _ int) {
			delete(n.Units, kubeletUnit)
			if since > 2*time.Second {
				n.Units["app"] = "failed"
			}
		}},
		"a slow control plane": {reports: 2, is: func(n *node, since time.Duration, _ int) {
			if since < 170*time.Second {
				n.Objects = nil
			}
		}},
		"no control plane": {want: "it does not exist", reports: 3, is: func(n *node, _ time.Duration, _ int) { n.Objects = nil }},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				start, restarts := time.Now(), 0
				runner := testremote.Runner(func(_ context.Context, _ *plan.Machine, c remote.Command) (string, error) {
					if c.Name == "restart" {
						restarts++
						return "", nil
					}
					n := &node{
						Files: []string{"/member"}, Units: map[string]remote.UnitState{kubeletUnit: "active", "app": "active"},
						Heartbeat: time.Now().Truncate(10 * time.Second), Ready: remote.True, Objects: map[string]string{"api": rolledOut},
					}
					test.is(n, time.Since(start), restarts)
					return n.Answer(c)
				})
				c := &Cluster{Patience: time.Minute, Judge: health.Judge{Runner: runner, Needs: feature.Health{
					Servers: []feature.Server{{Name: "etcd", With: "/member"}}, Workloads: []feature.Workload{{Name: "api", Vital: true}},
				}}}
				var reports []string
				c.Report = func(_ *plan.Machine, event string) { reports = append(reports, event) }
				err := c.Recovered(t.Context(), &plan.Machine{}, Restarted{Units: []string{"app"}, Manifests: true})
				tc.Contains(t, fmt.Sprint(err), test.want)
				if (err == nil) != (test.want == "") || restarts != test.restarts || len(reports) != test.reports {
					t.Errorf("%d restarts, the reports %q, and %v", restarts, reports, err)
				}
				for _, report := range reports {
					tc.Contains(t, report, "still waiting: ", test.want)
				}
			})
		})
	}
}
