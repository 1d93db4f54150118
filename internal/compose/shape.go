package compose

import (
	"maps"
	"path"
	"slices"
	"strings"
	"sync"

	"github.com/coreos/ignition/v2/config/v3_4/types"

	"github.com/firelay-project/firelay/config"
	"github.com/firelay-project/firelay/internal/asset"
	"github.com/firelay-project/firelay/internal/plan"
	"github.com/firelay-project/firelay/internal/rootfs"
)

// layer is the merge of a list of fragments. Lists that start alike share their first layers.
type layer struct {
	config types.Config
	// origins holds the last fragment that set each path.
	origins map[string]*fragment
	list    []*fragment
	next    map[layerKey]*layer
	shapes  map[plan.Kind]*shape
}

type layerKey struct {
	fragment  *fragment
	treeFiles string
}

// shape is a layer with the files bound in that all machines of a kind share.
type shape struct {
	*layer
	config types.Config
	holes  []hole
	first  *plan.Machine // Stands for all its machines in the checks of what they share.

	sharedKeys func() []keyFile
}

// hole is a file that each machine fills with its own contents.
type hole struct {
	index int
	name  string
}

func newLayer(cfg types.Config, origins map[string]*fragment, list []*fragment) *layer {
	return &layer{cfg, origins, list, map[layerKey]*layer{}, map[plan.Kind]*shape{}}
}

func (c *Composer) fragmentsOf(m *plan.Machine, builtins []Builtin, users []config.Path) (list []*fragment) {
	for _, b := range builtins {
		if b.applies(c.plan, m) && !slices.Contains(c.plan.Disable, config.Name(b.Name())) {
			list = append(list, b.translate())
		}
	}
	for _, file := range users {
		if f := c.library[file]; !slices.Contains(list, f) { // Twice would append twice.
			list = append(list, f)
		}
	}
	return list
}

// shapeOf merges what has not been merged for an earlier machine. It is not safe for concurrent use.
func (c *Composer) shapeOf(m *plan.Machine, list []*fragment) *shape {
	at := c.root
	for _, f := range list {
		files, key := c.treeFiles(m, f), layerKey{fragment: f}
		for _, file := range files {
			key.treeFiles += file.Path + "\n"
		}
		if at.next[key] == nil {
			at.next[key] = at.with(f, files)
		}
		at = at.next[key]
	}
	if at.shapes[m.Kind()] == nil {
		at.shapes[m.Kind()] = c.bindShared(at, m)
	}
	return at.shapes[m.Kind()]
}

// treeSeparator parts a tree's name from a file's in a placeholder.
const treeSeparator = "#"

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

func (l *layer) with(f *fragment, treeFiles []types.File) *layer {
	child := f.config
	child.Storage.Files = slices.Concat(child.Storage.Files, treeFiles)
	origins := maps.Clone(l.origins)
	for _, node := range nodesOf(child) {
		origins[node.Path] = f
	}
	for _, unit := range child.Systemd.Units {
		at := rootfs.UnitDir + unit.Name
		if unit.Contents != nil || unit.Mask != nil || origins[at] == nil {
			origins[at] = f
		}
		for _, dropin := range unit.Dropins {
			origins[at+".d/"+dropin.Name] = f
		}
	}
	if slices.ContainsFunc(child.Passwd.Users, func(u types.PasswdUser) bool { return u.Name == "core" && u.SSHAuthorizedKeys != nil }) {
		origins[rootfs.AuthorizedKeys] = f
	}
	return newLayer(merge(l.config, child), origins, append(slices.Clone(l.list), f))
}

func nodesOf(cfg types.Config) (nodes []types.Node) {
	for _, f := range cfg.Storage.Files {
		nodes = append(nodes, f.Node)
	}
	for _, d := range cfg.Storage.Directories {
		nodes = append(nodes, d.Node)
	}
	for _, l := range cfg.Storage.Links {
		nodes = append(nodes, l.Node)
	}
	return nodes
}

func generatedName(r types.Resource) (name string, ok bool) {
	if r.Source == nil {
		return "", false
	}
	return strings.CutPrefix(*r.Source, placeholder)
}

func (c *Composer) generate(m *plan.Machine, name string) (data []byte, isOwn bool) {
	if tree, file, ok := strings.Cut(name, treeSeparator); ok {
		contents, isOwn := c.assets.Tree(m, tree)
		return contents[file].Data, isOwn
	}
	return c.assets.File(m, name), asset.IsOwn(name)
}

func (c *Composer) bindShared(l *layer, m *plan.Machine) *shape {
	s := &shape{layer: l, config: l.config, first: m}
	s.sharedKeys = sync.OnceValue(s.findSharedKeys)
	files := slices.Clone(s.config.Storage.Files)
	for i, f := range files {
		if name, ok := generatedName(f.Contents); ok {
			data, isOwn := c.generate(m, name)
			files[i].Contents = c.smallest(data)
			if isOwn {
				s.holes = append(s.holes, hole{i, name})
			}
		} else if f.Contents.Compression != nil && *f.Contents.Compression == "" {
			files[i].Contents.Compression = nil // Butane's guard against inheriting; the merging is over.
		}
	}
	s.config.Storage.Files = files
	authorities := slices.Clone(s.config.Ignition.Security.TLS.CertificateAuthorities)
	for i, r := range authorities {
		if name, ok := generatedName(r); ok {
			authorities[i] = c.smallest(c.assets.File(m, name))
		}
	}
	s.config.Ignition.Security.TLS.CertificateAuthorities = authorities
	s.config.Passwd.Users = slices.Clone(s.config.Passwd.Users)
	for i, user := range s.config.Passwd.Users {
		s.config.Passwd.Users[i].SSHAuthorizedKeys = c.bindKeys(m, user.SSHAuthorizedKeys)
	}
	return s
}

func (c *Composer) bindKeys(m *plan.Machine, keys []types.SSHAuthorizedKey) (bound []types.SSHAuthorizedKey) {
	for _, key := range keys {
		lines := []string{string(key)}
		if name, ok := strings.CutPrefix(string(key), placeholder); ok {
			lines = strings.Split(strings.TrimSuffix(string(c.assets.File(m, name)), "\n"), "\n")
		}
		for _, line := range lines {
			if !slices.Contains(bound, types.SSHAuthorizedKey(line)) {
				bound = append(bound, types.SSHAuthorizedKey(line))
			}
		}
	}
	return bound
}

// smallest compresses each distinct file once.
func (c *Composer) smallest(data []byte) types.Resource {
	r, ok := c.encoded[string(data)]
	if !ok {
		r = rootfs.Smallest(data)
		c.encoded[string(data)] = r
	}
	return r
}

// addInventory gives the shape the list of its own entries.
func (s *shape) addInventory() {
	if slices.ContainsFunc(nodesOf(s.config), func(n types.Node) bool { return n.Path == rootfs.Inventory }) {
		return
	}
	file := types.File{Node: types.Node{Path: rootfs.Inventory}}
	file.Contents = rootfs.Smallest(rootfs.Decode(s.config).InventoryFile())
	s.config.Storage.Files = append(s.config.Storage.Files, file)
}

// bind returns a machine's finished config, and its own files by path.
func (c *Composer) bind(s *shape, m *plan.Machine) (types.Config, map[string][]byte) {
	cfg, own := s.config, make(map[string][]byte, len(s.holes))
	cfg.Storage.Files = slices.Clone(cfg.Storage.Files)
	for _, h := range s.holes {
		file := &cfg.Storage.Files[h.index]
		own[file.Path], _ = c.generate(m, h.name)
		file.Contents = rootfs.Inline(own[file.Path])
	}
	if s.needsProxy() {
		cfg.Ignition.Proxy = IgnitionProxy(c.plan, m)
	}
	return cfg, own
}
