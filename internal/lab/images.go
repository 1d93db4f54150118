//go:build e2e

package lab

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/opencontainers/go-digest"
	"github.com/opencontainers/image-spec/specs-go"
	oci "github.com/opencontainers/image-spec/specs-go/v1"
)

// imageStore is a folder in OCI's layout, and the manifests in it.
type imageStore struct {
	dir       string
	manifests map[string]digest.Digest
}

var (
	// ownImages has the lab's builds, by the names that firelay artifacts gives them.
	ownImages = imageStore{filepath.Join(workDir, "images"), map[string]digest.Digest{}}
	// publishedImages has those of IMAGES, by their references.
	publishedImages imageStore
)

func openImageStore(dir string) (imageStore, error) {
	var index oci.Index
	text, err := os.ReadFile(filepath.Join(dir, oci.ImageIndexFile))
	if err == nil {
		err = json.Unmarshal(text, &index)
	}
	if err != nil {
		return imageStore{}, fmt.Errorf("IMAGES must be a folder in OCI's layout: %w", err)
	}
	store := imageStore{dir, map[string]digest.Digest{}}
	for _, manifest := range index.Manifests {
		store.manifests[manifest.Annotations[oci.AnnotationRefName]] = manifest.Digest
	}
	return store, nil
}

func (s imageStore) path(blob digest.Digest) string {
	return filepath.Join(s.dir, oci.ImageBlobsDir, string(blob.Algorithm()), blob.Encoded())
}

// add stores an image whose only layer is a tar, which it takes away.
func (s imageStore) add(name, layerPath string, settings oci.ImageConfig) error {
	layer, err := s.move(layerPath, oci.MediaTypeImageLayer)
	if err != nil {
		return err
	}
	config, err := s.write(oci.MediaTypeImageConfig, oci.Image{
		Platform: oci.Platform{OS: "linux", Architecture: "amd64"}, Config: settings,
		RootFS: oci.RootFS{Type: "layers", DiffIDs: []digest.Digest{layer.Digest}},
	})
	if err != nil {
		return err
	}
	manifest, err := s.write(oci.MediaTypeImageManifest, oci.Manifest{
		Versioned: specs.Versioned{SchemaVersion: 2}, MediaType: oci.MediaTypeImageManifest, Config: config, Layers: []oci.Descriptor{layer},
	})
	s.manifests[name] = manifest.Digest
	return err
}

func (s imageStore) write(mediaType string, document any) (oci.Descriptor, error) {
	text, err := json.Marshal(document)
	path := filepath.Join(s.dir, "new")
	if err := errors.Join(err, os.WriteFile(path, text, 0o644)); err != nil {
		return oci.Descriptor{}, err
	}
	return s.move(path, mediaType)
}

func (s imageStore) move(path, mediaType string) (oci.Descriptor, error) {
	sum, err := checksum(path)
	file, statErr := os.Stat(path)
	if err := errors.Join(err, statErr); err != nil {
		return oci.Descriptor{}, err
	}
	blob := oci.Descriptor{MediaType: mediaType, Digest: sum, Size: file.Size()}
	return blob, errors.Join(os.MkdirAll(filepath.Dir(s.path(blob.Digest)), 0o755), os.Rename(path, s.path(blob.Digest)))
}
