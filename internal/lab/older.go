//go:build e2e

package lab

import (
	"errors"
	"path/filepath"
	"strings"
	"sync"

	"github.com/opencontainers/go-digest"
)

// olderVersion is the release of Kubernetes from which the lab upgrades.
const olderVersion = "v1.33.4"

var (
	olderImages    = imageStore{filepath.Join(workDir, "older-images"), map[string]digest.Digest{}}
	olderDownloads = map[string]download{}
)

// stockOlder gives the mirrors that release, for the scenarios that ask.
var stockOlder = sync.OnceValue(func() error {
	dir, version := versioned("conda", olderVersion), strings.TrimPrefix(olderVersion, "v")
	err := installFromConda(dir, "kubernetes-server="+version, "kubernetes-node="+version, "kubernetes-client="+version)
	for name, r := range recipes(dir) {
		if err == nil && strings.HasPrefix(name, "kube-") {
			err = r.build(olderImages, name)
		}
	}
	for _, name := range []string{"kubelet", "kubectl"} {
		path := filepath.Join(dir, "bin", name)
		sum, sumErr := checksum(path)
		if err = errors.Join(err, sumErr); err == nil {
			olderDownloads[name] = download{path, sum.Encoded()}
		}
	}
	return err
})
