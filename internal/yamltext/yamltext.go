// Package yamltext reads YAML as people save it. Bytes go in, in UTF-8 or
// UTF-16 and with any line ending. One document with positions comes out, or an
// error that names the line. It refuses input that is too costly to expand.
//
// Values are read by Butane's YAML library, as kubectl and every earlier firelay read them.
// Its successor says where a fault is, but refuses {path: -} and takes [fd00::] for a map.
package yamltext

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"unicode/utf8"

	"gopkg.in/yaml.v3"

	"github.com/firelay-project/firelay/internal/textfile"
)

// The limits of one file.
const (
	MaxBytes  = 4 << 20
	MaxValues = 400_000
	MaxDepth  = 64

	maxExpandedBytes = 32 << 20
)

// Error is a fault at a place in the text.
type Error struct {
	Line, Column int
	Message      string
}

func (e *Error) Error() string { return fmt.Sprintf("%d:%d: %s", e.Line, e.Column, e.Message) }

// Normalize returns a YAML file as [textfile.Decode] does. It also takes UTF-16 with no mark,
// which section 5.2 of the YAML spec tells by the zero in its first character.
func Normalize(data []byte) []byte {
	switch {
	case len(data) > 1 && data[0] != 0 && data[1] == 0:
		data = append([]byte{0xff, 0xfe}, data...)
	case len(data) > 1 && data[0] == 0 && data[1] != 0:
		data = append([]byte{0xfe, 0xff}, data...)
	}
	return textfile.Decode(data)
}

// Parse returns the only document in normalized text.
func Parse(text []byte) (*yaml.Node, *Error) { return ParseUpTo(text, MaxBytes) }

// ParseUpTo is like [Parse], with another limit on the size.
func ParseUpTo(text []byte, limit int) (*yaml.Node, *Error) {
	docs, err := parseAll(text, limit)
	switch {
	case err != nil:
		return nil, err
	case len(docs) == 0:
		return nil, &Error{1, 1, "the file is empty"}
	case len(docs) > 1:
		return nil, &Error{docs[1].Line, docs[1].Column, `a second document starts here; remove the "---" above it, or use two files`}
	}
	return docs[0], nil
}

// ParseAll returns the documents in normalized text that are not empty.
func ParseAll(text []byte) ([]*yaml.Node, *Error) { return parseAll(text, MaxBytes) }

func parseAll(text []byte, limit int) ([]*yaml.Node, *Error) {
	if err := screen(text, limit); err != nil {
		return nil, err
	}
	text = SpellOutJSON(text)
	var docs []*yaml.Node
	var size expansion
	for decoder := yaml.NewDecoder(bytes.NewReader(text)); ; {
		var doc yaml.Node
		if err := decoder.Decode(&doc); errors.Is(err, io.EOF) {
			return docs, nil
		} else if err != nil {
			return nil, syntaxError(text, err)
		}
		if root := doc.Content[0]; root.Tag != "!!null" {
			if err := size.add(root, 0); err != nil {
				return nil, err
			}
			docs = append(docs, root)
		}
	}
}

// screen refuses what the parser would choke on or report without a line.
func screen(text []byte, limit int) *Error {
	if len(text) > limit {
		return &Error{1, 1, fmt.Sprintf("the file is larger than the limit of %d MiB", limit>>20)}
	}
	line, column, separators := 1, 0, 0
	for rest := text; len(rest) > 0; {
		r, size := utf8.DecodeRune(rest)
		rest, column = rest[size:], column+1
		switch {
		case r == '\n':
			line, column = line+1, 0
		case r == utf8.RuneError && size == 1:
			return &Error{line, column, "this is not UTF-8 text; save the file as UTF-8"}
		case r < ' ' && r != '\t', r >= 0x7f && r < 0xa0 && r != 0x85:
			return &Error{line, column, fmt.Sprintf("control character %U; remove it", r)}
		case r == ',', r == '[', r == '{', (r == '-' || r == ':' || r == '?') && len(rest) > 0 && rest[0] <= ' ':
			if separators++; separators > MaxValues {
				return &Error{line, column, fmt.Sprintf("the file holds more than the limit of %d values", MaxValues)}
			}
		}
	}
	return nil
}

// expansion measures documents as they are once aliases are followed.
type expansion struct{ values, bytes int }

func (e *expansion) add(n *yaml.Node, depth int) *Error {
	e.values++
	e.bytes += len(n.Value)
	switch {
	case depth > MaxDepth:
		return &Error{n.Line, n.Column, fmt.Sprintf("nested deeper than the limit of %d levels", MaxDepth)}
	case e.values > 2*MaxValues || e.bytes > maxExpandedBytes:
		return &Error{n.Line, n.Column, fmt.Sprintf("aliases expand the file past the limit of %d values or %d MiB", MaxValues, maxExpandedBytes>>20)}
	case n.Kind == yaml.AliasNode:
		return e.add(n.Alias, depth+1)
	}
	for _, child := range n.Content {
		if err := e.add(child, depth+1); err != nil {
			return err
		}
	}
	return nil
}
