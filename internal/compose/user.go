package compose

import (
	"bytes"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"gopkg.in/yaml.v3"

	"github.com/firelay-project/firelay/config"
	"github.com/firelay-project/firelay/internal/plan"
	"github.com/firelay-project/firelay/internal/yamltext"
)

// Library holds the user's fragments, each translated once.
type Library map[config.Path]*fragment

// Load reads every fragment that a cluster file names.
func Load(p *plan.Plan) (Library, config.Problems) {
	lists := map[string][]config.Path{"fragments": p.Fragments}
	for _, role := range []config.Role{config.RoleMaster, config.RoleWorker, config.RoleEtcd} {
		lists["roles."+string(role)+".fragments"] = p.Roles.Of(role).Fragments
	}
	for _, m := range p.Machines {
		if len(m.Fragments) > 0 {
			lists[m.Field+".fragments"] = m.Fragments
		}
	}
	library := Library{}
	var problems config.Problems
	for _, field := range slices.Sorted(maps.Keys(lists)) {
		for i, path := range lists[field] {
			if _, seen := library[path]; seen || path == "" {
				continue
			}
			library[path] = nil
			data, err := p.ReadFile(path)
			if err != nil {
				problems = append(problems, p.Errorf(fmt.Sprintf("%s[%d]", field, i), "%v", err))
				continue
			}
			loader := userLoader{fragment: &fragment{name: string(path), file: p.Resolve(path)}}
			loader.load(data)
			library[path], problems = loader.fragment, append(problems, loader.problems...)
		}
	}
	return library, problems
}

type userLoader struct {
	*fragment
	problems config.Problems
}

func (l *userLoader) add(line, column int, field, message string, warning bool) {
	at := config.Position{File: l.file, Line: max(1, line), Column: max(1, column)}
	if !slices.ContainsFunc(l.problems, func(p config.Problem) bool { return p.Position == at && p.Message == message }) {
		l.problems = append(l.problems, config.Problem{Position: at, Field: field, Message: message, Warning: warning})
	}
}

func (l *userLoader) fail(line, column int, field, message string) {
	l.add(line, column, field, message, false)
}

func (l *userLoader) load(data []byte) {
	text := yamltext.SpellOutJSON(yamltext.Normalize(data))
	written, syntaxErr := yamltext.Parse(text)
	if syntaxErr != nil {
		l.fail(syntaxErr.Line, syntaxErr.Column, "", syntaxErr.Message)
		return
	}
	l.source = yamltext.Flatten(written)
	for pair := range slices.Chunk(slices.Clone(l.source.Content), 2) {
		if strings.HasPrefix(pair[0].Value, "x-") { // A place for anchors, which counts only where they are used.
			removeKeys(l.source, pair[0].Value)
		}
	}
	variant, version := yamltext.Get(l.source, "variant"), yamltext.Get(l.source, "version")
	for _, value := range []*yaml.Node{variant, version} {
		text = respell(text, value, strings.TrimPrefix(strings.ToLower(strings.TrimSpace(value.Value)), "v"))
	}
	if variant.Value != "flatcar" && variant.Value != "fcos" {
		l.fail(variant.Line, variant.Column, "variant", `must be flatcar or fcos; start the file with "variant: flatcar" and "version: 1.1.0"`)
	}
	isNewest := variant.Value == "fcos" && version.Value == newestFedora
	if isNewest {
		text = respell(text, version, translatedFedora)
	}
	if l.checkLocalFiles(); len(l.problems) == 0 {
		l.translate(text, bytes.Contains(text, []byte("&")) || bytes.Contains(text, []byte("<<")))
		l.checkValues(isNewest)
	}
}

// checkValues finds what Butane takes, and not as it was meant.
func (l *userLoader) checkValues(wantsSpecialBits bool) {
	for _, found := range slices.Concat(yamltext.SplitValues(l.source), yamltext.OctalNumbers(l.source)) {
		l.add(found.Line, found.Column, "", found.Message, true)
	}
	yamltext.Walk(l.source, func(key, value *yaml.Node) {
		var mode int
		if key.Value == "mode" && yamltext.IsDecimalMode(value) {
			l.fail(value.Line, value.Column, key.Value, yamltext.DecimalModeAdvice(value))
		} else if key.Value == "mode" && wantsSpecialBits && value.Decode(&mode) == nil && mode > 0o777 {
			l.problems = slices.DeleteFunc(l.problems, func(p config.Problem) bool { return p.Warning && p.Line == value.Line && p.Column == value.Column })
			l.fail(value.Line, value.Column, key.Value, "a setuid, setgid or sticky bit "+needsNewerSpec+", and set it with a file in /etc/tmpfiles.d")
		}
		for _, item := range value.Content {
			if key.Value == "ssh_authorized_keys" && config.HoldsSeveralKeys(item.Value) {
				l.add(item.Line, item.Column, key.Value, config.SeveralKeysAdvice, true)
			}
		}
	})
}

// checkLocalFiles refuses what is too large to embed, before Butane reads it.
func (l *userLoader) checkLocalFiles() {
	var total int64
	yamltext.Walk(l.source, func(key, value *yaml.Node) {
		if key.Value != "local" && !strings.HasSuffix(key.Value, "_local") {
			return
		}
		for _, name := range append([]*yaml.Node{value}, value.Content...) {
			if name.Value == "" || !filepath.IsLocal(strings.TrimLeft(name.Value, "/")) {
				continue // Butane refuses it.
			}
			before := total
			total += sizeOf(filepath.Join(filepath.Dir(l.file), name.Value))
			if total > config.MaxEmbeddedBytes && before <= config.MaxEmbeddedBytes {
				l.fail(name.Line, name.Column, key.Value, fmt.Sprintf("the fragment's local files pass the limit of %d MiB here; serve large ones over HTTPS and use source:", config.MaxEmbeddedBytes>>20))
			}
		}
	})
}

func sizeOf(path string) (size int64) {
	info, err := os.Stat(path)
	switch {
	case err != nil: // Butane reports it.
		return 0
	case info.Mode().IsRegular():
		return info.Size()
	case !info.IsDir(): // A device or pipe may never end.
		return config.MaxEmbeddedBytes + 1
	}
	_ = fs.WalkDir(os.DirFS(path), ".", func(_ string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Type().IsRegular() {
			if info, err := entry.Info(); err == nil {
				size += info.Size()
			}
		}
		return nil
	})
	return size
}
