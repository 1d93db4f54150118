//go:build e2e

package lab

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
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
		sum, _, sumErr := checksum(path)
		downloads[name], err = download{path, sum}, errors.Join(err, sumErr)
	}
	return err
}

func checksum(path string) (sum string, size int64, err error) {
	f, err := os.Open(path)
	if err != nil {
		return "", 0, err
	}
	defer f.Close()
	hash := sha256.New()
	size, err = io.Copy(hash, f)
	return fmt.Sprintf("%x", hash.Sum(nil)), size, err
}
