package update

import (
	"context"
	"fmt"
	"maps"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/firelay-project/firelay/fragments"
	"github.com/firelay-project/firelay/internal/rollout"
	tc "github.com/firelay-project/firelay/internal/testcluster"
	"github.com/firelay-project/firelay/internal/testnode"
)

const withApp = tc.Head + "roles: {worker: {fragments: [app.bu]}}" + tc.Nodes

// Between these two lies every kind of step.
const (
	oldApp = tc.Butane + `storage:
  directories: [{path: /etc/app, mode: 0750}]
  files: [{path: /etc/app/config, contents: {inline: old}}]
systemd:
  units: [{name: old.service, enabled: true, contents: "[Service]\nExecStart=/bin/true\n[Install]\nWantedBy=a.target"}]
`
	newApp = tc.Butane + `storage:
  directories: [{path: /etc/app, mode: 0700}]
  files: [{path: /etc/app/config, mode: 0640, contents: {inline: new}}]
  links: [{path: "/etc/it's new/link", target: nowhere}]
systemd:
  units: [{name: new.service, enabled: true, contents: "[Service]\nExecStart=/bin/true\n[Install]\nWantedBy=a.target"}]
`
)

// faults counts the commands that change something, and runs FAULT from the one with the number AT.
const faults = `step() {
	local n
	if [[ ! -e /test/struck ]]; then
		echo >>/test/steps && mapfile n </test/steps
		((${#n[@]} != AT)) || { : >/test/struck; eval "$ONCE"; } || return
	fi
	[[ ! -e /test/struck ]] || eval "$FROM_THEN_ON" || return
	command "$@"
}
for name in install ln cp mv rm mkdir tar touch find timeout; do eval "$name() { step $name \"\$@\"; }; export -f $name"; done
export -f step
export `

func allIsWell(context.Context, rollout.Restarted) error { return nil }

func TestAFaultAtAnyStepLeavesTheNodeWhollyOldOrWhollyNew(t *testing.T) {
	for name, fault := range map[string]string{
		"a command fails": "ONCE=false",
		"the node dies":   "ONCE='kill -KILL 0'",
		"the disk fills":  `FROM_THEN_ON='trap "" XFSZ; ulimit -f 0; [[ ! $1 =~ ^(install|ln|cp|mkdir|tar|touch)$ ]]'`,
	} {
		t.Run(name, func(t *testing.T) {
			s := newSite(t, withApp, "app.bu", oldApp)
			first := s.updater().Configs[1]
			old := disk(t, s.nodes["w1"])
			s.Write("app.bu", newApp)
			u := s.updater()
			nodes, err := u.Inspect(t.Context(), u.Plan.Machines[1:])
			tc.Check(t, err)
			tc.Check(t, nodes[0].Take(t.Context(), allIsWell))
			fresh := disk(t, s.nodes["w1"])

			outcomes := map[string]int{}
			for at := 1; ; at++ {
				w1 := install(t, first)
				s.nodes["w1"], s.login["w1 apply"] = w1, fmt.Sprint(faults, "AT=", at, " ONCE= FROM_THEN_ON= ", fault)
				err := nodes[0].Take(t.Context(), allIsWell)
				if !w1.Has("/test/struck") {
					break
				}
				want, outcome := old, "old"
				if name == "the node dies" || w1.Read("/etc/app/config") == "new" {
					if err != nil { // The next run finishes it.
						s.login["w1 apply"] = ""
						err = nodes[0].Take(t.Context(), allIsWell)
					}
					want, outcome = fresh, "new"
				}
				if diff := cmp.Diff(want, disk(t, w1)); diff != "" || (err == nil) != (outcome == "new") {
					t.Fatalf("after a fault at command %d, the node is not wholly %s: %v\n%s", at, outcome, err, diff)
				}
				outcomes[outcome]++
			}
			if t.Log(outcomes); outcomes["new"] == 0 || outcomes["new"]+outcomes["old"] < 30 {
				t.Errorf("too few faults struck: %v", outcomes)
			}
		})
	}
}

func TestOnlyOurOwnPodsAreRestarted(t *testing.T) {
	s := newSite(t, tc.Head+tc.Nodes)
	m1 := s.nodes["m1"]
	ours, stranger := m1.Pod("kube-system", "static/kube-scheduler"), m1.Pod("default", "static/kube-scheduler")
	m1.Write("/etc/kubernetes/scheduler.yaml", "drifted")
	tc.Check(t, s.update())
	if _, err := ours.Wait(); err == nil || stranger.Ended() {
		t.Error("want our scheduler ended, and the stranger left alone")
	}
}

const twoMasters = tc.Head + tc.Nodes + "  - {name: m2, role: master, ip: 192.0.2.12}\n"

func TestANodeThatIsLeftAloneUndoesAndNobodyGoesOnMeanwhile(t *testing.T) {
	s := newSite(t, twoMasters)
	m1 := s.nodes["m1"]
	old := disk(t, m1)
	m1.Fake("/test/units/kubelet.service", ": >/test/reached; until [[ -e /test/go ]]; do command sleep 0.05; done")
	s.Edit("\nnodes:", "  kubelet: {config: {maxPods: 50}}\nnodes:")
	s.overSSH = true
	u := s.updater()
	ctx, interrupt := context.WithCancel(t.Context())
	ended := make(chan error)
	go func() { ended <- s.updateWith(ctx, u) }()
	testnode.Eventually(t, func() error { _, err := m1.Run("ls /test/reached"); return err })
	interrupt()
	tc.Contains(t, fmt.Sprint(<-ended), "the node finishes or undoes its part by itself")
	tc.Contains(t, fmt.Sprint(u.Steady(t.Context(), u.Plan.Masters)), "m1 is not healthy", "an earlier update is still at work here")

	m1.Write("/test/go", "")
	m1.Must("flock /var/lib/firelay/update true")
	if diff := cmp.Diff(old, disk(t, m1)); diff != "" {
		t.Error(diff)
	}
	tc.Contains(t, s.plan(), "m1 is unfinished", "m1 change", "m2 change")
	tc.Check(t, s.update())
	tc.Contains(t, s.plan(), "up to date")
}

func TestANodeThatHearsNothingSaysSo(t *testing.T) {
	s := newSite(t, tc.Head+tc.Nodes)
	s.nodes["w1"].Write("/etc/hostname", "drifted")
	s.login["w1 apply"] = `read() { [[ $2 != -t ]] && builtin read "$@"; }; export -f read`
	tc.Contains(t, fmt.Sprint(s.update()), "w1 heard nothing from here for too long")
	tc.Contains(t, s.nodes["w1"].Read("/etc/hostname"), "drifted")
}

func TestALoginsExitStatusIsNotTheScripts(t *testing.T) {
	s := newSite(t, tc.Head+tc.Nodes)
	s.nodes["w1"].Write("/etc/hostname", "drifted")
	s.login["w1 apply"] = "echo Change your password; exit 3"
	tc.Contains(t, fmt.Sprint(s.update()), "updating w1: exit status 3: Change your password")
}

func TestForceMendsAClusterThatIsDown(t *testing.T) {
	s := newSite(t, twoMasters)
	s.nodes["m1"].Write("/etc/hostname", "drifted")
	s.nodes["m1"].Write("/test/sick", "")
	s.nodes["m2"].Write("/test/sick", "")
	tc.Contains(t, fmt.Sprint(s.update()), "stopped before m1, because m2 is not healthy", "--force")
	u := s.updater()
	u.Force = true
	tc.Check(t, s.updateWith(t.Context(), u))
	tc.Contains(t, s.plan(), "up to date")
}

func TestTheFirewallIsReloadedAndNeverStopped(t *testing.T) {
	s := newSite(t, tc.Head+"network: {firewall: true, nodeCIDR: 192.0.2.0/24}"+tc.Nodes)
	s.Edit("0/24", "0/25")
	tc.Check(t, s.update("w1"))
	tc.Contains(t, s.nodes["w1"].Calls(), "systemctl reload-or-restart -- firelay-firewall.service")
}

func TestDebianAndFlatcarGetTheirCopyOfTheKeys(t *testing.T) {
	s := newSite(t, tc.Head+"ssh: {authorizedKeys: ["+keyA+"]}"+tc.Nodes)
	s.nodes["m1"].Fake("update-ssh-keys", "ls -A /home/core/.ssh/authorized_keys.d >/test/merged")
	s.nodes["w1"].Write("/opt/bin/firelay-debian", "")
	s.Edit(keyA, keyB)
	tc.Check(t, s.update())
	if merged := s.nodes["m1"].Read("/test/merged"); merged != "ignition\n" {
		t.Errorf("Flatcar would take keys from:\n%s", merged)
	}
	tc.Contains(t, s.nodes["w1"].Read("/home/core/.ssh/authorized_keys"), keyB)
	before := disk(t, s.nodes["w1"])
	if tc.Check(t, s.update()); !maps.Equal(before, disk(t, s.nodes["w1"])) {
		t.Error("a second update changed something")
	}
}

func TestTheLastCALeavesTheStoreAndAnUndoneOneToo(t *testing.T) {
	const trusted = "/etc/ssl/certs/firelay.pem"
	s := newSite(t, withApp, "app.bu", oldApp)
	w1 := s.nodes["w1"]
	w1.Fake("update-ca-certificates", "")
	w1.Fake("/test/units/firelay-trust.service", "set -- /etc/firelay/trusted-cas.pem\n"+embedded(fragments.FS, "files/firelay-trust.sh"))
	s.WriteCA("a")
	for _, step := range []struct {
		keys, app string
		trusted   bool
	}{{"trustedCAs: [a.crt]\n", "old", true}, {"", "old", false}, {"trustedCAs: [a.crt]\n", "poison", false}} {
		s.Write("cluster.yaml", withApp+step.keys)
		s.Write("app.bu", strings.Replace(oldApp, "inline: old", "inline: "+step.app, 1))
		if err := s.update("w1"); (err != nil) != (step.app == "poison") || w1.Has(trusted) != step.trusted {
			t.Errorf("%+v: trusted is %t: %v", step, w1.Has(trusted), err)
		}
	}
}

func TestTheLastKeyGoesAndAFailedCopyBlocksNothing(t *testing.T) {
	const keys = "ssh: {authorizedKeys: [" + keyA + "]}"
	s := newSite(t, tc.Head+keys+tc.Nodes)
	w1 := s.nodes["w1"]
	// As Flatcar's program does, this leaves the copy alone when it finds no keys.
	w1.Fake("update-ssh-keys", "cd /home/core/.ssh && keys=$(cat authorized_keys.d/*) && [[ ! -e /test/broken ]] && echo $keys >authorized_keys")
	w1.Write("/test/broken", "")
	s.Edit(keyA, keyB)
	tc.Contains(t, fmt.Sprint(s.update("w1")), "cannot copy the SSH keys")
	w1.Write("/etc/kubernetes/kubelet/config.yaml", "drifted")
	tc.Contains(t, fmt.Sprint(s.update("w1")), "cannot copy the SSH keys")
	tc.Contains(t, w1.Read("/etc/kubernetes/kubelet/config.yaml"), "KubeletConfiguration")
	w1.Remove("/test/broken")
	tc.Check(t, s.update("w1"))
	tc.Contains(t, w1.Read("/home/core/.ssh/authorized_keys"), keyB)

	s.Write("cluster.yaml", tc.Head+tc.Nodes)
	if tc.Check(t, s.update("w1")); w1.Has("/home/core/.ssh/authorized_keys") {
		t.Error("the key still lets its holder in")
	}
}
