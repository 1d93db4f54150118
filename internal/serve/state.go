package serve

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/firelay-project/firelay/internal/atomicfile"
	"github.com/firelay-project/firelay/internal/secrets"
)

// StateFile records which nodes are installed. It lies beside the cluster file,
// since the output folder may be deleted at any time.
const StateFile = "firelay-boot.json"

// Status is where a node stands. A node with none may be installed on a blank disk.
type Status string

// The statuses of a node.
const (
	Installed Status = "installed" // It boots from disk and gets no config.
	Armed     Status = "armed"     // It may be installed over what its disk holds.
)

// record ties a status to one machine, so that a replacement with the same name starts afresh.
type record struct {
	MAC    string `json:"mac"`
	Status Status `json:"status"`
}

type state struct {
	Version int               `json:"version"`
	Nodes   map[string]record `json:"nodes"`
}

func (s state) of(n *node) Status {
	if r := s.Nodes[n.name]; r.MAC == n.mac.String() {
		return r.Status
	}
	return ""
}

func readState(dir string) (state, error) {
	s, path := state{Version: 1, Nodes: map[string]record{}}, filepath.Join(dir, StateFile)
	data, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return s, nil
	} else if err != nil {
		return s, err
	}
	if json.Unmarshal(data, &s) != nil || s.Version != 1 || s.Nodes == nil {
		return s, fmt.Errorf("%s is damaged or from a newer firelay; restore it, or delete it to forget which nodes are installed", path)
	}
	return s, nil
}

// SetStatus records a status for nodes, given as MAC addresses by name.
func SetStatus(ctx context.Context, dir string, macs map[string]string, status Status) error {
	release, err := secrets.Hold(ctx, dir)
	if err != nil {
		return err
	}
	defer release()
	s, err := readState(dir)
	if err != nil {
		return err
	}
	for name, mac := range macs {
		s.Nodes[name] = record{mac, status}
	}
	data, err := json.MarshalIndent(s, "", "  ")
	if err != nil {
		return err
	}
	return atomicfile.Write(filepath.Join(dir, StateFile), append(data, '\n'), 0o644)
}
