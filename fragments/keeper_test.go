package fragments_test

import (
	"bufio"
	"fmt"
	"io"
	"path"
	"slices"
	"strings"
	"syscall"
	"testing"

	tc "github.com/firelay-project/firelay/internal/testcluster"
	"github.com/firelay-project/firelay/internal/testnode"
)

const (
	apiServer         = "kube-apiserver"
	controllerManager = "kube-controller-manager"
	scheduler         = "kube-scheduler"
	sparePods         = "/etc/kubernetes/bootstrap-manifests/"
	livePods          = "/etc/kubernetes/manifests/"
)

// Once unset, SECONDS is a plain variable. Time then passes only in sleep, which waits for the test.
const keeperClock = `unset SECONDS; SECONDS=0
sleep() { SECONDS=$((SECONDS + $1)); echo "@$SECONDS"; read -r || exit; }
kill() { echo "signals a process"; builtin kill "$@"; }
sleep 0
source /opt/bin/firelay-keeper `

// keeper is the keeper of the master m1, and the world that it sees.
type keeper struct {
	*testnode.Node
	t       *testing.T
	resume  io.Writer
	output  *bufio.Scanner
	now     int
	said    string
	leaders map[string]string // The node that renews each component's lease, if one does.
	leases  map[string]string
	world   func() // What happens whenever the keeper sleeps.
}

// newKeeper starts with an API, leaders on m2, and these bootstrap pods running.
func newKeeper(t *testing.T, command string, live ...string) *keeper {
	t.Helper()
	t.Parallel()
	k := &keeper{
		Node: testnode.New(t), t: t, world: func() {},
		leaders: map[string]string{controllerManager: "m2", scheduler: "m2"}, leases: map[string]string{},
	}
	k.Install("firelay-keeper", "firelay-pods")
	k.Env = []string{"NODE_NAME=m1"}
	k.Mkdir(path.Clean(livePods))
	for _, component := range []string{apiServer, controllerManager, scheduler} {
		k.Write(sparePods+component+".yaml", component)
	}
	for _, component := range live {
		k.Write(sparePods+component+".yaml", component)
		k.Write(livePods+component+".yaml", component)
	}
	k.Fake("sync", "")
	k.Fake("/opt/bin/firelay-etcd", `[[ ! -e /test/sick-member && ($* != *--cluster || ! -e /test/sick-peer) ]]`)
	k.Fake("/opt/bin/firelay-kubectl", `[[ ! -e /test/no-api ]] || exit 1
shift 3
case "$1 $2" in
  "get leases") cat /test/leases ;;
  "get pods") if [[ $6 == *=Failed ]]; then cat /test/failed; else cat "/test/pods/${4#*=}@${6#*=}"; fi ;;
  "delete --raw") echo "$3" >/test/deleted && [[ ! -e /test/webhook ]] && rm /test/failed ;;
  "create configmap") [[ ! -e /test/turn ]] && echo "${4##*=} uid" >/test/turn ;;
  "get configmap") cat /test/turn ;;
  "delete configmap") rm -f /test/turn ;;
  "annotate --overwrite") echo "annotates $3 $4" ;;
  *) exit 1 ;;
esac`)
	cmd := k.Command(keeperClock + command)
	resume, err := cmd.StdinPipe()
	tc.Check(t, err)
	output, err := cmd.StdoutPipe()
	tc.Check(t, err)
	cmd.Stderr = cmd.Stdout
	tc.Check(t, cmd.Start())
	t.Cleanup(func() { _ = syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL); _ = cmd.Wait() }) // It may have ended.
	k.resume, k.output = resume, bufio.NewScanner(output)
	k.awaitSleep()
	return k
}

// awaitSleep reports whether the keeper went to sleep, and did not end.
func (k *keeper) awaitSleep() bool {
	for k.output.Scan() {
		if _, err := fmt.Sscanf(k.output.Text(), "@%d", &k.now); err == nil {
			return true
		}
		k.said += k.output.Text() + "\n"
	}
	return false
}

// tick lets the keeper run until it next sleeps.
func (k *keeper) tick() bool {
	k.world()
	var leases string
	for component, node := range k.leaders {
		k.leases[component] = fmt.Sprintf("%s time-%d %s_uid\n", component, k.now, node)
	}
	for _, lease := range k.leases {
		leases += lease
	}
	k.Write("/test/leases", leases)
	_, err := fmt.Fprintln(k.resume)
	tc.Check(k.t, err)
	return k.awaitSleep()
}

// after lets time pass, and checks which bootstrap pods run then, and that no other ran in between.
func (k *keeper) after(seconds int, want ...string) {
	k.t.Helper()
	before := k.live()
	for end := k.now + seconds; k.now < end; {
		if !k.tick() {
			k.t.Fatalf("the keeper ended:\n%s", k.said)
		}
		for _, component := range k.live() {
			if !slices.Contains(before, component) && !slices.Contains(want, component) {
				k.t.Fatalf("after %d s the bootstrap %s runs:\n%s", k.now, component, k.said)
			}
		}
	}
	if got := k.live(); !slices.Equal(got, want) {
		k.t.Fatalf("after %d s the bootstrap pods are %q, not %q:\n%s", k.now, got, want, k.said)
	}
}

func (k *keeper) live() []string {
	return slices.DeleteFunc([]string{"etcd", apiServer, controllerManager, scheduler}, func(component string) bool {
		return !k.Has(livePods + component + ".yaml")
	})
}

// report sets what the API says of a node's pod: its deletion time, if it has one, and whether it is ready.
func (k *keeper) report(component, node, status string) {
	k.Write("/test/pods/"+component+"@"+node, status+"\n")
}

func (k *keeper) signalled() bool { return strings.Contains(k.said, "signals a process") }

func TestKeeperRecoversWithNoAPI(t *testing.T) {
	k := newKeeper(t, "run")
	k.Write(sparePods+"etcd.yaml", "etcd")
	etcd := k.Pod("kube-system", "hosted/etcd")
	k.Write("/test/no-api", "")
	k.after(16)
	k.after(4, apiServer, controllerManager, scheduler) // A second etcd could not share the data folder.
	etcd.Kill()
	k.after(16, "etcd", apiServer, controllerManager, scheduler)
}

func TestKeeperPutsBackWhatLostItsLease(t *testing.T) {
	k := newKeeper(t, "run")
	k.after(36)
	delete(k.leaders, scheduler)
	k.after(28)
	k.after(4, scheduler)
}

func TestKeeperCountsALeasesTimeOnlyWithAnAPI(t *testing.T) {
	k := newKeeper(t, "run")
	k.after(4)
	delete(k.leaders, controllerManager)
	for range 2 { // Each is too short for a recovery.
		k.Write("/test/no-api", "")
		k.after(12)
		k.Remove("/test/no-api")
		k.after(12)
	}
	k.after(12)
	k.after(4, controllerManager) // An API that comes and goes does not put it off for ever.
}

// The hand-over of a lone etcd takes the API away, while the keeper is busy with it.
func TestKeeperDoesNotCountEtcdsHandOver(t *testing.T) {
	k := newKeeper(t, "run", "etcd")
	k.gateEtcd(func() { k.Pod("kube-system", "hosted/etcd"); k.Write("/test/sick-member", "") })
	k.leases[controllerManager] = controllerManager + " before m1_uid\n"
	delete(k.leaders, controllerManager)
	k.after(60)
	k.Remove("/test/sick-member")
	k.after(24)
}

func TestKeeperHandsOverToAReplacementThatStaysUp(t *testing.T) {
	for _, component := range []string{apiServer, controllerManager, scheduler} {
		t.Run(component, func(t *testing.T) {
			k := newKeeper(t, "run", component)
			k.leaders[component] = "m1"
			k.report(component, "m1", "True")
			first := k.Pod("kube-system", "hosted/"+component)
			k.after(12, component)
			first.Kill()
			k.Pod("kube-system", "hosted/"+component)
			k.after(16, component)
			for _, status := range []string{"False", "2030-01-01T00:00:00ZTrue"} {
				k.report(component, "m1", status)
				k.after(4, component)
			}
			k.report(component, "m1", "True")
			k.after(4)
		})
	}
}

// After a power cut, the API still has the old leader's lease, and calls its pod ready.
func TestKeeperHandsOverOnlyToALeaderThatLives(t *testing.T) {
	k := newKeeper(t, "run", scheduler)
	delete(k.leaders, scheduler)
	k.leases[scheduler] = scheduler + " long-ago m2_uid\n"
	k.report(scheduler, "m2", "True")
	k.after(8, scheduler)
	k.leaders[scheduler] = "m3" // Its own bootstrap pod leads.
	k.after(8, scheduler)
	k.leaders[scheduler] = "m2"
	k.after(4)
}

func TestKeeperIgnoresPodsOfOtherNamespaces(t *testing.T) {
	k := newKeeper(t, "run", "etcd", apiServer)
	k.report(apiServer, "m1", "True")
	for _, marker := range []string{"hosted/" + apiServer, "hosted/etcd", "gate/etcd"} {
		k.Pod("default", marker)
	}
	if k.after(24, "etcd", apiServer); k.signalled() {
		t.Error("it signalled a stranger")
	}
}

func TestKeeperFollowsAnUpdate(t *testing.T) {
	k := newKeeper(t, "run", apiServer)
	k.Write(sparePods+apiServer+".yaml", "newer")
	k.Write(sparePods+scheduler+".yaml", "newer")
	k.after(4, apiServer)
	tc.Contains(t, k.Read(livePods+apiServer+".yaml"), "newer")
}

func TestKeeperEndsASurge(t *testing.T) {
	k := newKeeper(t, "run")
	k.Pod("kube-system", "hosted/"+apiServer)
	k.Pod("kube-system", "hosted/"+apiServer)
	if k.after(32); k.said != "" {
		t.Errorf("too early: %s", k.said)
	}
	if k.after(8); k.said != "annotates daemonset kube-apiserver\n" {
		t.Errorf("want one annotation, got: %s", k.said)
	}
}

func TestKeeperClearsFailedPods(t *testing.T) {
	k := newKeeper(t, "run")
	if k.after(20); k.Has("/test/deleted") {
		t.Error("it deleted pods while none had failed")
	}
	k.Write("/test/failed", "kube-apiserver NodeAffinity\nkube-scheduler OutOfcpu\nkube-apiserver NodeAffinity\n")
	k.Write("/test/webhook", "")
	k.after(20)
	tc.Contains(t, k.said, "2 kube-apiserver NodeAffinity", "1 kube-scheduler OutOfcpu", "could not delete them all")
	k.Remove("/test/webhook")
	if k.after(20); k.Has("/test/failed") {
		t.Error("it did not try again")
	}
	tc.Contains(t, k.Read("/test/deleted"), "/kube-system/pods?labelSelector=k8s-app+in+(kube-apiserver,kube-controller-manager,kube-scheduler)"+
		"&fieldSelector=spec.nodeName=m1,status.phase=Failed\n")
}

// gateEtcd plays the kubelet for a bootstrap etcd, and for the pod that waits behind its gate.
// Once the gate has ended, next starts that etcd, or does not.
func (k *keeper) gateEtcd(next func()) {
	static, gate := k.Pod("kube-system", "static/etcd"), k.Pod("kube-system", "gate/etcd")
	k.world = func() {
		if k.signalled() && gate != nil {
			_, _ = gate.Wait() // The signal is its error.
			gate = nil
			tc.Contains(k.t, k.Read("/test/turn"), "m1")
			next()
		}
		if !k.Has(livePods+"etcd.yaml") && !static.Ended() {
			static.Kill()
		}
	}
}

func TestKeeperHandsEtcdOverInItsTurn(t *testing.T) {
	k := newKeeper(t, "run", "etcd")
	k.gateEtcd(func() { k.Pod("kube-system", "hosted/etcd") })
	k.Write("/test/sick-peer", "")
	if k.after(8, "etcd"); k.signalled() || k.Has("/test/turn") {
		t.Fatal("it began while a member was down")
	}
	k.Remove("/test/sick-peer")
	k.Write("/test/turn", "m2 uid")
	if k.after(8, "etcd"); k.signalled() {
		t.Fatal("it began in another's turn")
	}
	k.Remove("/test/turn")
	if k.after(12); k.Has("/test/turn") {
		t.Error("it kept the turn")
	}
}

func TestKeeperTakesTheTurnOfAMasterThatDied(t *testing.T) {
	k := newKeeper(t, "run", "etcd")
	k.gateEtcd(func() { k.Pod("kube-system", "hosted/etcd") })
	k.Write("/test/turn", "m2 uid")
	k.after(60, "etcd")
	tc.Contains(t, k.Read("/test/turn"), "m2")
	k.after(16)
}

func TestKeeperKeepsEtcdIfNoneComesThroughTheGate(t *testing.T) {
	k := newKeeper(t, "run", "etcd")
	k.gateEtcd(func() {})
	if k.after(48, "etcd"); !k.signalled() || k.Has("/test/turn") {
		t.Errorf("want an attempt that gives its turn up:\n%s", k.said)
	}
}

func TestKeeperPutsEtcdBackIfItsReplacementDies(t *testing.T) {
	k := newKeeper(t, "run", "etcd")
	var hosted *testnode.Process
	k.gateEtcd(func() { hosted = k.Pod("kube-system", "hosted/etcd") })
	k.after(4)
	hosted.Kill()
	k.Write("/test/sick-member", "")
	k.after(96, "etcd")
}

// With no bootstrap etcd there is nothing to wait for, and there may be no API to ask.
func TestKeeperOpensTheGateAfterAReboot(t *testing.T) {
	k := newKeeper(t, "run")
	k.Write("/test/no-api", "")
	gate := k.Pod("kube-system", "gate/etcd")
	if k.after(4); !k.signalled() {
		t.Fatal("the gate stays shut")
	}
	_, err := gate.Wait()
	tc.Contains(t, fmt.Sprint(err), "terminated")
}

func TestKeeperWaitsForTheLastBootstrapPod(t *testing.T) {
	k := newKeeper(t, "wait", scheduler)
	k.Write(livePods+"api-proxy.yaml", "")
	k.after(4, scheduler)
	if k.Remove(livePods + scheduler + ".yaml"); k.tick() {
		t.Error("it still waits")
	}
}
