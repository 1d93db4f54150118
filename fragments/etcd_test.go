package fragments_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	tc "github.com/firelay-project/firelay/internal/testcluster"
	"github.com/firelay-project/firelay/internal/testnode"
)

// etcdPrograms builds the real etcd, which the lab pins. They stay in Go's build cache.
var etcdPrograms = sync.OnceValues(func() (map[string]string, error) {
	programs := map[string]string{}
	for name, tool := range map[string]string{"etcd": "server", "etcdctl": "etcdctl", "etcdutl": "etcdutl"} {
		path, err := exec.Command("env", "CGO_ENABLED=0", "go", "tool", "-C", "../internal/lab/tools/etcd", "-n", "go.etcd.io/etcd/"+tool+"/v3").Output()
		if err != nil {
			return nil, fmt.Errorf("building %s with go tool: %w", name, err)
		}
		programs[name] = strings.TrimSpace(string(path))
	}
	return programs, nil
})

// etcdSite is a cluster file whose masters run their rendered etcd configs on loopback addresses.
type etcdSite struct {
	t       *testing.T
	cluster *tc.Cluster
	common  *testnode.Node // Holds the programs, and a certificate for all.
	subnet  string
	keys    string // More of the cluster file.
}

var etcdSites atomic.Int32

func newEtcdSite(t *testing.T, masters ...int) *etcdSite {
	t.Helper()
	t.Parallel()
	s := &etcdSite{t, tc.New(t, ""), testnode.New(t), fmt.Sprintf("127.%d.%d.", 1+os.Getpid()%250, etcdSites.Add(1)%250), ""}
	programs, err := etcdPrograms()
	tc.Check(t, err)
	for name, path := range programs { // The cache may be closed to the user who runs the scripts.
		tc.Check(t, exec.Command("install", path, s.common.Path("/"+name)).Run())
	}
	s.common.Must(`openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout key -out crt -subj /CN=etcd:peer \
		-addext "subjectAltName=IP:127.0.0.1$(printf ,IP:%s ` + s.subnet + `{1,10}{1..5})"`)
	s.render(masters...)
	return s
}

func (s *etcdSite) render(masters ...int) {
	s.t.Helper()
	text := tc.Head + s.keys + "nodes:\n"
	for _, i := range masters {
		text += fmt.Sprintf("  - {name: m%d, role: master, ip: 192.0.2.1%[1]d}\n", i)
	}
	s.cluster.Write("cluster.yaml", text)
	s.cluster.Render()
}

type member struct {
	*testnode.Node
	t    *testing.T
	unit *testnode.Process
}

// install gives a master a blank disk with its config of the last render.
func (s *etcdSite) install(i int) *member {
	s.t.Helper()
	m := &member{Node: testnode.New(s.t), t: s.t}
	moved := strings.NewReplacer("192.0.2.", s.subnet, "127.0.0.1", fmt.Sprint(s.subnet, 100+i), ":23", ":223", "=+/", "=/")
	for _, path := range []string{"/etc/etcd/etcd.yaml", "/etc/firelay/etcd.env", "/etc/systemd/system/etcd.service"} {
		m.Write(path, m.Relocate(moved.Replace(s.cluster.File(fmt.Sprint("m", i), path))))
	}
	for _, name := range []string{"ca.crt", "server.crt", "server.key", "peer.crt", "peer.key"} {
		m.Link("/etc/etcd/pki/"+name, s.common.Path("/"+filepath.Ext(name)[1:]))
	}
	for _, name := range []string{"etcd", "etcdctl", "etcdutl"} {
		m.Link("/opt/bin/"+name, s.common.Path("/"+name))
	}
	m.Install("firelay-etcd", "firelay-pods")
	m.Fake("install", `mkdir -p "${@: -1}"`) // Only root can give a folder away.
	m.Fake("chown", "")
	m.Fake("systemctl", `[[ $1 != is-active ]]`)
	return m
}

func (s *etcdSite) boot(i int) *member { return s.install(i).start() }

// start runs the commands of etcd.service, as systemd would.
func (m *member) start() *member {
	m.unit = m.Start(`step() { eval "$(sed -n "s/^$1=//p" /etc/systemd/system/etcd.service)"; }
		until step ExecStartPre; do sleep 1; done
		echo prepared
		until step ExecStart 2>/test/etcd.log; do sleep 1; done &
		step ExecStartPost && echo started
		wait`)
	return m
}

func (m *member) ctl(args string) (output string) {
	m.t.Helper()
	testnode.Eventually(m.t, func() (err error) {
		if output, err = m.Run("/opt/bin/firelay-etcd ctl " + args); err != nil {
			return fmt.Errorf("%s: %s\n%s%s", args, output, m.unit.Output(), m.Must("tail -n 5 /test/etcd.log || true"))
		}
		return nil
	})
	return output
}

// waits fails if the member gets ready to start etcd before it has given this reason to wait.
func (m *member) waits(reason string) {
	m.t.Helper()
	testnode.Eventually(m.t, func() error {
		if output := m.unit.Output(); strings.Contains(output, "prepared") {
			m.t.Fatalf("it starts etcd:\n%s%s", output, m.Read("/run/etcd/etcd.yaml"))
		} else if !strings.Contains(output, reason) {
			return fmt.Errorf("no %q in:\n%s", reason, output)
		}
		return nil
	})
}

// oneCluster checks that the members, and no others, vote in a cluster that has the test's key.
func oneCluster(t *testing.T, members ...*member) {
	t.Helper()
	for _, m := range members {
		m.unit.Await("started")
	}
	members[0].ctl("put later write") // etcd saves that a promotion was committed only with the next write.
	for _, m := range members {
		tc.Contains(t, m.ctl("get key"), "kept")
	}
	list := members[0].ctl("member list")
	if strings.Count(list, "\n") != len(members) || strings.Count(list, ", false\n") != len(members) {
		t.Errorf("want %d voters:\n%s", len(members), list)
	}
}

func TestNewEtcdMembersWaitForTheFirstAndJoinAsLearners(t *testing.T) {
	s := newEtcdSite(t, 1)
	m1 := s.boot(1)
	m1.ctl("put key kept")
	m1.unit.Kill()
	s.render(1, 2, 3)
	m2, m3 := s.boot(2), s.boot(3)
	m2.waits("m1 does not answer, m3 is blank")
	m3.waits("m1 does not answer, m2 is blank")
	oneCluster(t, m1.start(), m2, m3)
	tc.Contains(t, m1.Read("/test/etcd.log"), `"added-peer-is-learner":true`)

	// m1 is installed again from its first config, which knows of no other member.
	m1.unit.Kill()
	s.render(1)
	s.boot(1).waits("config is out of date")
}

func TestAJoinThatIsCutShortCostsNoQuorum(t *testing.T) {
	s := newEtcdSite(t, 1)
	m1 := s.boot(1)
	m1.ctl("put key kept")
	s.render(1, 2)
	m2 := s.install(2)
	m2.Must("/opt/bin/firelay-etcd prepare")
	m1.Must("/opt/bin/firelay-etcd ctl --command-timeout=1m put other value")
	oneCluster(t, m1, m2.start())
}

func TestWipedFoundersNeverStartEmpty(t *testing.T) {
	s := newEtcdSite(t, 1, 2, 3)
	m1, m2, m3 := s.boot(1), s.boot(2), s.boot(3)
	m1.ctl("put key kept")
	oneCluster(t, m1, m2, m3)
	m1.Must("/opt/bin/firelay-etcd snapshot")
	stop := func() {
		for _, m := range []*member{m1, m2, m3} {
			m.unit.Kill()
		}
	}

	stop()
	m3 = s.boot(3)
	m3.waits("m1 does not answer, m2 does not answer")
	m1.start()
	m3.waits("m1 has data")
	oneCluster(t, m1, m2.start(), m3)

	// Two blank members would be a quorum, beside the third's data or its restored snapshot.
	stop()
	m1.start()
	m2, m3 = s.boot(2), s.boot(3)
	m2.waits("m1 has data, m3 is blank")
	stop()
	restore := "/opt/bin/firelay-etcd restore " + m1.Path("/var/lib/etcd-snapshots/*.db")
	m1.Must(restore)
	m1.start()
	m2.start()
	m3.start().waits("m1 has data, m2 is blank")
	m2.unit.Kill()
	m2.Must(restore)
	oneCluster(t, m1, m2.start(), m3)
}

// The kubelet restarts a pod with no prepare, from the config that the boot wrote.
func TestAFounderFoundsOnlyOnce(t *testing.T) {
	s := newEtcdSite(t, 1)
	m1 := s.boot(1)
	m1.unit.Await("started")
	m1.unit.Kill()
	m1.Remove("/var/lib/etcd/member")
	tc.Contains(t, m1.Read("/run/etcd/etcd.yaml"), "initial-cluster-state: existing")
	m1.Start("/opt/bin/etcd --config-file=/run/etcd/etcd.yaml 2>&1; sleep infinity").Await("cannot fetch cluster info")
}

func TestAMemberWithItsLogElsewhereHasData(t *testing.T) {
	s := newEtcdSite(t, 1)
	s.keys = "etcd: {config: {wal-dir: /var/lib/etcd/log}}\n"
	s.render(1, 2)
	m1, m2 := s.boot(1), s.boot(2)
	m1.ctl("put key kept")
	m2.ctl("get key")
	m1.Must("/opt/bin/firelay-etcd snapshot")
	m2.unit.Kill()
	if output := m2.Must("timeout 60 /opt/bin/firelay-etcd prepare"); output != "" {
		t.Errorf("it takes itself for blank: %s", output)
	}
	m2.start().ctl("del key")
	for _, m := range []*member{m1, m2} {
		m.unit.Kill()
		m.Must("/opt/bin/firelay-etcd restore " + m1.Path("/var/lib/etcd-snapshots/*.db"))
	}
	oneCluster(t, m1.start(), m2.start())

	// update reads the data's format from the file while etcd is down.
	m1.unit.Kill()
	m2.unit.Kill()
	tc.Contains(t, m1.Must("/opt/bin/etcdutl snapshot status /var/lib/etcd/member/snap/db 2>/dev/null | cut -d, -f5"), " 3.6.0")

	// A log that has outlived its data must not bring its old members into a new cluster.
	m1.Remove("/var/lib/etcd/member")
	m2.Remove("/var/lib/etcd/member")
	m2.start()
	if output := m1.start().ctl("get key"); output != "" {
		t.Errorf("the new cluster has %s", output)
	}
	m1.Must("[[ $(ls /var/lib/etcd-snapshots/replaced-*/wal/*.wal | wc -l) == 2 ]]")
}

func TestADeadMemberMustGoBeforeAnotherJoins(t *testing.T) {
	s := newEtcdSite(t, 1, 2, 3)
	m1, m2, m3 := s.boot(1), s.boot(2), s.boot(3)
	m1.ctl("put key kept")
	oneCluster(t, m1, m2, m3)
	m3.unit.Kill()
	s.render(1, 2, 4)
	m4 := s.boot(4)
	m4.waits("remove any member that is gone for good")
	m1.ctl("member remove $(/opt/bin/firelay-etcd ctl member list | grep ' m3,' | cut -d, -f1)")
	oneCluster(t, m1, m2, m4)
}

// A pod may start long after prepare, and etcd refuses a list of members that is out of date.
func TestALearnerThatHasNotStartedJoinsAgainWhenTheMembersChange(t *testing.T) {
	s := newEtcdSite(t, 1, 2)
	m1, m2 := s.boot(1), s.boot(2)
	m1.ctl("put key kept")
	oneCluster(t, m1, m2)
	s.render(1, 2, 3)
	m3 := s.install(3)
	m3.Must("/opt/bin/firelay-etcd prepare")
	promote := m3.Start("/opt/bin/firelay-etcd promote || { echo failed; sleep infinity; }")
	promote.Await("etcd has no data yet")
	m1.ctl("member remove $(/opt/bin/firelay-etcd ctl member list | grep ' m2,' | cut -d, -f1)")
	m2.unit.Kill()
	promote.Await("failed")
	oneCluster(t, m1, m3.start())
}

func TestMastersThatWereEditedBeforeTheyBootedFoundACluster(t *testing.T) {
	s := newEtcdSite(t, 1)
	s.render(1, 2, 3)
	early := s.boot(2)
	s.render(2, 4)
	m4 := s.boot(4)
	m4.waits("m2 has another list of members")
	early.unit.Kill()
	m2 := s.boot(2)
	m2.ctl("put key kept")
	oneCluster(t, m2, m4)
}

func TestSnapshotsAreThinnedAndRestoreWantsEtcdStopped(t *testing.T) {
	s := newEtcdSite(t, 1)
	m1 := s.install(1)
	m1.Must("echo KEEP_SNAPSHOTS=2 >>/etc/firelay/etcd.env")
	m1.start().ctl("put key kept")
	if saved := m1.Must("for _ in 1 2 3; do /opt/bin/firelay-etcd snapshot &>/dev/null; done; ls /var/lib/etcd-snapshots"); strings.Count(saved, ".db\n") != 2 {
		t.Errorf("kept:\n%s", saved)
	}
	m1.ctl("del key")
	m1.unit.Kill()

	unit := m1.Read("/etc/systemd/system/etcd.service")
	m1.Remove("/etc/systemd/system/etcd.service") // It is a pod from here on.
	const restore = "/opt/bin/firelay-etcd restore $(ls /var/lib/etcd-snapshots/*.db | tail -n 1)"
	stranger, pod := m1.Pod("default", "hosted/etcd"), m1.Pod("kube-system", "hosted/etcd")
	if output, err := m1.Run(restore); err == nil || !strings.Contains(output, "etcd is running") {
		t.Errorf("restored under a running etcd: %s", output)
	}
	m1.Must("/opt/bin/firelay-etcd stop && " + restore)
	if _, err := pod.Wait(); err == nil || stranger.Ended() {
		t.Error("stop did not end our etcd, and ours alone")
	}
	tc.Contains(t, m1.Calls(), "stop kubelet.service etcd-prepare.service", "start --no-block kubelet.service etcd-prepare.service")
	m1.Write("/etc/systemd/system/etcd.service", unit)
	oneCluster(t, m1.start())
	tc.Contains(t, m1.Must("ls /var/lib/etcd-snapshots"), "replaced-")
}
