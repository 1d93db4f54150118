package update

import (
	"context"
	"crypto/sha256"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/firelay-project/firelay/config"
	"github.com/firelay-project/firelay/internal/change"
	"github.com/firelay-project/firelay/internal/plan"
	"github.com/firelay-project/firelay/internal/rootfs"
)

// state is what is really on a node.
type state struct {
	inventory  []string // The digest of its fixed part, then its paths.
	identity   string
	entries    map[string][]string // By path: type, checksum or target, mode, uid, user, gid, group.
	units      map[string]string   // What systemctl is-enabled says.
	version    config.Version      // Of its kubelet; zero if it has none.
	unfinished []change.Reader     // What an interrupted update had to restart.
}

func (u *Updater) inspect(ctx context.Context, m *plan.Machine, want *rootfs.FS) (*state, error) {
	var questions []byte
	for _, path := range want.Paths() {
		questions = fmt.Appendf(questions, "entry\t%s\n", path)
	}
	for _, path := range change.IdentityFiles {
		questions = fmt.Appendf(questions, "identity\t%s\n", path)
	}
	for unit := range want.Enabled {
		questions = fmt.Appendf(questions, "unit\t%s\n", unit)
	}
	answer, err := u.run(ctx, m, "inspect", 0, questions)
	if err != nil {
		return nil, fmt.Errorf("cannot inspect %s: %w", m.Name, err)
	}
	s := &state{entries: map[string][]string{}, units: map[string]string{}}
	for line := range strings.Lines(answer) {
		switch f := strings.Split(strings.TrimSuffix(line, "\n"), "\t"); {
		case len(f) < 2:
		case f[0] == "inventory":
			s.inventory = append(s.inventory, f[1])
		case f[0] == "identity":
			s.identity += change.Identity(f[1] + "\n")
		case f[0] == "entry":
			s.entries[f[1]] = f[2:]
		case f[0] == "unit":
			s.units[f[1]] = f[len(f)-1]
		case f[0] == "unfinished":
			s.unfinished = append(s.unfinished, change.Reader(f[1]))
		case f[0] == "version":
			_ = s.version.UnmarshalText([]byte(release(f[1]))) // A node with no kubelet yet has no skew.
		}
	}
	if len(s.inventory) == 0 {
		return nil, fmt.Errorf("%s has no %s; install it from its config first", m.Name, rootfs.Inventory)
	}
	return s, nil
}

// release takes v1.34.3 out of "Kubernetes v1.34.3-dirty".
func release(text string) string {
	text = strings.TrimPrefix(text, "Kubernetes ")
	if i := strings.IndexAny(text, "-+"); i >= 0 {
		return text[:i]
	}
	return text
}

func (s *state) has(path string, want rootfs.Entry) bool {
	is := s.entries[path]
	switch {
	case len(is) < 2 || is[0] != string(want.Type):
		return false
	case want.Type == rootfs.Link:
		return is[1] == string(want.Data)
	case len(is) < 7 || want.Type == rootfs.File && is[1] != fmt.Sprintf("%x", sha256.Sum256(want.Data)):
		return false
	}
	return is[2] == fmt.Sprintf("%o", want.Mode) && slices.Contains(is[3:5], want.User) && slices.Contains(is[5:7], want.Group)
}

// Node is what an update would do to one node.
type Node struct {
	Machine  *plan.Machine
	Items    []change.Item
	Restarts []change.Reader
	// Unfinished is set if an earlier update was cut short on this node.
	Unfinished bool

	want    *rootfs.FS
	version config.Version
}

// HasWork reports whether there is anything to apply.
func (n *Node) HasWork() bool {
	return n.Unfinished || slices.ContainsFunc(n.Items, func(i change.Item) bool { return i.Effect == change.Update })
}

// compare lists the steps in the order in which they are safe to take.
func compare(m *plan.Machine, want *rootfs.FS, s *state) *Node {
	if is := change.IdentityOf(want); is != s.identity {
		return &Node{Machine: m, version: s.version, Items: []change.Item{change.IdentityItem(s.identity, is)}}
	}
	n := &Node{Machine: m, want: want, version: s.version, Unfinished: len(s.unfinished) > 0}
	var touched []string
	add := func(action change.Action, path string) {
		n.Items = append(n.Items, change.Item{Action: action, Path: path, Effect: change.Update, Note: change.Note(path)})
		touched = append(touched, path)
	}
	inventory := want.Entries[rootfs.Inventory]
	if digest, paths, _ := strings.Cut(string(inventory.Data), "\n"); digest != s.inventory[0] {
		n.Items = append(n.Items, change.Item{Action: change.Modify, Path: change.FixedPart, Effect: change.Reinstall})
		inventory.Data = []byte(s.inventory[0] + "\n" + paths) // It stays true of the node.
		want.Entries[rootfs.Inventory] = inventory
	}
	for _, path := range s.inventory[1:] {
		if _, wanted := want.Entries[path]; !wanted && !want.HasFixed(path) {
			if unit := rootfs.UnitOf(path); path == rootfs.UnitDir+unit && !want.Enabled[unit] {
				n.Items = append(n.Items, change.UnitItem(unit, false))
			}
			add(change.Remove, path)
		}
	}
	// The inventory goes last, so that an interrupted run still knows what to remove.
	paths := append(slices.DeleteFunc(want.Paths(), func(p string) bool { return p == rootfs.Inventory }), rootfs.Inventory)
	for _, path := range paths {
		if _, exists := s.entries[path]; !exists {
			add(change.Add, path)
		} else if !s.has(path, want.Entries[path]) {
			add(change.Modify, path)
		}
	}
	n.Restarts = append(change.NewReaders(want).Of(touched...), s.unfinished...)
	for _, unit := range slices.Sorted(maps.Keys(want.Enabled)) {
		switch enable, is := want.Enabled[unit], s.units[unit]; {
		case enable && slices.Contains([]string{"disabled", "masked", "not-found", ""}, is):
			n.Items, n.Restarts = append(n.Items, change.UnitItem(unit, true)), append(n.Restarts, change.Reader(unit))
		case !enable && is == "enabled":
			n.Items = append(n.Items, change.UnitItem(unit, false))
		}
	}
	n.Restarts = change.Ordered(n.Restarts)
	return n
}
