package testnode

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	tc "github.com/firelay-project/firelay/internal/testcluster"
)

// patience is the deadline of a wait. Only a failing test reaches it.
const patience = 2 * time.Minute

// Where the tests run as root, scripts run as this user, so that a slip cannot touch the host.
const nobody = 65534

var serial atomic.Int32

func (n *Node) own(path string) {
	n.t.Helper()
	if os.Geteuid() == 0 {
		tc.Check(n.t, os.Lchown(path, nobody, nobody))
	}
}

// write replaces a file in one step, since a script may be reading it. While it is open,
// no process may start: that would hold it open too, and it could then not be run.
func (n *Node) write(path, text string, mode os.FileMode) {
	n.t.Helper()
	n.Mkdir(filepath.Dir(path))
	aside := n.Path(fmt.Sprint("/test/aside-", serial.Add(1)))
	syscall.ForkLock.RLock()
	err := os.WriteFile(aside, []byte(text), mode)
	syscall.ForkLock.RUnlock()
	tc.Check(n.t, err)
	n.own(aside)
	tc.Check(n.t, os.Rename(aside, n.Path(path)))
}

// Command returns a line of bash, relocated, to run on the node in a process group of its own.
func (n *Node) Command(line string) *exec.Cmd {
	cmd := exec.Command(n.Path("/test/tools/bash"), "-c", n.Relocate(line))
	cmd.Dir, cmd.SysProcAttr = n.Root, &syscall.SysProcAttr{Setpgid: true}
	cmd.Env = append([]string{n.Relocate("PATH=/test/fakes") + ":" + n.Path("/test/tools"), "TMPDIR=" + n.Path("/tmp"), "LC_ALL=C"}, n.Env...)
	if os.Geteuid() == 0 {
		cmd.SysProcAttr.Credential = &syscall.Credential{Uid: nobody, Gid: nobody}
	}
	return cmd
}

// Login is like Command for a line that ssh would bring.
func (n *Node) Login(line string) *exec.Cmd {
	return n.Command(`sudo() { "${@:2}"; }; SSH_CLIENT='198.51.100.7 50000 22'` + "\n" + line)
}

// Process is a line of bash that runs beside the test.
type Process struct {
	node  *Node
	line  string
	cmd   *exec.Cmd
	log   string
	ended chan struct{}
	err   error
}

// Start runs a line of bash until it ends, or the test does.
func (n *Node) Start(line string) *Process {
	n.t.Helper()
	// The pipe closes when the test's program ends, however it does, and the process group then ends too.
	const orphanGuard = "({ read -ru 3; kill -KILL 0; } &>/dev/null &); exec 3<&-\n"
	guard, alive, err := os.Pipe()
	tc.Check(n.t, err)
	defer guard.Close()
	n.t.Cleanup(func() { tc.Check(n.t, alive.Close()) })
	p := &Process{node: n, line: line, cmd: n.Command(orphanGuard + line), log: fmt.Sprint("/test/log-", serial.Add(1)), ended: make(chan struct{})}
	log, err := os.Create(n.Path(p.log))
	tc.Check(n.t, err)
	defer log.Close()
	p.cmd.Stdout, p.cmd.Stderr, p.cmd.ExtraFiles = log, log, []*os.File{guard}
	tc.Check(n.t, p.cmd.Start())
	go func() { p.err = p.cmd.Wait(); close(p.ended) }()
	n.t.Cleanup(p.Kill)
	return p
}

// Run runs a line of bash to its end, and returns all that it printed.
func (n *Node) Run(line string) (string, error) {
	n.t.Helper()
	return n.Start(line).Wait()
}

// Must is like Run for a line that has to succeed.
func (n *Node) Must(line string) string {
	n.t.Helper()
	output, err := n.Run(line)
	if err != nil {
		n.t.Fatalf("%s: %v\n%s", line, err, output)
	}
	return output
}

// Output returns what the process has printed so far, with paths as the node sees them.
func (p *Process) Output() string { return strings.ReplaceAll(p.node.Read(p.log), p.node.Root, "") }

// Ended reports whether the process is over.
func (p *Process) Ended() bool {
	select {
	case <-p.ended:
		return true
	default:
		return false
	}
}

// Wait returns once the process has ended.
func (p *Process) Wait() (string, error) {
	p.node.t.Helper()
	select {
	case <-p.ended:
	case <-time.After(patience):
		p.node.t.Fatalf("%.200s did not end:\n%s", p.line, p.Output())
	}
	return p.Output(), p.err
}

// Await returns once the process has printed a text.
func (p *Process) Await(text string) {
	p.node.t.Helper()
	Eventually(p.node.t, func() error {
		ended := p.Ended()
		if output := p.Output(); strings.Contains(output, text) {
			return nil
		} else if ended {
			p.node.t.Fatalf("it ended without saying %q:\n%s", text, output)
		}
		return fmt.Errorf("no %q in:\n%s", text, p.Output())
	})
}

// Signal sends a signal to the process and its children.
func (p *Process) Signal(signal syscall.Signal) {
	_ = syscall.Kill(-p.cmd.Process.Pid, signal) // They may have ended.
}

// Kill ends the process and its children at once.
func (p *Process) Kill() {
	p.Signal(syscall.SIGKILL)
	<-p.ended
}

// Eventually waits until a condition holds, or fails with its last error.
func Eventually(t testing.TB, condition func() error) {
	t.Helper()
	for deadline := time.Now().Add(patience); ; time.Sleep(20 * time.Millisecond) {
		if err := condition(); err == nil {
			return
		} else if time.Now().After(deadline) {
			t.Fatal(err)
		}
	}
}

// Pod starts a process with FIRELAY_POD=marker, as containerd would in a pod of a namespace.
func (n *Node) Pod(namespace, marker string) *Process {
	n.t.Helper()
	p := n.Start("FIRELAY_POD=" + marker + " exec bash -c 'echo up; exec sleep infinity'")
	p.Await("up")
	pid := fmt.Sprint(p.cmd.Process.Pid)
	bundle := "/run/containerd/io.containerd.runtime.v2.task/k8s.io/" + pid
	n.Link("/proc/"+pid, "/proc/"+pid)
	n.Write(bundle+"/init.pid", pid)
	n.Write(bundle+"/config.json", fmt.Sprintf(`{"process":{"env":["FIRELAY_POD=%s"]},"annotations":{"io.kubernetes.cri.container-type":"container","io.kubernetes.cri.sandbox-namespace":%q}}`, marker, namespace))
	return p
}
