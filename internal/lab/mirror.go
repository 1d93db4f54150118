//go:build e2e

package lab

import (
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"path"
	"strings"
	"sync"

	"github.com/opencontainers/go-digest"
	oci "github.com/opencontainers/image-spec/specs-go/v1"

	"github.com/firelay-project/firelay/internal/artifact"
)

const (
	registryPassword = `pa"ss $word`
	workloadImage    = "docker.io/library/busybox:lab"
)

// mirror serves a cluster's downloads and images. It holds only what
// firelay artifacts listed, and the tests' workload.
type mirror struct {
	mu       sync.Mutex
	listed   []artifact.Artifact
	corrupt  bool // Serve a kubelet that does not match its checksum.
	ownOnly  bool // Serve no publisher's image, since the scenario questions the stand-ins.
	refusals []string
}

func (m *mirror) set(change func()) {
	m.mu.Lock()
	defer m.mu.Unlock()
	change()
}

func (m *mirror) find(match func(artifact.Artifact) bool) (found artifact.Artifact, corrupt, ok bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, a := range append([]artifact.Artifact{{Kind: artifact.Image, Name: "busybox", Source: workloadImage}}, m.listed...) {
		if match(a) {
			return a, m.corrupt, true
		}
	}
	return found, false, false
}

func (m *mirror) refuse(w http.ResponseWriter, r *http.Request) {
	m.set(func() { m.refusals = append(m.refusals, r.URL.String()) })
	http.NotFound(w, r)
}

func (m *mirror) serveFile(w http.ResponseWriter, r *http.Request) {
	asked := strings.TrimPrefix(r.URL.Path, "/")
	a, corrupt, ok := m.find(func(a artifact.Artifact) bool {
		return a.Kind == artifact.Download && (asked == a.Path || asked == a.Path+".sha256" || asked == path.Dir(a.Path)+"/SHA256SUMS")
	})
	file := downloads[a.Name]
	if strings.Contains(a.Source, olderVersion) {
		file = olderDownloads[a.Name]
	}
	switch {
	case !ok:
		m.refuse(w, r)
	case asked == a.Path && corrupt && a.Name == "kubelet":
		fmt.Fprintln(w, "#!/bin/sh")
	case asked == a.Path:
		http.ServeFile(w, r, file.path)
	case a.Name == "etcd": // Each publisher's own form.
		fmt.Fprintf(w, "%064d  etcd-darwin.zip\n%s  %s\n", 0, file.sum, path.Base(a.Path))
	case a.Name == "cni-plugins":
		fmt.Fprintf(w, "%s  %s\n", file.sum, path.Base(a.Path))
	default:
		fmt.Fprint(w, file.sum)
	}
}

// serveImage is the read-only part of the registry API. containerd names the real registry in ns.
func (m *mirror) serveImage(w http.ResponseWriter, r *http.Request) {
	if user, password, _ := r.BasicAuth(); user != "lab" || password != registryPassword {
		http.Error(w, "log in", http.StatusForbidden)
		return
	}
	route, reference := path.Split(strings.TrimPrefix(r.URL.Path, "/v2/"))
	repository := r.URL.Query().Get("ns") + "/" + path.Dir(path.Clean(route))
	blob, notDigest := digest.Parse(reference)
	a, _, ok := m.find(func(a artifact.Artifact) bool {
		return a.Source == repository+":"+reference || notDigest == nil && strings.HasPrefix(a.Source, repository+":")
	})
	store, top := m.imageOf(a)
	if !ok || top == "" {
		m.refuse(w, r)
		return
	} else if notDigest != nil {
		blob = top
	}
	if path.Base(route) == "manifests" {
		manifest := oci.Manifest{MediaType: oci.MediaTypeImageManifest}
		text, err := os.ReadFile(store.path(blob))
		if err != nil || json.Unmarshal(text, &manifest) != nil {
			m.refuse(w, r)
			return
		}
		w.Header().Set("Content-Type", manifest.MediaType)
		w.Header().Set("Docker-Content-Digest", string(blob))
	}
	http.ServeFile(w, r, store.path(blob))
}

// imageOf prefers the publisher's image.
func (m *mirror) imageOf(a artifact.Artifact) (store imageStore, manifest digest.Digest) {
	if manifest = publishedImages.manifests[a.Source]; manifest != "" && !m.ownOnly {
		return publishedImages, manifest
	} else if strings.HasSuffix(a.Source, olderVersion) {
		return olderImages, olderImages.manifests[a.Name]
	}
	return ownImages, ownImages.manifests[a.Name]
}
