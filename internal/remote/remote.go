// Package remote runs commands on nodes, as root, and gives typed answers.
//
// A command is a bash script that brings all that it uses, since the node may have been
// installed by any release. It starts after prelude.sh. kubectl and etcdctl are read as JSON.
package remote

import (
	"context"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/firelay-project/firelay/fragments"
	"github.com/firelay-project/firelay/internal/encode"
	"github.com/firelay-project/firelay/internal/plan"
)

// AtOnce is how many nodes to call together. It stays below the ten logins that a bastion's sshd allows at once.
const AtOnce = 8

// Width is how many of a whole cluster's nodes to ask together. A login takes some ten round trips.
func Width(p *plan.Plan) int {
	if p.SSH.Bastion != "" {
		return AtOnce
	}
	return 48
}

// SlowGrace is for a command that downloads or copies much in silence. ssh still notices a node that has gone.
const SlowGrace = time.Hour

// RestartGrace is for a command that restarts units. One may use all of the patience, and then reports for itself.
const RestartGrace = time.Minute

// Runner reaches nodes. SSH is the real one.
type Runner interface {
	// Run returns what a command printed as its results, even if it failed.
	Run(ctx context.Context, m *plan.Machine, c Command) (string, error)
	// Keep has the calls to a node share one connection, which release ends.
	// If the node is still kept by an earlier call, the next Run logs in anew.
	Keep(m *plan.Machine) (release func())
}

// Command is a script to run on a node.
type Command struct {
	Name   string // The node's process list shows it, after "firelay-".
	Script string
	Args   []string
	Input  []byte
	Upload io.Reader     // More input, which is too large to hold.
	Output io.Writer     // If set, the results go here as they come.
	Grace  time.Duration // Once it has begun, it may be silent for so much longer than the patience.
	// Answer is called for each ask of the script, with its words. It has to return once ctx ends.
	Answer func(ctx context.Context, question []string) (yes bool)
}

// Function brings along one of the nodes' own scripts, which a node may lack, as a function of that name.
// It runs in a shell of its own, with its own options.
func Function(name string) string {
	text, err := fragments.FS.ReadFile("files/firelay-" + name + ".sh")
	if err != nil {
		panic(err)
	}
	return name + "() { bash -c " + encode.ShellWord(string(text)) + " /opt/bin/firelay-" + name + ` "$@"; }` + "\n"
}

// ExitError is a failure of a script, or of ssh.
type ExitError struct {
	Code   int
	Began  bool // If not, the code is ssh's or the login's.
	Output string
}

func (e *ExitError) Error() string { return fmt.Sprintf("exit status %d: %s", e.Code, e.Output) }

// Records splits a script's results into the fields of each line that has two or more.
func Records(results string) (lines [][]string) {
	for line := range strings.Lines(results) {
		fields := strings.Split(strings.TrimSuffix(line, "\n"), "\t")
		if len(fields) > 1 {
			lines = append(lines, fields)
		}
	}
	return lines
}
