package change

import (
	"bytes"
	"cmp"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/firelay-project/firelay/internal/plan"
	"github.com/firelay-project/firelay/internal/rootfs"
)

// Reader is a unit, or "pod/NAME" for one of our pods.
type Reader string

// Bootstrap is the unit that applies manifests.
const Bootstrap Reader = "bootstrap.service"

// Readers knows what reads each file of a machine. A unit or pod reads the files
// that it names, and those that they name in turn.
type Readers struct {
	fs      *rootfs.FS
	files   map[string][]Reader
	folders map[string][]Reader
}

const (
	trustedCAs        = "/etc/firelay/trusted-cas.pem"
	labeller   Reader = "firelay-selinux.service"
)

// unspoken lists the readers that do not name what they read.
var unspoken = map[string][]Reader{
	"/etc/modules-load.d":         {"systemd-modules-load.service"},
	"/etc/sysctl.d":               {"systemd-sysctl.service"},
	"/etc/containerd/config.toml": {"containerd.service"},
	trustedCAs:                    {"containerd.service"},
	"/etc/calico-etcd":            {"pod/calico-etcd"},
	"/etc/calico/pki":             {"pod/calico"},
}

var afterDownloads = regexp.MustCompile(`(?m)^After=.*firelay-fetch\.service`)

// NewReaders traces a machine's units and pods.
func NewReaders(fs *rootfs.FS) *Readers {
	r := &Readers{fs, map[string][]Reader{}, map[string][]Reader{}}
	for _, name := range fs.Paths() {
		entry := fs.Entries[name]
		if unit := Reader(rootfs.UnitOf(name)); unit != "" && entry.Type == rootfs.File {
			r.trace(unit, name)
			for _, folder := range rootfs.Mentions(entry.Data, true) {
				if fs.Entries[folder].Type == rootfs.Folder {
					r.folders[folder] = append(r.folders[folder], unit)
				}
			}
			if afterDownloads.Match(entry.Data) {
				r.trace(unit, "/etc/firelay/downloads")
			}
		} else if strings.HasSuffix(path.Dir(name), "manifests") && bytes.Contains(entry.Data, []byte("FIRELAY_POD")) {
			pod := Reader("pod/" + strings.TrimSuffix(path.Base(name), ".yaml"))
			r.trace(pod, name)
			if pod == "pod/etcd" { // It reads a copy of its config in /run.
				r.trace(pod, "/etc/etcd/etcd.yaml")
			}
			if slices.Contains(rootfs.Mentions(entry.Data, true), "/etc/ssl/certs") { // It reads the system's CAs once.
				r.trace(pod, trustedCAs)
			}
			if path.Base(path.Dir(name)) == "bootstrap-manifests" { // The spare is not what runs.
				r.files[name] = nil
			}
		}
	}
	for _, folder := range rootfs.Mentions(fs.Entries["/opt/bin/firelay-selinux"].Data, true) {
		r.folders[folder] = append(r.folders[folder], labeller)
	}
	return r
}

// trace also notes a file that the machine lacks, since an update may be removing it.
func (r *Readers) trace(reader Reader, name string) {
	entry := r.fs.Entries[name]
	if entry.Type == rootfs.Folder || slices.Contains(r.files[name], reader) {
		return
	}
	r.files[name] = append(r.files[name], reader)
	for _, next := range rootfs.Mentions(entry.Data, true) {
		r.trace(reader, next)
	}
}

// Of returns what has to restart when these paths change, in a safe order.
func (r *Readers) Of(paths ...string) (readers []Reader) {
	for _, name := range paths {
		readers = append(readers, r.files[name]...)
		for _, table := range []map[string][]Reader{r.folders, unspoken} {
			for folder, list := range table {
				if plan.Under(name, folder) {
					readers = append(readers, list...)
				}
			}
		}
		if _, exists := r.fs.Entries[name]; !exists && strings.Contains(name, ".d/") && rootfs.UnitOf(name) != "" {
			readers = append(readers, Reader(rootfs.UnitOf(name))) // It has lost a drop-in.
		}
	}
	return Ordered(readers)
}

// earlyReaders restart first, in this order, since the others depend on them.
var earlyReaders = []Reader{
	labeller, "firelay-debian.service", "systemd-modules-load.service", "systemd-sysctl.service", "firelay-trust.service",
	"firelay-firewall.service", "firelay-fetch.service", "containerd.service",
	"etcd-prepare.service", "calico-etcd-prepare.service", "etcd.service", "kubelet.service", "pod/etcd",
}

// Ordered sorts readers into the order in which they restart, each once.
func Ordered(readers []Reader) []Reader {
	rank := func(r Reader) int {
		if i := slices.Index(earlyReaders, r); i >= 0 {
			return i
		} else if r == Bootstrap { // It needs the API back.
			return len(earlyReaders) + 1
		}
		return len(earlyReaders)
	}
	slices.SortFunc(readers, func(a, b Reader) int { return cmp.Or(rank(a)-rank(b), cmp.Compare(a, b)) })
	return slices.Compact(readers)
}
