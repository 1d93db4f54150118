package compose

import (
	"bytes"
	"errors"
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	butane "github.com/coreos/butane/config"
	"github.com/coreos/butane/config/common"
	"github.com/coreos/ignition/v2/config/v3_4"
	"github.com/coreos/vcontext/report"
	"gopkg.in/yaml.v3"

	"github.com/firelay-project/firelay/config"
	"github.com/firelay-project/firelay/internal/yamltext"
)

// Fedora CoreOS's variant 1.7.0 is newer than our Butane. It adds to 1.6.0 only these
// keys of a tree, and the special bits of a mode.
const newestFedora, translatedFedora = "1.7.0", "1.6.0"

var newestTreeKeys = []string{"file_mode", "dir_mode", "user", "group"}

// respell gives a value another text, which Butane will take. Lines stay where they are.
func respell(text []byte, value *yaml.Node, as string) []byte {
	lines := bytes.SplitAfter(text, []byte("\n"))
	if as != value.Value && value.Line <= len(lines) {
		line := []rune(string(lines[value.Line-1]))
		at := min(value.Column-1, len(line))
		lines[value.Line-1], value.Value = []byte(string(line[:at])+strings.Replace(string(line[at:]), value.Value, as, 1)), as
	}
	return bytes.Join(lines, nil)
}

// translate runs Butane, and reports what it finds at its place in the user's file.
func (l *userLoader) translate(text []byte, hasAliases bool) {
	json, entries, err := runButane(text, filepath.Dir(l.file))
	// Butane looks for unknown keys, and for positions, only where no alias is in the way.
	if flat, flatErr := yaml.Marshal(l.source); hasAliases && flatErr == nil && (err == nil || entries.IsFatal()) {
		_, entries, _ = runButane(flat, filepath.Dir(l.file))
	}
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

func runButane(text []byte, dir string) (json []byte, entries report.Report, err error) {
	defer func() { // Butane panics on some odd YAML, such as a key that is not text.
		if recover() != nil {
			err = errors.New("the Butane translator cannot read this file; check that each key is plain text and each list entry has a value")
		}
	}()
	return butane.TranslateBytes(text, common.TranslateBytesOptions{TranslateOptions: common.TranslateOptions{FilesDir: dir}})
}

// addEntry turns Butane's findings into problems. Some of its warnings are errors
// here, because the node would boot without what the user meant.
func (l *userLoader) addEntry(entry report.Entry) {
	key, at := l.source, l.source
	for _, step := range entry.Context.Path {
		if i, isIndex := step.(int); isIndex && i < len(at.Content) {
			key, at = at.Content[i], at.Content[i]
		} else if name, value := yamltext.Entry(at, fmt.Sprint(step)); name.Line > 0 {
			key, at = name, value
		}
	}
	field, message, warning := fieldOf(entry), entry.Message, !entry.Kind.IsFatal()
	switch {
	case strings.HasPrefix(message, "unused key x-"):
		return
	case strings.HasPrefix(message, "unused key") && strings.HasPrefix(field, "storage.trees") && slices.Contains(newestTreeKeys, key.Value):
		at, message, warning = key, "firelay's Butane is older than this key; list the files under storage.files, with their mode and owner", false
	case strings.HasPrefix(message, "unused key"):
		at, message, warning = key, "Butane does not know this key and would drop it; check its spelling and indentation", false
	case message == common.ErrDecimalMode.Error() || key.Value == "mode" && yamltext.IsDecimalMode(at):
		message, warning = yamltext.DecimalModeAdvice(at), false
	}
	l.add(at.Line, at.Column, field, message, warning)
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
		l.fail(version.Line, version.Column, "", err.Error()+"; the newest versions that firelay reads are flatcar 1.1.0 and fcos "+newestFedora)
	}
}

const needsNewerSpec = "needs a newer Ignition spec than 3.4.0, which firelay writes; remove it"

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
			l.fail(at.Line, at.Column, fieldOf(entry), needsNewerSpec)
		}
	}
	if err != nil && !entries.IsFatal() {
		l.fail(1, 1, "", err.Error())
	}
	if at := yamltext.Get(l.source, "ignition", "config", "replace"); cfg.Ignition.Config.Replace.Source != nil {
		l.fail(at.Line, at.Column, "ignition.config.replace", "would throw away all that firelay renders; use merge")
	}
	l.config, l.remote = cfg, remoteSources(cfg)
}
