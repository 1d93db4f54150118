//go:build e2e

package lab

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"
)

// prefix starts the name of every namespace and cgroup of the lab, so that a sweep finds them.
const prefix = "firelay-lab"

// namespace is a network namespace. None has a link to the host.
type namespace string

var serial atomic.Int32

func newNamespace(t *testing.T) namespace {
	t.Helper()
	ns := namespace(fmt.Sprintf("%s-%d", prefix, serial.Add(1)))
	check(t, runAll([]string{"ip", "netns", "add", string(ns)}, ns.command("ip", "link", "set", "lo", "up")))
	return ns
}

// newSite makes a namespace with a bridge at 10.77.0.1, which lasts for the test.
func newSite(t *testing.T) namespace {
	t.Helper()
	ns := newNamespace(t)
	t.Cleanup(func() { check(t, ns.remove()) })
	ns.script(t, `ip link add br0 address 52:54:00:77:00:01 type bridge
		sysctl -qw net.ipv4.ip_forward=0 net.ipv6.conf.br0.accept_dad=0
		sysctl -qew net.bridge.bridge-nf-call-iptables=0 net.bridge.bridge-nf-call-ip6tables=0
		ip address add 10.77.0.1/24 dev br0 && ip address add fd00:77::1/64 dev br0 && ip link set br0 up`)
	return ns
}

func (ns namespace) path() string { return "/run/netns/" + string(ns) }

// command uses nsenter, since `ip netns exec` would hide the cgroup mounts.
func (ns namespace) command(argv ...string) []string {
	return append([]string{"nsenter", "--net=" + ns.path()}, argv...)
}

func (ns namespace) script(t *testing.T, script string) {
	t.Helper()
	must(run(time.Minute, "", ns.command("sh", "-ec", script)...))(t)
}

// plug gives another namespace a card, eth0, on this one's bridge.
func (ns namespace) plug(t *testing.T, other namespace, mac string) {
	t.Helper()
	port := "v" + strings.TrimPrefix(string(other), prefix)
	ns.script(t, fmt.Sprintf("ip link add %s type veth peer name eth0 address %s netns %s && ip link set %[1]s master br0 up", port, mac, other))
}

func (ns namespace) remove() error {
	pids, err := run(time.Minute, "", "ip", "netns", "pids", string(ns))
	for _, pid := range numbers(pids) {
		if pid != os.Getpid() { // One of our threads may be visiting.
			_ = syscall.Kill(pid, syscall.SIGKILL) // It may have ended.
		}
	}
	return errors.Join(err, runAll([]string{"ip", "netns", "delete", string(ns)}))
}

// inside calls open on a thread in the namespace. A socket stays in the namespace that it was made in.
func inside[T any](ns namespace, open func() (T, error)) (result T, err error) {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	home, homeErr := os.Open("/proc/thread-self/ns/net")
	target, targetErr := os.Open(ns.path())
	defer home.Close()
	defer target.Close()
	if err := errors.Join(homeErr, targetErr); err != nil {
		return result, err
	}
	if err := unix.Setns(int(target.Fd()), unix.CLONE_NEWNET); err != nil {
		return result, err
	}
	result, err = open()
	return result, errors.Join(err, unix.Setns(int(home.Fd()), unix.CLONE_NEWNET))
}

func (ns namespace) dial(ctx context.Context, network, address string) (net.Conn, error) {
	return inside(ns, func() (net.Conn, error) {
		return (&net.Dialer{Timeout: 2 * time.Second}).DialContext(ctx, network, address)
	})
}

func (ns namespace) serve(t *testing.T, address string, handler http.HandlerFunc) (stop func()) {
	t.Helper()
	return serveOn(t, must(inside(ns, func() (net.Listener, error) { return net.Listen("tcp", address) }))(t), handler)
}

func serveOn(t *testing.T, listener net.Listener, handler http.HandlerFunc) (stop func()) {
	t.Helper()
	server := &http.Server{Handler: handler, ReadHeaderTimeout: time.Minute}
	go func() { _ = server.Serve(listener) }()
	stop = func() { _ = server.Close() }
	t.Cleanup(stop)
	return stop
}

// daemon is a program that runs beside a test.
type daemon struct {
	*exec.Cmd
	logPath string
	ended   chan struct{}
}

func startDaemon(t *testing.T, argv ...string) *daemon {
	t.Helper()
	d := &daemon{exec.Command(argv[0], argv[1:]...), filepath.Join(workDir, fmt.Sprintf("daemon-%d.log", serial.Add(1))), make(chan struct{})}
	output := must(os.Create(d.logPath))(t)
	defer output.Close()
	d.Stdout, d.Stderr, d.SysProcAttr = output, output, &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL, Setsid: true}
	check(t, d.Start())
	go func() { _ = d.Wait(); close(d.ended) }()
	t.Cleanup(d.kill)
	return d
}

func (d *daemon) kill() {
	_ = d.Process.Kill() // It may have ended.
	<-d.ended
}

func (d *daemon) hasEnded() bool {
	select {
	case <-d.ended:
		return true
	default:
		return false
	}
}

func (d *daemon) log() string {
	text, _ := os.ReadFile(d.logPath) // A missing log is an empty one.
	return string(text)
}
