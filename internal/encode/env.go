package encode

import (
	"fmt"
	"maps"
	"slices"
	"strings"
)

// Env holds environment variables by name.
type Env map[string]string

var (
	envEscaper  = strings.NewReplacer(`\`, `\\`, `"`, `\"`, `$`, `\$`, "`", "\\`")
	wordEscaper = strings.NewReplacer(`\`, `\\`, `"`, `\"`)
)

// File writes variables so that both systemd and a shell read them back as they are.
func (e Env) File() (text []byte) {
	for _, name := range slices.Sorted(maps.Keys(e)) {
		value := e[name]
		if !isPlain(value) {
			value = `"` + envEscaper.Replace(value) + `"`
		}
		text = fmt.Appendf(text, "%s=%s\n", name, value)
	}
	return text
}

// Container returns the variables as a container's env list.
func (e Env) Container() (list []Object) {
	for _, name := range slices.Sorted(maps.Keys(e)) {
		list = append(list, Object{"name": name, "value": forPod(e[name])})
	}
	return list
}

// forPod keeps the kubelet from expanding $(NAME) in a command or variable.
func forPod(text string) string { return strings.ReplaceAll(text, "$", "$$") }

func isPlain(word string) bool {
	return !strings.ContainsFunc(word, func(r rune) bool {
		isAlphanumeric := r >= 'a' && r <= 'z' || r >= 'A' && r <= 'Z' || r >= '0' && r <= '9'
		return !isAlphanumeric && !strings.ContainsRune("-_=.,:/@+", r)
	})
}

// Quoted puts a word in quotes, as systemd and git's config syntax read them.
func Quoted(word string) string { return `"` + wordEscaper.Replace(word) + `"` }

// UnitWords joins words so that systemd splits a $VARIABLE into the same ones.
func UnitWords(words []string) string {
	list := slices.Clone(words)
	for i, word := range list {
		if !isPlain(word) {
			list[i] = Quoted(word)
		}
	}
	return strings.Join(list, " ")
}

// ShellWord quotes a word for a POSIX shell.
func ShellWord(word string) string { return "'" + strings.ReplaceAll(word, "'", `'\''`) + "'" }
