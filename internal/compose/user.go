package compose

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	butane "github.com/coreos/butane/config"
	"github.com/coreos/butane/config/common"
	"github.com/coreos/ignition/v2/config/v3_4"
	"github.com/coreos/vcontext/report"
	"go.yaml.in/yaml/v3"

	"github.com/firelay-project/firelay/config"
	"github.com/firelay-project/firelay/internal/plan"
	"github.com/firelay-project/firelay/internal/yamltext"
)

// Library holds the user's fragments, each translated once.
type Library map[config.Path]*fragment

// Load reads every fragment that a cluster file names, and checks disable:.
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
	library, problems := Library{}, checkDisabled(p.Cluster)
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

func checkDisabled(c *config.Cluster) (problems config.Problems) {
	var names []string
	for _, b := range Builtins {
		names = append(names, b.Name())
	}
	for i, name := range c.Disable {
		if name != "" && !slices.Contains(names, string(name)) {
			problems = append(problems, c.Errorf(fmt.Sprintf("disable[%d]", i), "no built-in fragment is called %q; %s", name, config.Suggest(string(name), names)))
		}
	}
	return problems
}

type userLoader struct {
	*fragment
	problems config.Problems
}

func (l *userLoader) fail(line, column int, field, message string) {
	at := config.Position{File: l.file, Line: max(1, line), Column: max(1, column)}
	l.problems = append(l.problems, config.Problem{Position: at, Field: field, Message: message})
}

func (l *userLoader) load(data []byte) {
	text := yamltext.Normalize(data)
	var syntaxErr *yamltext.Error
	if l.source, syntaxErr = yamltext.Parse(text); syntaxErr != nil {
		l.fail(syntaxErr.Line, syntaxErr.Column, "", syntaxErr.Message)
		return
	}
	text = respell(text, yamltext.Get(l.source, "variant"), yamltext.Get(l.source, "version"))
	if variant := yamltext.Get(l.source, "variant"); variant.Value != "flatcar" && variant.Value != "fcos" {
		l.fail(variant.Line, variant.Column, "variant", `must be flatcar or fcos; start the file with "variant: flatcar" and "version: 1.1.0"`)
	}
	if l.checkLocalFiles(); len(l.problems) > 0 {
		return
	}
	json, entries, err := runButane(text, filepath.Dir(l.file))
	for _, entry := range entries.Entries {
		l.addEntry(entry)
	}
	all := slices.Clone(l.problems)
	l.problems = slices.DeleteFunc(l.problems, func(p config.Problem) bool { // A warning about a wrong value says nothing more.
		return p.Warning && slices.ContainsFunc(all, func(other config.Problem) bool { return !other.Warning && other.Position == p.Position })
	})
	if err != nil && !entries.IsFatal() {
		l.addButaneError(err)
	} else if err == nil {
		l.adopt(json)
	}
}

// respell folds the case of values and drops a leading v, which Butane would refuse. Lines stay where they are.
func respell(text []byte, values ...*yaml.Node) []byte {
	lines := bytes.SplitAfter(text, []byte("\n"))
	for _, value := range values {
		if plain := strings.TrimPrefix(strings.ToLower(strings.TrimSpace(value.Value)), "v"); plain != value.Value && value.Line <= len(lines) {
			lines[value.Line-1] = bytes.Replace(lines[value.Line-1], []byte(value.Value), []byte(plain), 1)
			value.Value = plain
		}
	}
	return bytes.Join(lines, nil)
}

func runButane(text []byte, dir string) (json []byte, entries report.Report, err error) {
	defer func() { // Butane panics on some odd YAML, such as a key that is not text.
		if recover() != nil {
			err = errors.New("the Butane translator cannot read this file; check that each key is plain text and each list entry has a value")
		}
	}()
	return butane.TranslateBytes(text, common.TranslateBytesOptions{TranslateOptions: common.TranslateOptions{FilesDir: dir}})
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
			if total += sizeOf(filepath.Join(filepath.Dir(l.file), name.Value)); total > config.MaxEmbeddedBytes && before <= config.MaxEmbeddedBytes {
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

// addEntry turns Butane's findings into problems. Two of its warnings are errors
// here, because the node would boot without what the user meant.
func (l *userLoader) addEntry(entry report.Entry) {
	line, column := entry.Marker.Start()
	message, warning := entry.Message, !entry.Kind.IsFatal()
	switch {
	case strings.HasPrefix(message, "unused key x-"), strings.HasPrefix(message, "unused key <<"):
		return
	case strings.HasPrefix(message, "unused key"):
		message, warning = "Butane does not know this key and would drop it; check its spelling and indentation", false
	case message == common.ErrDecimalMode.Error():
		message, warning = "YAML reads this mode as decimal; write it in octal, with a leading 0", false
		yamltext.Walk(l.source, func(key, value *yaml.Node) {
			if key.Value == "mode" && value.Line == int(line) && value.Column == int(column) {
				message = fmt.Sprintf("YAML reads %s as a decimal number; write 0%[1]s", value.Value)
			}
		})
	}
	l.fail(int(line), int(column), fieldOf(entry), message)
	l.problems[len(l.problems)-1].Warning = warning
}

var pathIndex = regexp.MustCompile(`\.(\d+)`)

func fieldOf(entry report.Entry) string {
	return strings.TrimLeft(pathIndex.ReplaceAllString(entry.Context.String(), "[$1]"), "$.")
}

var (
	errorLine   = regexp.MustCompile(`line (\d+): (.*)`)
	quotedValue = regexp.MustCompile("`.*` ")
)

func (l *userLoader) addButaneError(err error) {
	matches := errorLine.FindAllStringSubmatch(err.Error(), -1)
	for _, m := range matches {
		line, _ := strconv.Atoi(m[1])
		l.fail(line, 1, "", quotedValue.ReplaceAllString(m[2], "")+"; correct this line") // The value could be part of a key.
	}
	if version := yamltext.Get(l.source, "version"); len(matches) == 0 {
		l.fail(version.Line, version.Column, "", err.Error()+"; flatcar 1.1.0 and fcos 1.5.0 are the usual versions")
	}
}

var newerSpec = regexp.MustCompile(`"version":"3\.[5-9]\.0(-experimental)?"`)

// adopt reads Butane's output as spec 3.4. A newer spec will do if it uses nothing new.
func (l *userLoader) adopt(json []byte) {
	if at := newerSpec.FindIndex(json); at != nil {
		json = bytes.Join([][]byte{json[:at[0]], json[at[1]:]}, []byte(`"version":"3.4.0"`))
	}
	cfg, entries, err := v3_4.ParseCompatibleVersion(json)
	for _, entry := range entries.Entries {
		if key, unused := strings.CutPrefix(entry.Message, "unused key "); unused || entry.Kind.IsFatal() {
			at := yamltext.Get(l.source, "version")
			yamltext.Walk(l.source, func(k, _ *yaml.Node) {
				if k.Value == key {
					at = k
				}
			})
			l.fail(at.Line, at.Column, fieldOf(entry), "needs a newer Ignition spec than 3.4.0, which firelay writes; remove it")
		}
	}
	if err != nil && !entries.IsFatal() {
		l.fail(1, 1, "", err.Error())
	}
	if at := yamltext.Get(l.source, "ignition", "config", "replace"); cfg.Ignition.Config.Replace.Source != nil {
		l.fail(at.Line, at.Column, "ignition.config.replace", "would throw away all that firelay renders; use merge")
	}
	l.config = cfg
}
