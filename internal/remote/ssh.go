package remote

import (
	"context"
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

	mutex sync.Mutex
	kept  map[*plan.Machine]*connection // Nil until the first call opens it.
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

// Keep has the calls to a node share one connection. Within another Keep of that node, it does nothing.
func (s *SSH) Keep(m *plan.Machine) (release func()) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	_, isKept := s.kept[m]
	if isKept || !canShare() {
		return func() {}
	}
	if s.kept == nil {
		s.kept = map[*plan.Machine]*connection{}
	}
	s.kept[m] = nil
	return func() {
		s.mutex.Lock()
		c := s.kept[m]
		delete(s.kept, m)
		s.mutex.Unlock()
		if c != nil {
			c.stop()
			<-c.ended
		}
	}
}

// Run runs a command on a node.
func (s *SSH) Run(ctx context.Context, m *plan.Machine, command Command) (string, error) {
	c, err := s.connectionTo(m)
	if err != nil {
		return "", err
	} else if c == nil {
		return command.Run(ctx, s.Patience, s.ssh(m))
	}
	select {
	case <-c.ready:
		return command.Run(ctx, s.Patience, s.ssh(m, "-S", c.socket, "-o", "ControlMaster=no"))
	case <-c.ended:
		return "", c.err
	case <-ctx.Done():
		return "", context.Cause(ctx)
	}
}

// connectionTo returns that of a node that is kept, and opens it anew if it has ended.
func (s *SSH) connectionTo(m *plan.Machine) (*connection, error) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	c, isKept := s.kept[m]
	if !isKept || c != nil && !c.hasEnded() {
		return c, nil
	}
	c, err := s.open(m)
	s.kept[m] = c
	return c, err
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
func (s *SSH) open(m *plan.Machine) (*connection, error) {
	folder, err := os.MkdirTemp("", "firelay")
	if err != nil {
		return nil, err
	}
	ctx, stop := context.WithCancel(context.Background())
	c := &connection{socket: withoutTokens(filepath.Join(folder, "s")), stop: stop, ready: make(chan struct{}), ended: make(chan struct{})}
	hold := Command{Name: "keep", Script: "ask", Answer: func(ctx context.Context, _ []string) bool {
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
	return c, nil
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
