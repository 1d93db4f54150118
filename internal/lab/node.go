//go:build e2e

package lab

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"time"
)

// node is a machine of the lab. Its name decides its address.
type node struct {
	name    string
	root    string // Its disk.
	cluster *cluster
	hardware
}

// hardware is what a node runs on: a container or a virtual machine.
type hardware interface {
	powerOn(*testing.T)
	// powerOff cuts the power.
	powerOff(*testing.T)
	isOn() bool
	// asRoot returns a command that runs another on the node.
	asRoot(argv ...string) []string
	console() string
}

var lastOctets = map[string]int{
	"m1": 11, "m2": 12, "m3": 13, "w1": 21, "w2": 22, "w3": 23, "debian": 24, "p1": 25, "p2": 26, "packed": 27, "e1": 31, "e2": 32, "e3": 33,
}

func octet(name string) int {
	short, _, _ := strings.Cut(name, ".")
	return lastOctets[short]
}

func address(name string) string  { return fmt.Sprintf("10.77.0.%d", octet(name)) }
func address6(name string) string { return fmt.Sprintf("fd00:77::%d", octet(name)) }
func mac(name string) string      { return cardMAC(name, 0) }

func cardMAC(name string, card int) string {
	return fmt.Sprintf("52:54:00:77:%02d:%d", card, octet(name))
}

// run runs a shell command on the node.
func (n *node) run(script string) (string, error) {
	if !n.isOn() {
		return "", fmt.Errorf("%s is off", n.name)
	}
	return run(2*time.Minute, "", n.asRoot("env", "-i", "PATH=/opt/bin:/usr/sbin:/usr/bin", "bash", "-c", script)...)
}

// read reads a file from a container's disk.
func (n *node) read(t *testing.T, path string) string {
	t.Helper()
	return string(must(os.ReadFile(n.root + path))(t))
}

// settled reports whether every unit has started, and none has failed.
func (n *node) settled() error {
	units, err := n.run("systemctl list-units --no-legend --state=failed,activating --type=service,timer")
	if err == nil && units != "" {
		return fmt.Errorf("%s has units that are failed or starting:\n%s", n.name, units)
	}
	return err
}

func each(nodes []*node, names ...string) []*node {
	return slices.DeleteFunc(slices.Clone(nodes), func(n *node) bool { return len(names) > 0 && !slices.Contains(names, n.name) })
}
