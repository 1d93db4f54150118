package change

import (
	"path"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"github.com/coreos/ignition/v2/config/util"

	"github.com/firelay-project/firelay/internal/plan"
	"github.com/firelay-project/firelay/internal/rootfs"
)

// ProvisionKind is how a node is asked for a provision.
type ProvisionKind string

// The kinds, and what their detail is.
const (
	UserKind   ProvisionKind = "user"
	GroupKind  ProvisionKind = "group"
	FormatKind ProvisionKind = "format" // Of a device: the filesystem's type.
	MountKind  ProvisionKind = "mount"  // At a folder: the device.
	PathKind   ProvisionKind = "path"   // A device or file: its hash, if any.
)

// Provision is something that only Ignition makes, and that files may rely on.
type Provision struct {
	Kind         ProvisionKind
	Name, Detail string
}

// Provisions lists what a config's fixed part makes.
func Provisions(fs *rootfs.FS) (list []Provision) {
	add := func(kind ProvisionKind, name string, detail *string) {
		p := Provision{Kind: kind, Name: name}
		if detail != nil {
			p.Detail = *detail
		}
		if !strings.ContainsFunc(p.Name+p.Detail, unicode.IsControl) && !plan.IsUsualAccount(name) {
			list = append(list, p)
		}
	}
	storage := fs.Rest.Storage
	for _, user := range fs.Rest.Passwd.Users {
		add(UserKind, user.Name, nil)
	}
	for _, group := range fs.Rest.Passwd.Groups {
		add(GroupKind, group.Name, nil)
	}
	for _, f := range storage.Filesystems {
		if add(FormatKind, f.Device, f.Format); util.NotEmpty(f.Path) {
			add(MountKind, path.Clean(*f.Path), &f.Device)
		}
	}
	for _, disk := range storage.Disks {
		for _, partition := range disk.Partitions {
			if util.NotEmpty(partition.Label) {
				add(PathKind, "/dev/disk/by-partlabel/"+*partition.Label, nil)
			}
		}
	}
	for _, raid := range storage.Raid {
		add(PathKind, "/dev/md/"+strings.TrimPrefix(raid.Name, "/dev/md/"), nil)
	}
	for _, luks := range storage.Luks {
		add(PathKind, "/dev/mapper/"+luks.Name, nil)
	}
	for _, f := range storage.Files {
		if len(f.Append) == 0 {
			add(PathKind, f.Path, f.Contents.Verification.Hash)
		}
	}
	for _, l := range storage.Links {
		add(PathKind, l.Path, nil)
	}
	return list
}

// need is something that a node lacks until it is installed again.
type need struct {
	name string
	form *regexp.Regexp // How a file names it.
}

func needOf(kind ProvisionKind, name string) need {
	form := `(?m)(^|[^\w./-]|=-)` + regexp.QuoteMeta(name) + `($|[^\w.-])`
	if kind == UserKind || kind == GroupKind {
		form = `(?m)^\w*(User|Groups?)=(.* )?` + regexp.QuoteMeta(name) + `( |$)`
	}
	return need{name, regexp.MustCompile(form)}
}

func (n need) count(e rootfs.Entry) int { return len(n.form.FindAllIndex(e.Data, -1)) }

var (
	mountUnit   = regexp.MustCompile(`\.(mount|automount|swap)$`)
	blockDevice = regexp.MustCompile(`(?m)^What=/dev/`)
)

// holder finds the changes that wait for a reinstall.
type holder struct {
	before, after *rootfs.FS
	missing       []Provision
	needs         []need
	held          []Item
}

// HoldBack is for a node whose fixed part differs. It marks as needing a reinstall each
// change that relies on a missing provision, or on a change that does.
func HoldBack(items []Item, before, after *rootfs.FS, missing []Provision) {
	h := &holder{before: before, after: after, missing: missing}
	for _, p := range missing {
		h.needs = append(h.needs, needOf(p.Kind, p.Name))
	}
	for known := -1; known != len(h.held); {
		known = len(h.held)
		for i, item := range items {
			if item.Effect != Update {
				continue
			} else if cause := h.cause(item); cause != "" {
				items[i].Effect, items[i].Restarts, items[i].Note = Reinstall, nil, "waits for "+cause
				h.hold(item)
			}
		}
	}
}

func (h *holder) hold(item Item) {
	h.held = append(h.held, item)
	if item.Action != Add {
		return
	}
	h.needs = append(h.needs, needOf(PathKind, item.Path))
	if unit := rootfs.UnitOf(item.Path); item.Path == rootfs.UnitDir+unit {
		h.needs = append(h.needs, needOf(PathKind, unit))
	}
}

// cause names what a change waits for, if anything.
func (h *holder) cause(item Item) string {
	was, is := h.before.Entries[item.Path], h.after.Entries[item.Path]
	isMount := mountUnit.MatchString(item.Path)
	if item.Action == Remove && isMount && blockDevice.Match(was.Data) { // What lies on that disk would vanish from its programs.
		return "the change of disks"
	}
	for _, p := range h.missing {
		isAccount := p.Kind == UserKind || p.Kind == GroupKind
		if isAccount && (is.User == p.Name || is.Group == p.Name) || p.Kind == MountKind && item.Action == Add && plan.Under(item.Path, p.Name) {
			return p.Name
		}
	}
	for _, n := range h.needs { // A file that named it before does without it today.
		if named := n.count(is); named > 0 && (isMount || named > n.count(was)) && !h.after.IsSecret(item.Path) && !worksOnAnyDisk(item, n) {
			return n.name
		}
	}
	if i := slices.IndexFunc(h.held, func(held Item) bool { return h.goesWith(item, held) }); i >= 0 {
		return h.held[i].Path
	}
	return ""
}

// worksOnAnyDisk lets our scripts keep up with their units, though they name folders such as /var.
func worksOnAnyDisk(item Item, n need) bool {
	const ours = "/opt/bin/firelay-"
	return strings.HasPrefix(item.Path, ours) && !strings.HasPrefix(n.name, ours)
}

// goesWith keeps a unit's parts together, and keeps what a file that stays as it is still names.
func (h *holder) goesWith(item, held Item) bool {
	sameUnit := stem(item) != "" && stem(item) == stem(held)
	if item.Action == Remove || item.Action == Disable {
		return sameUnit && held.Action == Remove || needOf(PathKind, item.Path).count(h.before.Entries[held.Path]) > 0
	}
	return sameUnit && held.Action == Add && item.Action != Modify
}

// stem is the name of an item's unit without its type, which a timer shares with its service.
func stem(item Item) string {
	unit := item.Path
	if item.Action != Enable && item.Action != Disable {
		unit = rootfs.UnitOf(item.Path)
	}
	return strings.TrimSuffix(unit, path.Ext(unit))
}
