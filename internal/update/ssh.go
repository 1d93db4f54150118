package update

import (
	"bytes"
	"context"
	_ "embed"
	"errors"
	"fmt"
	"os/exec"
	"strconv"
	"strings"
	"time"

	"github.com/firelay-project/firelay/internal/plan"
)

//go:embed node.sh
var script string

// The exit codes of node.sh's apply.
const (
	exitPutBack     = 3
	exitStillBroken = 4
)

// remoteError is a failure of node.sh or of ssh.
type remoteError struct {
	code   int
	output string
}

func (e *remoteError) Error() string {
	return fmt.Sprintf("exit status %d: %s", e.code, strings.ReplaceAll(strings.TrimSpace(e.output), "\n", "\n  "))
}

// run runs one of node.sh's verbs on a node, through the system's ssh.
func (u *Updater) run(ctx context.Context, m *plan.Machine, verb string, patience time.Duration, input []byte) (string, error) {
	command := "sudo -n bash -c '" + strings.ReplaceAll(script, "'", `'\''`) + "' firelay-update " + verb + " " + strconv.Itoa(int(patience.Seconds()))
	args := []string{"-F", u.SSHConfig, "-T", "-o", "BatchMode=yes", "-o", "ConnectTimeout=15", "-o", "ServerAliveInterval=15", "-o", "ServerAliveCountMax=4"}
	if u.Plan.HasHostKeys() {
		args = append(args, "-o", `UserKnownHostsFile="`+strings.ReplaceAll(u.KnownHosts, "%", "%%")+`"`)
	}
	cmd := exec.CommandContext(ctx, "ssh", append(args, "--", string(m.Name), command)...)
	var stdout, stderr bytes.Buffer
	cmd.Stdin, cmd.Stdout, cmd.Stderr = bytes.NewReader(input), &stdout, &stderr
	cmd.WaitDelay = time.Second // A jump host's ssh may keep the pipes open.
	err := cmd.Run()
	if ctx.Err() != nil {
		return "", ctx.Err()
	}
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		return "", &remoteError{exit.ExitCode(), stdout.String() + stderr.String()}
	} else if errors.Is(err, exec.ErrWaitDelay) {
		err = nil
	}
	return stdout.String(), err
}
