package change

import (
	"bytes"
	"path"
	"regexp"
	"strings"

	"github.com/firelay-project/firelay/internal/feature"
	"github.com/firelay-project/firelay/internal/plan"
	"github.com/firelay-project/firelay/internal/rootfs"
)

// search finds readers for the user's fragments, which declare none. A unit or pod reads the
// files that it names, and those that they name in turn. Such a trail counts from its first
// file of the user's on. It also counts for a file that is missing, which may be one that is going.
type search struct {
	fs      *rootfs.FS
	isUsers func(path string) bool

	files, folders map[string][]Reader
	seen           map[trail]bool
}

type trail struct {
	reader Reader
	path   string
	counts bool
}

var afterDownloads = regexp.MustCompile(`(?m)^After=.*firelay-fetch\.service`)

func newSearch(fs *rootfs.FS, isUsers func(string) bool, declared []feature.Reader) *search {
	s := &search{fs, isUsers, map[string][]Reader{}, map[string][]Reader{}, map[trail]bool{}}
	for _, d := range declared {
		for _, name := range d.Reads {
			s.follow(trail{Reader(d.Name), name, false})
		}
	}
	for name, entry := range fs.Entries {
		if unit := Reader(rootfs.UnitOf(name)); unit != "" && entry.Type == rootfs.File {
			s.followUnit(unit, name)
		} else if path.Dir(name) == "/etc/kubernetes/manifests" && bytes.Contains(entry.Data, []byte("FIRELAY_POD")) {
			s.follow(trail{Reader("pod/" + strings.TrimSuffix(path.Base(name), ".yaml")), name, false})
		}
	}
	return s
}

// followUnit takes a unit of the user's to read all in a folder that it names, and to run any download that it waits for.
func (s *search) followUnit(unit Reader, name string) {
	s.follow(trail{unit, name, false})
	if !s.isUsers(name) {
		return
	}
	text := s.fs.Entries[name].Data
	for _, folder := range rootfs.Mentions(text, true) {
		if s.fs.Entries[folder].Type == rootfs.Folder {
			s.folders[folder] = append(s.folders[folder], unit)
		}
	}
	if afterDownloads.Match(text) {
		s.follow(trail{unit, feature.DownloadList, true})
	}
}

func (s *search) follow(t trail) {
	entry, exists := s.fs.Entries[t.path]
	t.counts = t.counts || !exists || s.isUsers(t.path)
	if entry.Type == rootfs.Folder || s.seen[t] {
		return
	}
	s.seen[t] = true
	if t.counts {
		s.files[t.path] = append(s.files[t.path], t.reader)
	}
	for _, next := range rootfs.Mentions(entry.Data, true) {
		s.follow(trail{t.reader, next, t.counts})
	}
}

func (s *search) of(name string) (readers []Reader) {
	for folder, list := range s.folders {
		if plan.Under(name, folder) {
			readers = append(readers, list...)
		}
	}
	return append(readers, s.files[name]...)
}
