//go:build e2e

package lab

import (
	"path/filepath"
	"slices"
)

func tool(name string) string { return filepath.Join(cacheDir, "bin", name) }

// goBuild builds a tool from a module that is pinned in a folder. Go's own cache skips what has not changed.
func goBuild(dir, name string, args ...string) []string {
	return append([]string{"env", "CGO_ENABLED=0", "go", "build", "-C", dir, "-buildvcs=false", "-o", tool(name)}, args...)
}

func withCgo(build []string) []string { return slices.Replace(build, 1, 2, "CGO_ENABLED=1") }

func buildTools() error {
	const ignition, flannel = "github.com/coreos/ignition/v2/internal", "github.com/flannel-io/flannel"
	return runAll(
		goBuild("../..", "firelay", "./cmd/firelay"),
		goBuild(".", "standin", "-ldflags=-s", "./standin"),
		withCgo(goBuild("tools/ignition", "ignition", "-ldflags=-X "+ignition+"/distro.selinuxRelabel=false -X "+ignition+"/version.Raw=v2.24.0", ignition)),
		goBuild("tools/etcd", "etcd", "-ldflags=-s", "go.etcd.io/etcd/server/v3"),
		goBuild("tools/etcd", "etcdctl", "-ldflags=-s", "go.etcd.io/etcd/etcdctl/v3"),
		goBuild("tools/etcd", "etcdutl", "-ldflags=-s", "go.etcd.io/etcd/etcdutl/v3"),
		goBuild(".", "coredns", "-ldflags=-s", "-tags=e2e", "./coredns"),
		withCgo(goBuild("tools/flannel", "flanneld", "-ldflags=-s -extldflags=-static", flannel)),
		goBuild("tools/flannel", "install-conf", "-ldflags=-s", flannel+"/cmd/install_conf"),
	)
}
