package rollout

import (
	"context"
	"fmt"
	"strings"
	"testing"

	"github.com/firelay-project/firelay/internal/health"
	"github.com/firelay-project/firelay/internal/plan"
	"github.com/firelay-project/firelay/internal/remote"
	tc "github.com/firelay-project/firelay/internal/testcluster"
	"github.com/firelay-project/firelay/internal/testremote"
)

func TestTheGateCountsMembersThatHaveLeftTheFile(t *testing.T) {
	for healths, want := range map[string]string{"true true true": "<nil>", "true true true true false": "<nil>", "true true true false false": "2 healthy members of 5"} {
		var members, answers []string
		for i, healthy := range strings.Fields(healths) {
			members = append(members, fmt.Sprintf(`{"ID":%d,"name":"m%[1]d","clientURLs":["%[1]d"]}`, i+1))
			answers = append(answers, fmt.Sprintf(`{"endpoint":"%d","health":%s}`, i+1, healthy))
		}
		runner := testremote.Runner(func(_ context.Context, _ *plan.Machine, c remote.Command) (string, error) {
			return map[string]string{
				"members": `{"members":[` + strings.Join(members, ",") + "]}", "endpoints": "health\t[" + strings.Join(answers, ",") + "]\n",
			}[c.Name], nil
		})
		c := &Cluster{Plan: newPlan(0, 3, 0), Judge: health.Judge{Runner: runner}, lock: &lock{}}
		c.Plan.KubernetesEtcd.Members = c.Plan.Masters
		tc.Contains(t, fmt.Sprint(c.gate(t.Context(), c.Plan.Masters[0])), want)
	}
}
