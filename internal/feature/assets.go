package feature

import (
	"maps"
	"strings"
	"sync"

	"github.com/firelay-project/firelay/config"
	"github.com/firelay-project/firelay/fragments"
	"github.com/firelay-project/firelay/internal/pki"
	"github.com/firelay-project/firelay/internal/plan"
)

// File is a generated file of a tree.
type File struct {
	Data   []byte
	Secret bool // It gets mode 0600.
}

// Tree is a generated folder, by relative path.
type Tree map[string]File

// Assets generates the files that fragments name with local:. It is safe for concurrent use.
type Assets struct {
	plan      *plan.Plan
	features  *List
	keys      *pki.Result
	checksums map[config.URL]string

	shared, own Files
	trees       map[string]Folder

	// Manifests returns what bootstrap.service applies.
	Manifests func() Tree
}

// Assets returns the generator of the features' files. The checksums are those of firelay.lock.
func (l *List) Assets(keys *pki.Result, checksums map[config.URL]string) *Assets {
	a := &Assets{plan: l.plan, features: l, keys: keys, checksums: checksums, shared: Files{}, own: Files{}, trees: map[string]Folder{}}
	for _, f := range l.on {
		maps.Copy(a.shared, f.Shared)
		maps.Copy(a.own, f.Own)
		for _, folder := range f.Trees {
			a.trees[folder.Name] = folder
		}
	}
	a.Manifests = sync.OnceValue(a.manifests)
	return a
}

// IsOwn reports whether a file may differ between machines of one kind.
func (a *Assets) IsOwn(name string) bool {
	if tlsName, isTLS := strings.CutPrefix(name, "tls/"); isTLS {
		return clusterTLS[tlsName] == nil
	}
	return a.own[name] != nil
}

// File returns a machine's file. Only built-in fragments name files, so an unknown name is a bug.
func (a *Assets) File(m *plan.Machine, name string) []byte {
	switch folder, rest, _ := strings.Cut(name, "/"); {
	case a.shared[name] != nil:
		return a.shared[name](a, m)
	case a.own[name] != nil:
		return a.own[name](a, m)
	case folder == "tls":
		return tlsFile(a, m, rest)
	}
	return must(fragments.FS.ReadFile(name))
}

// Tree returns a machine's folder, and whether it may differ between machines of one kind.
func (a *Assets) Tree(m *plan.Machine, name string) (tree Tree, isOwn bool) {
	folder := a.trees[name]
	return folder.Make(a, m), folder.Own
}
