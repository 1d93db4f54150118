package asset

import (
	"fmt"

	"go.yaml.in/yaml/v3"

	"github.com/firelay-project/firelay/fragments"
	"github.com/firelay-project/firelay/internal/yamltext"
)

// fill returns the documents of a file in fragments/manifests with values put in.
//
//	!value NAME      becomes the value; a nil one drops the key or item
//	!splice NAME     in a list, becomes the items of the value
//	!when {NAME: X}  becomes X if the value is true, and is dropped otherwise
func fill(name string, values object) []*yaml.Node {
	docs, err := yamltext.ParseAll(must(fragments.FS.ReadFile("manifests/" + name + ".yaml")))
	if err != nil {
		panic(fmt.Sprintf("asset: %s: %v", name, err))
	}
	for i, doc := range docs {
		docs[i] = expand(doc, values)[0]
	}
	return docs
}

// expand returns the nodes that take a node's place.
func expand(n *yaml.Node, values object) []*yaml.Node {
	n = yamltext.Resolve(n)
	switch n.Tag {
	case "!value", "!splice":
		value := lookUp(n.Value, values)
		if n.Tag == "!splice" {
			return value.Content
		} else if value.Tag == "!!null" {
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

func lookUp(name string, values object) *yaml.Node {
	value, ok := values[name]
	if !ok {
		panic(fmt.Sprintf("asset: no value %q", name))
	}
	if node, ok := value.(*yaml.Node); ok {
		return node
	}
	node := &yaml.Node{}
	return must(node, node.Encode(value))
}
