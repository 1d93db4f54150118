package update

import (
	"context"
	"errors"
	"fmt"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/firelay-project/firelay/internal/plan"
	tc "github.com/firelay-project/firelay/internal/testcluster"
)

func TestAHungCallIsGivenUp(t *testing.T) {
	s := newSite(t, tc.Head+tc.Nodes)
	u := s.updater()
	u.Patience = 100 * time.Millisecond
	for _, v := range []verb{verbTake, verbInspect, verbHealth, verbApply} {
		for _, hang := range []string{"exec sleep infinity", "while echo banner; do command sleep 0.01; done", "printf '" + begins + "'; exec sleep infinity"} {
			s.login["m1 "+string(v)] = hang
			_, err := u.run(t.Context(), u.Plan.Masters[0], v, nil)
			tc.Contains(t, fmt.Sprint(err), "no answer within --timeout, 100ms")
		}
	}
}

func TestWhatALoginPrintsIsNoAnswer(t *testing.T) {
	s := newSite(t, tc.Head+tc.Nodes)
	s.login["w1 inspect"] = `printf 'inventory\t0\nWelcome'`
	tc.Contains(t, s.plan(), "up to date")

	s.nodes["w1"].Write("/etc/hostname", "drifted")
	for _, code := range []string{"0", "3"} {
		s.login["w1 apply"] = "echo Change your password; exit " + code
		tc.Contains(t, fmt.Sprint(s.update()), "updating w1: exit status "+code+": Change your password")
	}
}

func TestAnInterruptIsNoReasonToForce(t *testing.T) {
	s := newSite(t, twoMasters)
	s.nodes["m1"].Write("/etc/hostname", "drifted")
	for _, v := range []verb{verbTake, verbInspect, verbHealth} {
		u := s.updater()
		ctx, interrupt := context.WithCancel(t.Context())
		direct := u.connect
		u.connect = func(m *plan.Machine, remote string) *exec.Cmd {
			if m.Name == "m2" && callVerb.FindStringSubmatch(remote)[1] == string(v) {
				interrupt()
				return s.nodes["m2"].Command("exit 255")
			}
			return direct(m, remote)
		}
		if err := s.updateWith(ctx, u); !errors.Is(err, context.Canceled) || strings.Contains(err.Error(), "--force") {
			t.Errorf("in %s: %v", v, err)
		}
		interrupt()
	}
	s.nodes["m2"].Write("/test/sick", "")
	tc.Contains(t, fmt.Sprint(s.update()), "stopped before m1, because m2 is not healthy", "--force")
}

// The lab shows it with real ssh, and a user's config that asks for the agent.
func TestNoAgentIsForwarded(t *testing.T) {
	s := newSite(t, tc.Head+tc.Nodes)
	u := s.updater()
	tc.Contains(t, u.ssh(u.Plan.Masters[0], "true").String(), "-o ForwardAgent=no")
	ours, _, _ := strings.Cut(s.Read("out/site/ssh_config"), "Include")
	if strings.Count(ours, "ForwardAgent no") != len(s.nodes) {
		t.Errorf("the user's own config could forward the agent:\n%s", ours)
	}
}
