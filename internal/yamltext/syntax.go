package yamltext

import (
	"bytes"
	"fmt"
	"regexp"
	"sort"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
)

var syntaxLine = regexp.MustCompile(`^yaml: (?:line (\d+): )?`)

func syntaxError(text []byte, err error) *Error {
	message, line := err.Error(), 1
	if m := syntaxLine.FindStringSubmatch(message); m != nil {
		message = message[len(m[0]):]
		if n, err := strconv.Atoi(m[1]); err == nil {
			line = n
		}
	}
	if strings.Contains(message, "exceeded max depth") {
		return &Error{line, 1, fmt.Sprintf("nested deeper than the limit of %d levels", MaxDepth)}
	}
	for i, content := range strings.Split(string(text), "\n") {
		indent := content[:len(content)-len(strings.TrimLeft(content, " \t\u00a0"))]
		if at := strings.IndexAny(indent, "\t\u00a0"); at >= 0 && i+1 >= line {
			return &Error{i + 1, at + 1, "a tab or no-break space is used to indent; YAML takes plain spaces only"}
		}
		// Text that was pasted from a web page. The parser notices on the next line.
		if at := strings.Index(content, ":\u00a0"); at >= 0 && i+2 >= line && i <= line {
			return &Error{i + 1, at + 2, "a no-break space follows the colon; type a plain space"}
		} else if strings.HasPrefix(content, "```") {
			return &Error{i + 1, 1, "this line is a Markdown fence; remove it"}
		}
	}
	return &Error{faultyLine(text, err, line), 1, "not valid YAML: " + message + "; check the indentation, colons and quotes here"}
}

// faultyLine finds the line at which the text first gives an error. The parser names
// only the line before the block that holds the fault, which may be far above.
func faultyLine(text []byte, want error, from int) int {
	lines := bytes.SplitAfter(text, []byte("\n"))
	from = min(from, len(lines))
	return from + sort.Search(len(lines)-from, func(i int) bool {
		decoder := yaml.NewDecoder(bytes.NewReader(bytes.Join(lines[:from+i], nil)))
		var err error
		for err == nil {
			err = decoder.Decode(new(yaml.Node))
		}
		return err.Error() == want.Error()
	})
}
