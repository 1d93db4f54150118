package yamltext

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	"go.yaml.in/yaml/v4"
)

// syntaxError places the error of a parse, with the library that reports positions.
func syntaxError(text []byte, err error) *Error {
	var docs []yaml.Node
	fault, found := errors.AsType[*yaml.LoadError](yaml.Load(text, &docs, yaml.WithAllDocuments()))
	if !found { // It takes a little more than the parser that failed.
		for i := range docs {
			if n := needsQuotes(&docs[i]); n != nil {
				return &Error{n.Line, n.Column, `between brackets, a value that starts with ":" or holds "?" is not valid YAML; put it in quotes`}
			}
		}
		fault = &yaml.LoadError{Message: strings.TrimPrefix(err.Error(), "yaml: ")}
		_, _ = fmt.Sscanf(fault.Message, "line %d", &fault.Mark.Line)
	}
	at, from := fault.Mark, cmp.Or(fault.ContextMark, fault.Mark)
	if fault.Stage == yaml.ScannerStage { // A quote or key that has no end is noticed far below its start.
		at = from
	}
	line, column := max(1, at.Line), max(1, at.Column)
	if strings.Contains(fault.Message, "exceeded max depth") {
		return &Error{line, column, fmt.Sprintf("nested deeper than the limit of %d levels", MaxDepth)}
	} else if slip := pastingSlip(text, from.Line); slip != nil {
		return slip
	}
	return &Error{line, column, "not valid YAML: " + fault.Message + "; check the indentation, colons and quotes here"}
}

func needsQuotes(n *yaml.Node) *yaml.Node {
	for _, child := range n.Content {
		isBare := n.Style&yaml.FlowStyle != 0 && child.Kind == yaml.ScalarNode && child.Style == 0
		if isBare && (strings.HasPrefix(child.Value, ":") || strings.Contains(child.Value, "?")) {
			return child
		} else if found := needsQuotes(child); found != nil {
			return found
		}
	}
	return nil
}

// pastingSlip finds what an editor or a web page has put into the block that starts at a line.
func pastingSlip(text []byte, line int) *Error {
	for i, content := range strings.Split(string(text), "\n") {
		indent := content[:len(content)-len(strings.TrimLeft(content, " \t\u00a0"))]
		if at := strings.IndexAny(indent, "\t\u00a0"); at >= 0 && i+2 >= line {
			return &Error{i + 1, at + 1, "a tab or no-break space is used to indent; YAML takes plain spaces only"}
		}
		if at := strings.Index(content, ":\u00a0"); at >= 0 && i+2 >= line && i <= line { // The parser notices on the next line.
			return &Error{i + 1, at + 2, "a no-break space follows the colon; type a plain space"}
		} else if strings.HasPrefix(content, "```") {
			return &Error{i + 1, 1, "this line is a Markdown fence; remove it"}
		}
	}
	return nil
}
