package update

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"

	"github.com/firelay-project/firelay/internal/rootfs"
)

// Component is a program whose version is bound to the others'.
type Component string

// The components, in the order in which they move.
const (
	Etcd       Component = "etcd"
	CalicoEtcd Component = "calico-etcd"
	APIServer  Component = "kube-apiserver"
	Kubelet    Component = "kubelet"
)

// Release is a major, minor and patch number. Its zero value means not known.
type Release [3]int

func (r Release) known() bool               { return r != Release{} }
func (r Release) minor() int                { return r[1] }
func (r Release) before(other Release) bool { return slices.Compare(r[:], other[:]) < 0 }

func (r Release) String() string {
	if !r.known() {
		return "an unknown version"
	}
	return fmt.Sprintf("v%d.%d.%d", r[0], r[1], r[2])
}

// A release starts a tag or a folder of a URL, or stands in a program's own words. An address does not count.
var releaseForm = regexp.MustCompile(`(?:[: ]v?|[/"]v)(\d{1,3})\.(\d{1,3})\.(\d{1,3})`)

func releaseIn(text string) (r Release) {
	for _, match := range releaseForm.FindAllStringSubmatch(text, -1) { // The last one counts.
		for i := range r {
			r[i], _ = strconv.Atoi(match[i+1]) // They are digits.
		}
	}
	return r
}

var imageLine = regexp.MustCompile(`(?m)^ *image: (.*)`)

// declarations says where a config names each component's download or image. The first that a node has counts.
var declarations = []struct {
	component Component
	path      string
	form      *regexp.Regexp
}{
	{Etcd, "/etc/kubernetes/bootstrap-manifests/etcd.yaml", imageLine},
	{Etcd, "/etc/firelay/downloads", regexp.MustCompile(`(?m)^etcd (\S+)`)},
	{CalicoEtcd, "/etc/kubernetes/addons/50-calico-etcd.yaml", imageLine},
	{APIServer, "/etc/kubernetes/manifests/kube-apiserver.yaml", imageLine},
	{APIServer, "/etc/kubernetes/bootstrap-manifests/kube-apiserver.yaml", imageLine},
	{Kubelet, "/etc/firelay/downloads", regexp.MustCompile(`(?m)^kubelet (\S+)`)},
}

// declared returns the download or image that a config names for a component, and the file that does.
func declared(fs *rootfs.FS, c Component) (source, path string) {
	for _, d := range declarations {
		if match := d.form.FindSubmatch(fs.Entries[d.path].Data); d.component == c && match != nil {
			return string(match[1]), d.path
		}
	}
	return "", ""
}

// running takes each program's own word for its version, and the node's files for one that is down.
func running(has *rootfs.FS, said map[Component]Release) map[Component]Release {
	for c, release := range said {
		if source, _ := declared(has, c); !release.known() {
			said[c] = releaseIn(source)
		}
	}
	return said
}

// Move is a change of a component's version on a node.
type Move struct {
	Component Component
	From, To  Release
}

func (m Move) String() string { return fmt.Sprintf("%s from %s to %s", m.Component, m.From, m.To) }

func moves(has, want *rootfs.FS, runs map[Component]Release, touched []string) (list []Move) {
	for _, c := range []Component{Etcd, CalicoEtcd, APIServer, Kubelet} {
		was, _ := declared(has, c)
		is, path := declared(want, c)
		from, isHere := runs[c]
		to := releaseIn(is)
		if isHere && was != is && slices.Contains(touched, path) && (!to.known() || to != from && to != releaseIn(was)) {
			list = append(list, Move{c, from, to})
		}
	}
	return list
}
