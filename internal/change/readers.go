package change

import (
	"cmp"
	"slices"
	"strings"

	"github.com/firelay-project/firelay/internal/compose"
	"github.com/firelay-project/firelay/internal/feature"
	"github.com/firelay-project/firelay/internal/plan"
	"github.com/firelay-project/firelay/internal/rootfs"
)

// Reader is a unit, or "pod/NAME" for one of our pods.
type Reader string

// Bootstrap is the unit that applies manifests.
const Bootstrap Reader = feature.BootstrapUnit

// Readers knows what has to restart when a machine goes from one config to another.
// Features declare that for their own files. What the user's fragments bring is searched for.
type Readers struct {
	features      *feature.List
	declared      []feature.Reader // Those that this machine has.
	search        *search
	before, after *rootfs.FS
}

// NewReaders returns the readers of a config, whose files are after.
func NewReaders(c *compose.Config, before, after *rootfs.FS) *Readers {
	return newReaders(c.Features, c.IsUsers, before, after)
}

func newReaders(features *feature.List, isUsers func(path string) bool, before, after *rootfs.FS) *Readers {
	declared := slices.DeleteFunc(slices.Clone(features.Readers()), func(d feature.Reader) bool {
		with, has := after.Entries[d.With]
		return d.With != "" && (!has || with.Type != rootfs.File)
	})
	return &Readers{features, declared, newSearch(after, isUsers, declared), before, after}
}

// Of returns what has to restart when these paths change, in a safe order.
func (r *Readers) Of(paths ...string) (readers []Reader) {
	for _, path := range paths {
		readers = slices.Concat(readers, r.search.of(path), r.unitOf(path))
		for _, d := range r.declared {
			if plan.Under(path, d.Reads...) || path == feature.DownloadList && slices.ContainsFunc(d.Programs, r.replaces) {
				readers = append(readers, Reader(d.Name))
			}
		}
	}
	return Ordered(r.features, readers)
}

// unitOf returns the unit that has a new file or drop-in at a path, or has lost a drop-in.
func (r *Readers) unitOf(path string) []Reader {
	unit := rootfs.UnitOf(path)
	entry, exists := r.after.Entries[path]
	if unit != "" && (entry.Type == rootfs.File || !exists && path != rootfs.UnitDir+unit) {
		return []Reader{Reader(unit)}
	}
	return nil
}

// replaces reports whether a program is fetched anew. A node does not show a list that the user has made secret.
func (r *Readers) replaces(program string) bool {
	return r.after.IsSecret(feature.DownloadList) || downloadOf(r.before, program) != downloadOf(r.after, program)
}

func downloadOf(fs *rootfs.FS, program string) string {
	for line := range strings.Lines(string(fs.Entries[feature.DownloadList].Data)) {
		if strings.HasPrefix(line, program+" ") {
			return line
		}
	}
	return ""
}

// Ordered sorts readers into the order in which they restart, each once.
func Ordered(features *feature.List, readers []Reader) []Reader {
	declared := features.Readers()
	place := func(r Reader) []int {
		for i, d := range declared {
			if Reader(d.Name) == r && d.Turn != 0 {
				return []int{int(d.Turn), i}
			}
		}
		return []int{0}
	}
	slices.SortFunc(readers, func(a, b Reader) int { return cmp.Or(slices.Compare(place(a), place(b)), cmp.Compare(a, b)) })
	return slices.Compact(readers)
}
