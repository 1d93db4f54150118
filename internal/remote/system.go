package remote

import (
	"context"
	_ "embed"
	"errors"
)

// SystemScript prints what [SystemOf] reads.
//
//go:embed system.sh
var SystemScript string

// RebootChanged is there while a change waits for a node's next boot.
const RebootChanged = "/run/firelay/reboot-changed"

// System is a node's operating system.
type System struct {
	Boot    string // Differs at each one.
	Release string
	// What waits for the next boot: an OS update, and a change of its files.
	Staged, Changed bool
}

// SystemOf picks the system out of a script's results.
func SystemOf(results string) (s System) {
	for _, f := range Records(results) {
		switch f[0] {
		case "boot":
			s.Boot = f[1]
		case "release":
			s.Release = f[1]
		case "waits":
			s.Staged, s.Changed = s.Staged || f[1] == "staged", s.Changed || f[1] == "changed"
		}
	}
	return s
}

// System asks the node about it.
func (n Node) System(ctx context.Context) (System, error) {
	results, err := n.run(ctx, "system", SystemScript)
	s := SystemOf(results)
	if err == nil && s.Boot == "" {
		err = errors.New("it has no boot ID")
	}
	return s, err
}
