package asset

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/firelay-project/firelay/config"
)

// object is a part of a config file whose shape another program defines.
type object = config.Settings

// overlay merges the user's settings over ours. A nil value removes a key.
func overlay(ours, theirs object) object {
	merged := object{}
	maps.Copy(merged, ours)
	for key, value := range theirs {
		switch value := value.(type) {
		case nil:
			delete(merged, key)
		case object:
			below, _ := merged[key].(object)
			merged[key] = overlay(below, value)
		default:
			merged[key] = value
		}
	}
	return merged
}

func toYAML[T any](documents ...T) []byte {
	var text bytes.Buffer
	encoder := yaml.NewEncoder(&text)
	encoder.SetIndent(2)
	var err error
	for _, document := range documents {
		err = errors.Join(err, encoder.Encode(document))
	}
	err = errors.Join(err, encoder.Close())
	return must(text.Bytes(), err)
}

type env map[string]string

var envEscaper = strings.NewReplacer(`\`, `\\`, `"`, `\"`, `$`, `\$`, "`", "\\`")

// file writes variables so that both systemd and a shell read them back as they are.
func (e env) file() (text []byte) {
	for _, name := range slices.Sorted(maps.Keys(e)) {
		value := e[name]
		if !isPlain(value) {
			value = `"` + envEscaper.Replace(value) + `"`
		}
		text = fmt.Appendf(text, "%s=%s\n", name, value)
	}
	return text
}

// container returns the variables as a container's env list.
func (e env) container() (list []object) {
	for _, name := range slices.Sorted(maps.Keys(e)) {
		list = append(list, object{"name": name, "value": forPod(e[name])})
	}
	return list
}

func isPlain(word string) bool {
	return !strings.ContainsFunc(word, func(r rune) bool {
		isAlphanumeric := r >= 'a' && r <= 'z' || r >= 'A' && r <= 'Z' || r >= '0' && r <= '9'
		return !isAlphanumeric && !strings.ContainsRune("-_=.,:/@+", r)
	})
}

// forPod keeps the kubelet from expanding $(NAME) in a command or variable.
func forPod(text string) string { return strings.ReplaceAll(text, "$", "$$") }

// flagList returns --name=value for each flag, in order.
func flagList(flags config.Args) (list []string) {
	for _, name := range slices.Sorted(maps.Keys(flags)) {
		list = append(list, "--"+name+"="+flags[name])
	}
	return list
}

// podFlags returns our flags, which may name variables, with the user's over them.
func podFlags(ours, theirs config.Args) []string {
	escaped := config.Args{}
	for name, value := range theirs {
		escaped[name] = forPod(value)
	}
	return overlayFlags(ours, escaped)
}

// overlayFlags lays the user's flags over ours. An empty value removes one of ours,
// and the two lists grow, so that setting them drops nothing unseen.
func overlayFlags(ours, theirs config.Args) []string {
	for name, value := range theirs {
		switch below, isOurs := ours[name]; {
		case isOurs && value == "":
			delete(ours, name)
		case isOurs && name == "feature-gates":
			ours[name] = below + "," + value
		case isOurs && name == "enable-admission-plugins" && !strings.Contains(value+theirs["disable-admission-plugins"], below):
			ours[name] = value + "," + below
		default:
			ours[name] = value
		}
	}
	return flagList(ours)
}

var wordEscaper = strings.NewReplacer(`\`, `\\`, `"`, `\"`)

// unitWords joins words so that systemd splits a $VARIABLE into the same ones.
func unitWords(list []string) string {
	for i, word := range list {
		if !isPlain(word) {
			list[i] = `"` + wordEscaper.Replace(word) + `"`
		}
	}
	return strings.Join(list, " ")
}

func words[T any](values []T) []string {
	list := make([]string, len(values))
	for i, value := range values {
		list[i] = fmt.Sprint(value)
	}
	return list
}

func join[T any](values []T, separator string) string { return strings.Join(words(values), separator) }

// digest makes a workload roll when a config that it reads only at start changes.
func digest(text string) string {
	sum := sha256.Sum256([]byte(text))
	return hex.EncodeToString(sum[:8])
}

// ini builds a file of sections and keys. It leaves out empty values.
type ini struct{ bytes.Buffer }

func (f *ini) section(name string) *ini {
	if f.Len() > 0 {
		f.WriteByte('\n')
	}
	fmt.Fprintf(f, "[%s]\n", name)
	return f
}

func (f *ini) set(key string, values ...string) *ini {
	for _, value := range values {
		if value != "" {
			fmt.Fprintf(f, "%s=%s\n", key, value)
		}
	}
	return f
}

// nonZero returns a number as text, or "" for zero.
func nonZero[T ~uint16 | ~uint32](n T) string {
	if n == 0 {
		return ""
	}
	return fmt.Sprint(n)
}
