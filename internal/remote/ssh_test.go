package remote

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/firelay-project/firelay/config"
	"github.com/firelay-project/firelay/internal/plan"
	tc "github.com/firelay-project/firelay/internal/testcluster"
)

// This ssh is a stand-in. The lab counts logins and looks for the agent with the real one.
const fakeSSH = `#!/bin/bash
cd "${0%/*}"
case "${*:1:$#-1}" in
  *ControlMaster=yes*) echo open >>calls; printf '\nfirelay-begins\n\nfirelay-asks \n'; until rm hang-up 2>/dev/null; do read -t 0.05 || (($? > 128)) || exit; done; exit 255 ;;
  *ControlMaster=no*) echo shared >>calls ;;
  *) echo direct >>calls ;;
esac
printf '\nfirelay-begins\n%s' "${*:1:$#-1}"
`

func TestAKeptNodeHasOneConnection(t *testing.T) {
	bin := t.TempDir()
	tc.Check(t, os.WriteFile(filepath.Join(bin, "ssh"), []byte(fakeSSH), 0o755))
	t.Setenv("PATH", bin+":"+os.Getenv("PATH"))
	t.Setenv("TMPDIR", "/tmp")
	s, m := &SSH{Config: "config", KnownHosts: "/100%/hosts", Patience: patience}, &plan.Machine{Node: config.Node{Name: "m1"}}
	call := func() string {
		args, err := s.Run(t.Context(), m, Command{Name: "test"})
		tc.Check(t, err)
		tc.Contains(t, args, "-o ForwardAgent=no", `UserKnownHostsFile="/100%%/hosts"`, "-- m1")
		return args
	}
	call()
	release := s.Keep(m)
	call()
	call()
	s.Keep(m)() // As after a step, which may have changed who can log in.
	call()
	tc.Check(t, os.WriteFile(filepath.Join(bin, "hang-up"), nil, 0o644))
	<-s.connections[m].ended
	call()
	folder := filepath.Dir(s.connections[m].socket)
	release()
	call()
	t.Setenv("TMPDIR", "/nonexistent")
	defer s.Keep(m)()
	call()

	calls, err := os.ReadFile(filepath.Join(bin, "calls"))
	tc.Check(t, err)
	if got := strings.Join(strings.Fields(string(calls)), " "); got != "direct open shared shared open shared open shared direct direct" {
		t.Error(got)
	}
	if _, err := os.Stat(folder); err == nil {
		t.Errorf("%s is left", folder)
	}
}
