package serve

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"github.com/firelay-project/firelay/config"
	"github.com/firelay-project/firelay/internal/atomicfile"
)

// StateFile records which machines are installed. It lies beside the cluster file,
// since the output folder may be deleted at any time.
const StateFile = "firelay-boot.json"

// Status is where a machine stands. One with none may be installed on a blank disk.
type Status string

// The statuses of a machine.
const (
	Installed Status = "installed" // It boots from disk and gets no config.
	Armed     Status = "armed"     // It may be installed over what its disk holds.
)

// record belongs to a machine, whatever its node is called.
type record struct {
	MAC    string `json:"mac"`
	Status Status `json:"status"`
	// Fresh marks a machine that was armed before any install was reported.
	Fresh bool `json:"fresh,omitempty"`

	name string
}

type state map[config.MAC]record

// document files each record under its node's name, for people, or under its MAC if the name has passed on.
type document struct {
	Version int               `json:"version"`
	Nodes   map[string]record `json:"nodes"`
}

func readState(dir string) (state, error) {
	path := filepath.Join(dir, StateFile)
	data, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return state{}, nil
	} else if err != nil {
		return nil, err
	}
	var doc document
	s, whole := state{}, json.Unmarshal(data, &doc) == nil && doc.Version == 1 && doc.Nodes != nil
	for _, name := range slices.Sorted(maps.Keys(doc.Nodes)) {
		var mac config.MAC
		r := doc.Nodes[name]
		r.name, whole = name, whole && mac.UnmarshalText([]byte(r.MAC)) == nil
		if s[mac].Status != Installed { // A machine that was renamed may be there twice. What erases no disk counts.
			s[mac] = r
		}
	}
	if !whole {
		return nil, fmt.Errorf("%s is damaged or from a newer firelay; restore it, or delete it to forget which nodes are installed", path)
	}
	return s, nil
}

func (s state) write(dir string) error {
	doc := document{1, map[string]record{}}
	for _, mac := range slices.SortedFunc(maps.Keys(s), func(a, b config.MAC) int { return slices.Compare(a[:], b[:]) }) {
		r := s[mac]
		if _, taken := doc.Nodes[r.name]; taken || r.name == "" {
			r.name = mac.String()
		}
		doc.Nodes[r.name] = r
	}
	data, err := json.MarshalIndent(doc, "", "  ")
	if err != nil {
		return err
	}
	return atomicfile.Write(filepath.Join(dir, StateFile), append(data, '\n'), 0o644)
}
