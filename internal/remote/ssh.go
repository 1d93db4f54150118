package remote

import (
	"context"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/firelay-project/firelay/internal/plan"
)

// SSH reaches nodes through the system's ssh.
type SSH struct {
	Config     string
	KnownHosts string        // If empty, the user's own applies.
	Patience   time.Duration // How long a node may be silent.

	mutex       sync.Mutex
	keepers     map[*plan.Machine]int
	connections map[*plan.Machine]*connection
}

// connection is an ssh that other ones send their sessions through.
// It stays in the foreground, so that it ends with us however we do.
type connection struct {
	socket       string
	stop         context.CancelFunc
	ready, ended chan struct{}
	err          error // Why it ended.
}

// canShare leaves room in a socket's path, of 104 bytes at most, for our folder and ssh's own suffix.
func canShare() bool { return runtime.GOOS != "windows" && len(os.TempDir()) <= 60 }

// Keep has the calls to a node share one connection.
func (s *SSH) Keep(m *plan.Machine) (release func()) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if s.keepers == nil {
		s.keepers, s.connections = map[*plan.Machine]int{}, map[*plan.Machine]*connection{}
	}
	s.keepers[m]++
	return func() {
		s.mutex.Lock()
		c := s.connections[m]
		delete(s.connections, m)
		s.keepers[m]--
		s.mutex.Unlock()
		if c != nil {
			c.stop()
			<-c.ended
		}
	}
}

// Run runs a command on a node.
func (s *SSH) Run(ctx context.Context, m *plan.Machine, command Command) (string, error) {
	c := s.connectionTo(m)
	if c == nil {
		return command.Run(ctx, s.Patience, s.ssh(m))
	}
	select {
	case <-c.ready:
	case <-c.ended:
		return "", c.err
	case <-ctx.Done():
		return "", context.Cause(ctx)
	}
	results, err := command.Run(ctx, s.Patience, s.ssh(m, "-S", c.socket, "-o", "ControlMaster=no"))
	return results, c.explain(err)
}

// connectionTo returns that of a node that is kept, and opens it anew if it has ended.
func (s *SSH) connectionTo(m *plan.Machine) *connection {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	c := s.connections[m]
	if s.keepers[m] > 0 && (c == nil || c.hasEnded()) {
		c = s.open(m)
		s.connections[m] = c
	}
	return c
}

// explain gives the reason of a connection that broke, since the sessions in it end without one.
func (c *connection) explain(err error) error {
	const sshFailed = 255
	exit, exited := errors.AsType[*ExitError](err)
	if !exited || exit.Code != sshFailed || exit.Output != "" {
		return err
	}
	select {
	case <-c.ended:
		return c.err
	case <-time.After(2 * time.Second):
		return err
	}
}

func (c *connection) hasEnded() bool {
	select {
	case <-c.ended:
		return true
	default:
		return false
	}
}

// open runs a script that asks a question, which gets no answer for as long as the connection is wanted.
// It returns nil where none can be shared.
func (s *SSH) open(m *plan.Machine) *connection {
	if !canShare() {
		return nil
	}
	folder, err := os.MkdirTemp("", "firelay")
	if err != nil {
		return nil
	}
	ctx, stop := context.WithCancel(context.Background())
	c := &connection{socket: withoutTokens(filepath.Join(folder, "s")), stop: stop, ready: make(chan struct{}), ended: make(chan struct{})}
	const forEver = 1000 * time.Hour // Each session minds its own silence.
	hold := Command{Name: "keep", Script: "ask", Grace: forEver, Answer: func(ctx context.Context, _ []string) bool {
		close(c.ready)
		<-ctx.Done()
		return false
	}}
	go func() {
		defer close(c.ended)
		defer stop()
		_, c.err = hold.Run(ctx, s.Patience, s.ssh(m, "-S", c.socket, "-o", "ControlMaster=yes", "-o", "ControlPersist=no"))
		_ = os.RemoveAll(folder) // It holds nothing but the socket.
	}()
	return c
}

func (s *SSH) ssh(m *plan.Machine, sharing ...string) func(line string) *exec.Cmd {
	args := slices.Concat([]string{"-F", s.Config, "-T"}, sharing)
	for _, option := range []string{
		"BatchMode=yes", "ConnectTimeout=15", "ServerAliveInterval=15", "ServerAliveCountMax=4", "RemoteCommand=none",
		// Whatever the user's own config says, a node gets no way into the operator's machine.
		"ForwardAgent=no", "ForwardX11=no", "ClearAllForwardings=yes", "Tunnel=no",
	} {
		args = append(args, "-o", option)
	}
	if s.KnownHosts != "" {
		args = append(args, "-o", `UserKnownHostsFile="`+withoutTokens(s.KnownHosts)+`"`)
	}
	return func(line string) *exec.Cmd { return exec.Command("ssh", append(args, "--", string(m.Name), line)...) }
}

// withoutTokens keeps ssh from expanding a percent sign in a path.
func withoutTokens(path string) string { return strings.ReplaceAll(path, "%", "%%") }
