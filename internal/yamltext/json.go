package yamltext

import (
	"bytes"
	"encoding/json"
	"regexp"
	"strconv"
	"strings"
	"unicode/utf16"
	"unicode/utf8"
)

var (
	documentMarker = regexp.MustCompile(`(?m)^---[ \t]*$`)
	jsonString     = regexp.MustCompile(`"(?:[^"\\]|\\.)*"\s*:?`)
	jsonEscape     = regexp.MustCompile(`(?i)\\ud[89ab]..\\ud[c-f]..|\\ud[89a-f]..|\\.`)
)

// SpellOutJSON rewrites the escapes that JSON has and the YAML parser lacks, in each document
// that is JSON. It stays JSON, and its values stay at their lines and columns.
func SpellOutJSON(text []byte) []byte {
	if !bytes.ContainsRune(text, '\\') {
		return text
	}
	var result []byte
	start := 0
	for _, marker := range append(documentMarker.FindAllIndex(text, -1), []int{len(text), len(text)}) {
		doc := text[start:marker[0]]
		if json.Valid(doc) {
			doc = jsonString.ReplaceAllFunc(doc, spellOut)
		}
		result, start = append(append(result, doc...), text[marker[0]:marker[1]]...), marker[1]
	}
	return result
}

func spellOut(quoted []byte) []byte {
	plain := jsonEscape.ReplaceAllFunc(quoted, func(escape []byte) []byte {
		var units []uint16
		for _, hex := range strings.Split(string(escape), `\u`)[1:] {
			if unit, err := strconv.ParseUint(hex, 16, 16); err == nil {
				units = append(units, uint16(unit))
			}
		}
		if len(units) > 0 {
			return []byte(string(utf16.Decode(units)))
		} else if escape[1] == '/' {
			return escape[1:]
		}
		return escape
	})
	return append(plain, bytes.Repeat([]byte(" "), utf8.RuneCount(quoted)-utf8.RuneCount(plain))...)
}
