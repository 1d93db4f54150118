//go:build e2e

package lab

import (
	"errors"
	"os"
	"path/filepath"

	"github.com/opencontainers/go-digest"
)

type download struct{ path, sum string }

// downloads holds the lab's builds of the publishers' files, by the names that firelay artifacts gives them.
var downloads = map[string]download{}

func makeDownloads() error {
	etcd, plugins := filepath.Join(workDir, "etcd.tar.gz"), filepath.Join(workDir, "cni.tgz")
	err := runAll(
		[]string{"tar", "-I", "gzip -1", "-cf", etcd, "-C", tool(""), "--transform=s,^,etcd-linux-amd64/,", "etcd", "etcdctl", "etcdutl"},
		[]string{"tar", "-I", "gzip -1", "-cf", plugins, "-C", baseRoot + "/usr/lib/cni", "./bridge", "./host-local", "./loopback", "./portmap"})
	for name, path := range map[string]string{"kubelet": conda("kubelet"), "kubectl": conda("kubectl"), "etcd": etcd, "cni-plugins": plugins} {
		sum, sumErr := checksum(path)
		downloads[name], err = download{path, sum.Encoded()}, errors.Join(err, sumErr)
	}
	return err
}

func checksum(path string) (digest.Digest, error) {
	f, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer f.Close()
	return digest.FromReader(f)
}
