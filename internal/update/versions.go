package update

import (
	"regexp"
	"slices"

	"github.com/firelay-project/firelay/internal/feature"
	"github.com/firelay-project/firelay/internal/rollout"
	"github.com/firelay-project/firelay/internal/rootfs"
)

var imageLine = regexp.MustCompile(`(?m)^ *image: (.*)`)

// declarations says where a config names each component's download or image. The first that a node has counts.
var declarations = []struct {
	component rollout.Component
	path      string
	form      *regexp.Regexp
}{
	{rollout.Etcd, "/etc/kubernetes/bootstrap-manifests/etcd.yaml", imageLine},
	{rollout.Etcd, feature.DownloadList, regexp.MustCompile(`(?m)^etcd (\S+)`)},
	{rollout.CalicoEtcd, "/etc/kubernetes/addons/50-calico-etcd.yaml", imageLine},
	{rollout.APIServer, "/etc/kubernetes/manifests/kube-apiserver.yaml", imageLine},
	{rollout.APIServer, "/etc/kubernetes/bootstrap-manifests/kube-apiserver.yaml", imageLine},
	{rollout.Kubelet, feature.DownloadList, regexp.MustCompile(`(?m)^kubelet (\S+)`)},
}

// declared returns the download or image that a config names for a component, and the file that does.
func declared(fs *rootfs.FS, c rollout.Component) (source, path string) {
	for _, d := range declarations {
		if match := d.form.FindSubmatch(fs.Entries[d.path].Data); d.component == c && match != nil {
			return string(match[1]), d.path
		}
	}
	return "", ""
}

// running takes each program's own word for its version, and the node's files for one that is down.
func running(has *rootfs.FS, said map[rollout.Component]rollout.Release) map[rollout.Component]rollout.Release {
	for c, release := range said {
		if source, _ := declared(has, c); !release.Known() {
			said[c] = rollout.ReleaseIn(source)
		}
	}
	return said
}

func moves(has, want *rootfs.FS, runs map[rollout.Component]rollout.Release, touched []string) (list []rollout.Move) {
	for _, c := range []rollout.Component{rollout.Etcd, rollout.CalicoEtcd, rollout.APIServer, rollout.Kubelet} {
		was, _ := declared(has, c)
		is, path := declared(want, c)
		from, isHere := runs[c]
		to := rollout.ReleaseIn(is)
		if isHere && was != is && slices.Contains(touched, path) && (!to.Known() || to != from && to != rollout.ReleaseIn(was)) {
			list = append(list, rollout.Move{Component: c, From: from, To: to})
		}
	}
	return list
}
