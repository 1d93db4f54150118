package compose

import (
	"bytes"
	"path"
	"strings"

	"github.com/firelay-project/firelay/internal/feature"
	"github.com/firelay-project/firelay/internal/plan"
	"github.com/firelay-project/firelay/internal/rootfs"
)

// providedPaths are filled by the OS or at run time, or may stay empty.
var providedPaths = []string{"/etc/ssl", "/etc/pki", "/etc/cni", "/etc/containerd/certs.d", "/etc/resolv.conf"}

// references finds the paths that our units, pods and config files name and the node will not have.
func (k *checker) references() {
	have := k.presentPaths()
	for _, name := range k.fs.Paths() {
		entry, origin := k.fs.Entries[name], k.shape.origins[name]
		if entry.Type != rootfs.File || origin == nil || origin.isUsers() || plan.Under(name, "/etc/kubernetes/addons") {
			continue
		}
		guarded := []string{"/etc", "/opt/bin"}
		if bytes.HasPrefix(entry.Data, []byte("#!")) { // Scripts test for the files that they can do without.
			guarded = guarded[1:]
		}
		for _, wanted := range rootfs.Mentions(entry.Data, false) {
			if plan.Under(wanted, guarded...) && !have[wanted] && !plan.Under(wanted, providedPaths...) && !plan.Ships(k.m.OS.Name, wanted) {
				k.missing(name, wanted)
			}
		}
		if strings.HasSuffix(path.Dir(name), "manifests") {
			k.podInputs(name, entry.Data)
		}
	}
}

func (k *checker) missing(reader, wanted string) {
	advice := "add it with a fragment, or correct the setting that names it"
	if len(k.plan.Disable) > 0 {
		advice += "; a fragment under disable may be the one that writes it"
	}
	k.problems = append(k.problems, k.plan.Errorf(k.settingWith(wanted), "%s names %s, which %s will not have; %s", reader, wanted, k.m.Name, advice))
}

// settingWith returns the field that is most likely to blame for a path.
func (k *checker) settingWith(wanted string) string {
	components := k.plan.Kubernetes
	for component, args := range map[string]map[string]string{
		"apiServer": components.APIServer.ExtraArgs, "controllerManager": components.ControllerManager.ExtraArgs,
		"scheduler": components.Scheduler.ExtraArgs, "kubelet": components.Kubelet.ExtraArgs,
	} {
		for flag, value := range args {
			if strings.Contains(value, wanted) {
				return "kubernetes." + component + ".extraArgs." + flag
			}
		}
	}
	if len(k.plan.Disable) > 0 {
		return "disable"
	}
	return k.m.Field
}

// presentPaths returns what the config writes, what is downloaded, and what the
// user's own units name, since they may make it.
func (k *checker) presentPaths() map[string]bool {
	var paths []string
	for _, node := range nodesOf(k.cfg) {
		paths = append(paths, node.Path)
	}
	for name, entry := range k.fs.Entries {
		paths = append(paths, name)
		if origin := k.shape.origins[name]; origin != nil && origin.isUsers() && rootfs.UnitOf(name) != "" {
			paths = append(paths, rootfs.Mentions(entry.Data, true)...)
		}
	}
	if _, fetches := k.fs.Entries[feature.DownloadList]; fetches {
		for _, d := range k.features.Downloads(k.m) {
			for _, program := range append([]string{d.Name}, d.Members...) {
				paths = append(paths, path.Join(d.Folder, program))
			}
		}
	}
	have := map[string]bool{}
	for _, name := range paths {
		for ; name != "/" && name != "." && !have[name]; name = path.Dir(name) {
			have[name] = true
		}
	}
	return have
}
