// Package artifact lists the images and downloads that a cluster needs, and
// fetches their checksums and copies for a site with no route out.
package artifact

import (
	"cmp"
	"maps"
	"path"
	"slices"

	"github.com/firelay-project/firelay/config"
	"github.com/firelay-project/firelay/internal/feature"
	"github.com/firelay-project/firelay/internal/plan"
)

// Kind is the kind of an artifact.
type Kind string

// The kinds of artifacts.
const (
	Image    Kind = "image"
	Download Kind = "download"
	OSFile   Kind = "os"
)

// Artifact is something that nodes fetch.
type Artifact struct {
	Kind Kind   `json:"kind"`
	Name string `json:"name"`
	// Source is the image's reference, or the publisher's URL.
	Source string `json:"source"`
	// Path is where a file lies below mirrors.files, or an OS file below the boot server's assets.
	Path   string `json:"path,omitempty"`
	SHA256 string `json:"sha256,omitempty"`
}

// List returns every artifact of a cluster, with the checksums that are pinned.
func List(p *plan.Plan, features *feature.List, checksums map[config.URL]string) (list []Artifact) {
	for _, image := range features.Images() {
		list = append(list, Artifact{Kind: Image, Name: image.Name, Source: string(image.Reference)})
	}
	for _, d := range features.AllDownloads() {
		list = append(list, Artifact{Download, d.Name, string(d.URL), plan.MirrorPath(d.URL), checksums[d.URL]})
	}
	return append(list, osFiles(p)...)
}

func osFiles(p *plan.Plan) []Artifact {
	files := map[Artifact]bool{}
	for _, m := range p.Machines {
		if !p.BootsFromNetwork(m) {
			continue
		}
		for _, file := range m.OSFiles() {
			image := m.OSImage()
			files[Artifact{Kind: OSFile, Name: string(m.OS.Name), Source: string(image.Publisher) + "/" + file, Path: path.Join(image.Assets, file)}] = true
		}
	}
	return slices.SortedFunc(maps.Keys(files), func(a, b Artifact) int { return cmp.Compare(a.Source, b.Source) })
}
