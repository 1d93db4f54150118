// Package testremote stands in for nodes, in memory. It answers remote's questions by their
// names, in the form that the real programs use. The lab has those programs.
package testremote

import (
	"context"
	"fmt"
	"net/url"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/firelay-project/firelay/internal/plan"
	"github.com/firelay-project/firelay/internal/remote"
)

// Runner is a remote.Runner made of a function.
type Runner func(ctx context.Context, m *plan.Machine, c remote.Command) (string, error)

// Run calls the function.
func (r Runner) Run(ctx context.Context, m *plan.Machine, c remote.Command) (string, error) {
	if ctx.Err() != nil {
		return "", context.Cause(ctx)
	}
	return r(ctx, m, c)
}

// Keep has no connection to keep.
func (Runner) Keep(*plan.Machine) func() { return func() {} }

// Node is how a node is at one moment.
type Node struct {
	Files     []string
	Busy      bool
	Silent    []string                    // The etcd clusters and URLs that fail.
	Units     map[string]remote.UnitState // Those that are enabled.
	Heartbeat time.Time
	Ready     remote.ConditionStatus
	Objects   map[string]string // What kubectl prints, by a workload's name, a selector of pods, or "nodes".
}

// Runner returns one that finds this node everywhere.
func (n *Node) Runner() Runner {
	return func(_ context.Context, _ *plan.Machine, c remote.Command) (string, error) { return n.Answer(c) }
}

// Answer returns what a command would print.
func (n *Node) Answer(c remote.Command) (string, error) {
	var last string
	if len(c.Args) > 0 {
		last = c.Args[len(c.Args)-1]
	}
	switch c.Name {
	case "exists":
		return each(c.Args, func(file string) string { return yes(slices.Contains(n.Files, file)) }), nil
	case "busy":
		return yes(n.Busy), nil
	case "enabled":
		return yes(n.Units[last] != ""), nil
	case "states":
		return each(c.Args, func(unit string) string { return string(n.Units[unit]) }), nil
	case "get":
		if slices.Contains(n.Silent, last) {
			return "", Failure("curl: (7) Failed to connect")
		}
		return "ok", nil
	case "member":
		if slices.Contains(n.Silent, last) {
			return `[{"health":false,"error":"context deadline exceeded"}]`, Failure("Error: unhealthy cluster")
		}
		return `[{"health":true}]`, nil
	case "heartbeat":
		return fmt.Sprintf(`{"spec":{"renewTime":%q}}`, n.Heartbeat.Format(time.RFC3339Nano)), nil
	case "ready":
		return fmt.Sprintf(`{"status":{"conditions":[{"type":"PIDPressure","status":"True"},{"type":"Ready","status":%q,"message":"no network"}]}}`, n.Ready), nil
	case "workload", "pods", "nodes":
		name, _ := url.QueryUnescape(strings.TrimPrefix(path.Base(last), "pods?labelSelector=")) // One that is spoilt finds nothing.
		return n.Objects[name], nil
	}
	panic("testremote: no answer to " + c.Name)
}

// Failure is that of a script.
func Failure(output string) error { return &remote.ExitError{Code: 1, Began: true, Output: output} }

func yes(is bool) string {
	if is {
		return "yes"
	}
	return "no"
}

func each(args []string, answer func(string) string) string {
	var lines strings.Builder
	for _, arg := range args {
		fmt.Fprintln(&lines, answer(arg))
	}
	return lines.String()
}
