package yamltext

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"gopkg.in/yaml.v3"
)

func isBare(n *yaml.Node) bool { return n.Kind == yaml.ScalarNode && n.Style == 0 && n.Value != "" }

// follows reports whether a node starts so many characters after a bare value has ended.
func follows(n, before *yaml.Node, gap int) bool {
	return n.Line == before.Line && n.Column == before.Column+utf8.RuneCountInString(before.Value)+gap
}

// SplitValues finds the commas between brackets that were probably meant as a part of a value.
// It quotes none, since a value may be a secret.
func SplitValues(n *yaml.Node) (found []Error) {
	for i, child := range n.Content {
		found = append(found, SplitValues(child)...)
		if n.Style&yaml.FlowStyle == 0 || i == 0 || !isBare(child) || !isBare(n.Content[i-1]) {
			continue
		}
		before, split := n.Content[i-1], false
		if n.Kind == yaml.SequenceNode { // As in [console=ttyS0,115200] or [--gates=A=true,B=true].
			continues := !strings.Contains(child.Value, "=") || before.Value[0] == '-'
			split = follows(child, before, 1) && strings.Contains(before.Value, "=") && child.Value[0] != '-' && continues
		} else if i%2 == 0 { // A key that has not even a colon.
			value := n.Content[i+1]
			split = value.Tag == "!!null" && value.Value == "" && (follows(child, before, 1) || follows(value, child, 0))
		}
		if split {
			found = append(found, Error{child.Line, child.Column, "between brackets, the comma before this ends the value, so this is an entry of its own; put the whole value in quotes"})
		}
	}
	return found
}

var leadingZero = regexp.MustCompile(`^[-+]?0[0-9]+$`)

// HasLeadingZero reports whether a program might read a number as octal.
func HasLeadingZero(text string) bool {
	return leadingZero.MatchString(text) && len(strings.TrimLeft(text, "+-0")) > 1
}

// OctalNumbers finds the numbers that YAML reads as octal, and that are no file modes.
func OctalNumbers(n *yaml.Node) (found []Error) {
	for i, child := range n.Content {
		isMode := n.Kind == yaml.MappingNode && i%2 == 1 && strings.HasSuffix(strings.ToLower(n.Content[i-1].Value), "mode")
		found = append(found, OctalNumbers(child)...)
		if child.Tag == "!!int" && HasLeadingZero(child.Value) && !isMode {
			found = append(found, Error{child.Line, child.Column, "YAML reads a number with a leading zero as octal; drop the zero, or put text in quotes"})
		}
	}
	return found
}

var octalDigits = regexp.MustCompile(`^[1-7][0-7]{2,3}$`)

// IsDecimalMode reports whether a file mode lacks its leading zero. One such as 420, which
// JSON has for 0644, is told by the sense that it makes.
func IsDecimalMode(n *yaml.Node) bool {
	var mode int
	if n.Tag != "!!int" || !octalDigits.MatchString(n.Value) || n.Decode(&mode) != nil {
		return false
	}
	const read, write = 4, 2
	owner, group, other := mode>>6&7, mode>>3&7, mode&7
	return mode > 0o7777 || owner&read == 0 || group&^owner != 0 || other&^owner != 0 || other&^group&write != 0 || group == write || other == write
}

// DecimalModeAdvice is for a node of which [IsDecimalMode] is true.
func DecimalModeAdvice(n *yaml.Node) string {
	return fmt.Sprintf("YAML reads %s as a decimal number; write 0%[1]s", n.Value)
}

// DuplicateKeys finds the keys that a mapping has twice.
func DuplicateKeys(n *yaml.Node) (found []Error) {
	for _, child := range n.Content {
		found = append(found, DuplicateKeys(child)...)
	}
	seen := map[string]int{}
	for pair := range slices.Chunk(n.Content, 2) {
		key := Resolve(pair[0])
		if line, twice := seen[key.Value]; twice && n.Kind == yaml.MappingNode && key.Tag != "!!merge" {
			found = append(found, Error{pair[0].Line, pair[0].Column, fmt.Sprintf("duplicate key, already set on line %d; keep one", line)})
		}
		seen[key.Value] = pair[0].Line
	}
	return found
}
