package main

import (
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"syscall"
	"testing"
	"time"

	tc "github.com/firelay-project/firelay/internal/testcluster"
)

// killWhen stops a command before and after each of its system calls, and kills it at the
// first stop where the condition holds. So it cannot run on, whatever the machine's speed.
func killWhen(t *testing.T, cmd *exec.Cmd, condition func() bool) {
	t.Helper()
	runtime.LockOSThread() // The tracer is a thread.
	defer runtime.UnlockOSThread()
	cmd.SysProcAttr = &syscall.SysProcAttr{Ptrace: true, Setpgid: true, Pdeathsig: syscall.SIGKILL}
	tc.Check(t, cmd.Start())
	defer func() { tc.Check(t, cmd.Process.Release()) }()
	for pid, started, killed := cmd.Process.Pid, false, false; ; started = true {
		var status syscall.WaitStatus
		thread, err := syscall.Wait4(-pid, &status, syscall.WALL, nil)
		tc.Check(t, err)
		if !started {
			tc.Check(t, syscall.PtraceSetOptions(pid, syscall.PTRACE_O_TRACECLONE))
		}
		switch signal := status.StopSignal(); {
		case thread == pid && !status.Stopped():
			if !killed || status.Signal() != syscall.SIGKILL {
				t.Fatalf("it ended by itself, with the status %#x", status)
			}
			return
		case killed || !status.Stopped():
		case condition():
			tc.Check(t, syscall.Kill(pid, syscall.SIGKILL))
			killed = true
		default:
			if signal == syscall.SIGTRAP || signal == syscall.SIGSTOP { // These come from the tracing.
				signal = 0
			}
			_ = syscall.PtraceSyscall(thread, int(signal)) // The thread may have ended.
		}
	}
}

func TestAKilledRenderLosesNothing(t *testing.T) {
	for _, stage := range []struct {
		name            string
		reached, notYet string // Files that show where the kill landed.
		size            int64  // The least that the first has.
	}{
		{"holding the folder", ".firelay-busy", "*secrets.json", 0},
		{"with an empty store aside", ".firelay-new-secrets.json", "secrets.json", 0},
		{"with a full store aside", ".firelay-new-secrets.json", "secrets.json", 1},
		{"between the store and the lock file", "secrets.json", "*firelay.lock", 0},
		{"with an empty lock file aside", ".firelay-new-firelay.lock", "firelay.lock", 0},
		{"between the lock file and the output", "firelay.lock", "out", 0},
		{"while staging", "out/.firelay-staging/9", "out/.firelay-staging/-1", 0},
		{"with an empty index aside", "out/.firelay-new-.firelay-files", "out/.firelay-files", 0},
		{"between the index and the files", "out/.firelay-files", "out/ignition/*", 0},
		{"between two configs", "out/ignition/m1.ign", "out/ignition/w1.ign", 0},
		{"after the last config", "out/ignition/w1.ign", "out/site/*", 0},
	} {
		t.Run(stage.name, func(t *testing.T) {
			t.Parallel()
			c := crowd(t, 0)
			reached := func() bool {
				info, err := os.Stat(c.Path(stage.reached))
				return err == nil && info.Size() >= stage.size
			}
			killWhen(t, command(c, "firelay", "render"), reached)
			if later, _ := filepath.Glob(c.Path(stage.notYet)); !reached() || len(later) > 0 {
				t.Fatalf("the kill came late; there are %s", later)
			}
			checkWhole(t, c)
		})
	}
}

func TestTheFirstSignalEndsALoad(t *testing.T) {
	c := tc.New(t, tc.Head+"manifests: [pipe]"+tc.Nodes)
	tc.Check(t, syscall.Mkfifo(c.Path("pipe"), 0o600))
	cmd := command(c, "firelay", "validate")
	tc.Check(t, cmd.Start())
	pipe, err := os.OpenFile(c.Path("pipe"), os.O_WRONLY, 0) // It returns once firelay reads.
	tc.Check(t, err)
	defer pipe.Close()
	tc.Check(t, cmd.Process.Signal(syscall.SIGTERM))
	hung := time.AfterFunc(time.Minute, func() { _ = cmd.Process.Kill() })
	if err := cmd.Wait(); !hung.Stop() || cmd.ProcessState.ExitCode() != 1 {
		t.Errorf("it ended with %v", err)
	}
}
