package update

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"math"
	"os/exec"
	"strings"
	"time"

	"github.com/firelay-project/firelay/internal/encode"
	"github.com/firelay-project/firelay/internal/plan"
)

// begins is the first thing that a script prints. What comes before it is the login's.
const begins = "\nfirelay-begins\n"

// remoteError is a failure of a script, or of ssh.
type remoteError struct {
	code   int
	began  bool
	output string
}

func (e *remoteError) Error() string { return fmt.Sprintf("exit status %d: %s", e.code, e.output) }

func (u *Updater) ssh(m *plan.Machine, remote string) *exec.Cmd {
	args := []string{"-F", u.SSHConfig, "-T"}
	for _, option := range []string{
		"BatchMode=yes", "ConnectTimeout=15", "ServerAliveInterval=15", "ServerAliveCountMax=4", "RemoteCommand=none",
		// Whatever the user's own config says, a node gets no way into the operator's machine.
		"ForwardAgent=no", "ForwardX11=no", "ClearAllForwardings=yes", "Tunnel=no",
	} {
		args = append(args, "-o", option)
	}
	if u.Plan.HasHostKeys() {
		args = append(args, "-o", `UserKnownHostsFile="`+strings.ReplaceAll(u.KnownHosts, "%", "%%")+`"`)
	}
	return exec.Command("ssh", append(args, "--", string(m.Name), remote)...)
}

// watchdog gathers a script's output, and winds a timer up whenever there is more.
type watchdog struct {
	output bytes.Buffer
	timer  *time.Timer
	limit  time.Duration
}

func (w *watchdog) Write(data []byte) (int, error) {
	w.output.Write(data)
	if bytes.Contains(w.output.Bytes(), []byte(begins)) {
		w.timer.Reset(w.limit)
	}
	return len(data), nil
}

// run runs a verb on a node, through the system's ssh, and returns its results.
// A node that is silent for longer than the patience is given up.
func (u *Updater) run(parent context.Context, m *plan.Machine, v verb, input []byte) (string, error) {
	if parent.Err() != nil {
		return "", context.Cause(parent)
	}
	ctx, giveUp := context.WithCancelCause(parent)
	defer giveUp(nil)
	stdout := &watchdog{limit: u.Patience}
	if v == verbApply || v == verbForce { // A restart may use all of the patience, and then reports for itself.
		stdout.limit += min(u.Patience, time.Minute)
	}
	stdout.timer = time.AfterFunc(u.Patience, func() { giveUp(fmt.Errorf("no answer within --timeout, %s", u.Patience)) })
	defer stdout.timer.Stop()

	connect := u.connect
	if connect == nil {
		connect = u.ssh
	}
	cmd := connect(m, fmt.Sprintf(`sudo -n bash -c %s firelay-update %.0f %s "$SSH_CLIENT"`, encode.ShellWord(v.script()), math.Ceil(u.Patience.Seconds()), v))
	var stderr bytes.Buffer
	cmd.Stdin, cmd.Stdout, cmd.Stderr = bytes.NewReader(input), stdout, &stderr
	cmd.WaitDelay = time.Second // A jump host's ssh may keep the pipes open.
	if err := cmd.Start(); err != nil {
		return "", err
	}
	defer context.AfterFunc(ctx, func() { _ = cmd.Process.Kill() })() // It may have ended.
	err := cmd.Wait()

	login, results, began := strings.Cut(stdout.output.String(), begins)
	if began && (err == nil || errors.Is(err, exec.ErrWaitDelay)) {
		return results, nil
	}
	select { // Ctrl-C reaches ssh too, which may end before we have had our own signal.
	case <-ctx.Done():
		return "", context.Cause(ctx)
	case <-time.After(100 * time.Millisecond):
	}
	said := stderr.String()
	if !began { // Results may hold the node's files, so they stay out of errors.
		said = login + said
	}
	return "", &remoteError{cmd.ProcessState.ExitCode(), began, strings.ReplaceAll(strings.TrimSpace(said), "\n", "\n  ")}
}
