package plan

import (
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/firelay-project/firelay/config"
	"github.com/firelay-project/firelay/internal/yamltext"
)

// Manifest is one of the user's manifest files.
type Manifest struct {
	Name        string // A file name that keeps the order in which they were listed.
	Text        []byte
	HoldsSecret bool
}

var (
	manifestTypes = []string{".yaml", ".yml", ".json"}
	unsafeInName  = regexp.MustCompile(`[^\w.-]`)
)

func (p *Plan) readManifests() (problems config.Problems) {
	for i, listed := range p.Manifests {
		if listed == "" {
			continue
		}
		field := fmt.Sprintf("manifests[%d]", i)
		files, err := manifestFiles(p.Resolve(listed))
		if err != nil {
			problems = append(problems, p.Errorf(field, "%v; paths are relative to the cluster file", err))
		} else if len(files) == 0 {
			problems = append(problems, p.Errorf(field, "%s holds no %s file; add one, or remove the entry", listed, strings.Join(manifestTypes, ", ")))
		}
		for _, file := range files {
			data, err := yamltext.ReadFile(file, yamltext.MaxBytes)
			if err != nil {
				problems = append(problems, p.Errorf(field, "%v", err))
				continue
			}
			problems = append(problems, p.addManifest(file, yamltext.Normalize(data))...)
		}
	}
	return problems
}

func manifestFiles(root string) (files []string, err error) {
	info, err := os.Stat(root)
	if err != nil {
		return nil, err
	}
	if !info.IsDir() {
		return []string{root}, nil
	}
	err = fs.WalkDir(os.DirFS(root), ".", func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case name != "." && strings.HasPrefix(entry.Name(), "."):
			if entry.IsDir() {
				return fs.SkipDir
			}
		case !entry.IsDir() && slices.Contains(manifestTypes, strings.ToLower(path.Ext(name))):
			files = append(files, filepath.Join(root, name))
		}
		return nil
	})
	return files, err
}

func (p *Plan) addManifest(file string, text []byte) (problems config.Problems) {
	report := func(line, column int, message string) {
		problems = append(problems, config.Problem{Position: config.Position{File: file, Line: line, Column: column}, Message: message})
	}
	docs, err := yamltext.ParseAll(text)
	if err != nil {
		report(err.Line, err.Column, err.Message)
	}
	base := strings.TrimSuffix(filepath.Base(file), filepath.Ext(file))
	manifest := Manifest{Name: fmt.Sprintf("%04d-%s.yaml", len(p.UserManifests), unsafeInName.ReplaceAllString(base, "_")), Text: text}
	for _, doc := range docs {
		kind := yamltext.Get(doc, "kind").Value
		isList := strings.HasSuffix(kind, "List") && yamltext.Get(doc, "items").Kind == yaml.SequenceNode
		if kind == "" || yamltext.Get(doc, "apiVersion").Value == "" || !isList && yamltext.Get(doc, "metadata", "name").Value == "" {
			report(doc.Line, doc.Column, "kubectl cannot apply this; an object needs apiVersion, kind and metadata.name")
		}
		yamltext.Walk(doc, func(key, value *yaml.Node) {
			manifest.HoldsSecret = manifest.HoldsSecret || key.Value == "kind" && value.Value == "Secret"
			if key.Value == "spec" {
				for _, at := range p.readOnlyWrites(value) {
					report(at.Line, at.Column, at.Value+" is read-only on the nodes; use a path under /opt or /var, or mount it with readOnly: true")
				}
			}
		})
	}
	if len(docs) > 0 {
		p.UserManifests = append(p.UserManifests, manifest)
	}
	return problems
}

// readOnlyWrites returns the host paths under /usr that a pod spec would create or write to.
func (p *Plan) readOnlyWrites(spec *yaml.Node) (paths []*yaml.Node) {
	for _, volume := range yamltext.Get(spec, "volumes").Content {
		hostPath := yamltext.Get(volume, "hostPath", "path")
		clean := path.Clean(hostPath.Value)
		if !strings.HasPrefix(clean+"/", "/usr/") || !slices.ContainsFunc(p.Machines, func(m *Machine) bool { return m.HasKubelet() && ReadOnly(m.OS.Name, clean) }) {
			continue
		}
		written := strings.HasSuffix(yamltext.Get(volume, "hostPath", "type").Value, "OrCreate")
		for _, container := range slices.Concat(yamltext.Get(spec, "containers").Content, yamltext.Get(spec, "initContainers").Content) {
			for _, mount := range yamltext.Get(container, "volumeMounts").Content {
				if yamltext.Get(mount, "name").Value == yamltext.Get(volume, "name").Value && yamltext.Get(mount, "readOnly").Value != "true" {
					written = true
				}
			}
		}
		if written {
			paths = append(paths, hostPath)
		}
	}
	return paths
}
