package compose

import (
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/coreos/ignition/v2/config/v3_4/types"

	"github.com/firelay-project/firelay/internal/plan"
)

// placeholder stands in a built-in fragment for a generated file, whose name follows it.
const placeholder = "https://generated.invalid/"

// treeSeparator parts a tree's name from a file's in a placeholder.
const treeSeparator = "#"

// treeFiles returns a placeholder for each file in a fragment's trees.
func (c *Composer) treeFiles(m *plan.Machine, f *fragment) (files []types.File) {
	for _, t := range f.trees {
		contents, _ := c.assets.Tree(m, t.Local)
		for _, name := range slices.Sorted(maps.Keys(contents)) {
			file := types.File{Node: types.Node{Path: path.Join(t.Path, name)}}
			file.Contents.Source = new(placeholder + t.Local + treeSeparator + name)
			if contents[name].Secret {
				file.Mode = new(0o600)
			}
			files = append(files, file)
		}
	}
	return files
}

func generatedName(r types.Resource) (name string, ok bool) {
	if r.Source == nil {
		return "", false
	}
	return strings.CutPrefix(*r.Source, placeholder)
}

// generate returns what a placeholder stands for, and whether each machine has its own.
func (c *Composer) generate(m *plan.Machine, name string) (data []byte, isOwn bool) {
	if tree, file, ok := strings.Cut(name, treeSeparator); ok {
		contents, isOwn := c.assets.Tree(m, tree)
		return contents[file].Data, isOwn
	}
	return c.assets.File(m, name), c.assets.IsOwn(name)
}
