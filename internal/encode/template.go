package encode

import (
	"fmt"
	"slices"

	"go.yaml.in/yaml/v4"
)

// Documents are the objects of a manifest.
type Documents []*yaml.Node

// Fill returns the documents of a constant YAML text with values put in.
//
//	!value NAME      becomes the value; a nil one drops the key or item
//	!splice NAME     in a list, becomes the items of the value
//	!when {NAME: X}  becomes X if the value is true, and is dropped otherwise
func Fill(template []byte, values Object) (filled Documents) {
	var docs []yaml.Node
	err := yaml.Load(template, &docs, yaml.WithAllDocuments())
	for _, doc := range must(docs, err) {
		filled = append(filled, expand(doc.Content[0], values)...)
	}
	return filled
}

// expand returns the nodes that take a node's place.
func expand(n *yaml.Node, values Object) []*yaml.Node {
	if n.Kind == yaml.AliasNode {
		n = n.Alias
	}
	switch n.Tag {
	case "!value", "!splice":
		value := lookUp(n.Value, values)
		if n.Tag == "!splice" {
			return value.Content
		} else if value.ShortTag() == "!!null" {
			return nil
		}
		return []*yaml.Node{value}
	case "!when":
		if lookUp(n.Content[0].Value, values).Value != "true" {
			return nil
		}
		return expand(n.Content[1], values)
	}
	// A copy without comments and flow style, so that the result reads as kubectl would print it.
	result := &yaml.Node{Kind: n.Kind, Tag: n.Tag, Value: n.Value, Style: n.Style &^ yaml.FlowStyle}
	for i, child := range n.Content {
		if n.Kind != yaml.MappingNode {
			result.Content = append(result.Content, expand(child, values)...)
		} else if i%2 == 1 {
			for _, value := range expand(child, values) {
				result.Content = append(result.Content, expand(n.Content[i-1], values)[0], value)
			}
		}
	}
	if len(result.Content) == 0 && len(n.Content) > 0 {
		return nil
	}
	return []*yaml.Node{result}
}

func lookUp(name string, values Object) *yaml.Node {
	value, ok := values[name]
	if !ok {
		panic(fmt.Sprintf("encode: no value %q", name))
	}
	if docs, ok := value.(Documents); ok {
		return docs[0]
	}
	node := &yaml.Node{}
	return must(node, node.Encode(value))
}

// Label adds a label to every object.
func (docs Documents) Label(name, value string) {
	for _, doc := range docs {
		labels := entry(entry(doc, "metadata"), "labels")
		labels.Content = append(labels.Content, scalar(name), scalar(value))
	}
}

// Hold reports whether one of the objects is of a kind.
func (docs Documents) Hold(kind string) bool {
	return slices.ContainsFunc(docs, func(doc *yaml.Node) bool { return entry(doc, "kind").Value == kind })
}

func scalar(text string) *yaml.Node { return &yaml.Node{Kind: yaml.ScalarNode, Value: text} }

// entry returns the value of a key. It adds an empty mapping if there is none.
func entry(mapping *yaml.Node, key string) *yaml.Node {
	for pair := range slices.Chunk(mapping.Content, 2) {
		if pair[0].Value == key {
			return pair[1]
		}
	}
	value := &yaml.Node{Kind: yaml.MappingNode}
	mapping.Content = append(mapping.Content, scalar(key), value)
	return value
}
