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

	"gopkg.in/yaml.v3"

	"github.com/firelay-project/firelay/config"
	"github.com/firelay-project/firelay/internal/textfile"
	"github.com/firelay-project/firelay/internal/yamltext"
)

// Manifest is one of the user's manifest files.
type Manifest struct {
	Name        string // A file name that keeps the order in which they were listed.
	Text        []byte
	HoldsSecret bool
	Objects     []Object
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
		files, skipped, err := manifestFiles(p.Resolve(listed))
		if len(skipped) > 0 && len(files) > 0 {
			problems = append(problems, p.Warnf(field, "%s of %s is not applied; only %s files are, unless hidden or behind a link. List it by name, or move it",
				strings.Join(skipped[:min(len(skipped), 20)], ", "), listed, strings.Join(manifestTypes, ", ")))
		}
		if err != nil {
			problems = append(problems, p.Errorf(field, "%v; paths are relative to the cluster file", err))
		} else if len(files) == 0 {
			problems = append(problems, p.Errorf(field, "%s holds no %s file; add one, or remove the entry", listed, strings.Join(manifestTypes, ", ")))
		}
		for _, file := range files {
			data, err := textfile.Read(file, yamltext.MaxBytes)
			if err != nil {
				problems = append(problems, p.Errorf(field, "%v", err))
				continue
			}
			problems = append(problems, p.addManifest(file, yamltext.Normalize(data))...)
		}
	}
	return append(problems, p.checkKinds()...)
}

// housekeeping matches the hidden files that no one takes for manifests.
var housekeeping = regexp.MustCompile(`^\.(git.*|keep|DS_Store)$`)

func manifestFiles(root string) (files, skipped []string, err error) {
	info, err := os.Stat(root)
	if err != nil {
		return nil, nil, err
	}
	if !info.IsDir() {
		return []string{root}, nil, nil
	}
	err = fs.WalkDir(os.DirFS(root), ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || name == "." {
			return err
		}
		switch hidden := strings.HasPrefix(entry.Name(), "."); {
		case !hidden && entry.IsDir():
			return nil
		case !hidden && slices.Contains(manifestTypes, strings.ToLower(path.Ext(name))):
			files = append(files, filepath.Join(root, name))
		case !housekeeping.MatchString(entry.Name()):
			skipped = append(skipped, name)
		}
		if entry.IsDir() {
			return fs.SkipDir
		}
		return nil
	})
	return files, skipped, err
}

func (p *Plan) addManifest(file string, text []byte) (problems config.Problems) {
	report := func(warning bool, found ...yamltext.Error) {
		for _, e := range found {
			problems = append(problems, config.Problem{Position: config.Position{File: file, Line: e.Line, Column: e.Column}, Message: e.Message, Warning: warning})
		}
	}
	docs, err := yamltext.ParseAll(text)
	if err != nil {
		report(false, *err)
		return problems
	} else if len(docs) == 0 {
		report(true, yamltext.Error{Line: 1, Column: 1, Message: "the file holds no object; fill it in, or remove it"})
		return problems
	}
	base := strings.TrimSuffix(filepath.Base(file), filepath.Ext(file))
	manifest := Manifest{Name: fmt.Sprintf("%04d-%s.yaml", len(p.UserManifests), unsafeInName.ReplaceAllString(base, "_")), Text: yamltext.SpellOutJSON(text)}
	for _, doc := range docs {
		report(true, slices.Concat(yamltext.SplitValues(doc), yamltext.OctalNumbers(doc))...)
		yamltext.Walk(doc, func(key, value *yaml.Node) {
			manifest.HoldsSecret = manifest.HoldsSecret || key.Value == "kind" && strings.TrimSuffix(value.Value, "List") == "Secret"
		})
		objects := ObjectsIn(file, doc)
		for _, twice := range yamltext.DuplicateKeys(doc) {
			// kubectl takes the last. A second kind or metadata drops the object before it.
			if joins := slices.ContainsFunc(append([]Object{{Node: doc}}, objects...), func(o Object) bool { return startsObject(o.Node, twice) }); joins {
				twice.Message += `, or put "---" between two objects`
				report(false, twice)
			} else {
				report(true, twice)
			}
		}
		for _, o := range objects {
			problems = append(problems, p.checkObject(o)...)
		}
		manifest.Objects = append(manifest.Objects, objects...)
	}
	p.UserManifests = append(p.UserManifests, manifest)
	return problems
}

func startsObject(n *yaml.Node, at yamltext.Error) bool {
	return slices.ContainsFunc(n.Content, func(key *yaml.Node) bool {
		return key.Line == at.Line && key.Column == at.Column && (key.Value == "kind" || key.Value == "metadata")
	})
}
