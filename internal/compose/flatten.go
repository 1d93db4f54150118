package compose

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	butaneutil "github.com/coreos/butane/config/util"
	"github.com/coreos/ignition/v2/config/v3_4/types"
	"gopkg.in/yaml.v3"

	"github.com/firelay-project/firelay/config"
	"github.com/firelay-project/firelay/internal/pki"
	"github.com/firelay-project/firelay/internal/rootfs"
	"github.com/firelay-project/firelay/internal/yamltext"
)

// Hidden stands for a secret that was not asked for.
const Hidden = "(hidden; use --secrets to show it)"

// Butane returns the config as one Butane file that stock Butane turns into the same machine.
func (c *Config) Butane(showSecrets bool) ([]byte, error) {
	fs, err := rootfs.Parse(c.JSON)
	if err != nil {
		return nil, err
	}
	var doc yaml.Node
	if err := yaml.Unmarshal(c.JSON, &doc); err != nil {
		return nil, err
	}
	root := doc.Content[0]
	for _, file := range yamltext.Get(root, "storage", "files").Content {
		path := yamltext.Get(file, "path").Value
		mode, hasMode := strconv.Atoi(yamltext.Get(file, "mode").Value)
		private := fs.IsSecret(path) || hasMode == nil && mode&0o004 == 0
		for _, resource := range append(yamltext.Get(file, "append").Content, yamltext.Get(file, "contents")) {
			inline(resource, private, showSecrets)
		}
	}
	restyle(root, showSecrets)
	removeKeys(yamltext.Get(root, "ignition"), "version")
	if len(yamltext.Get(root, "ignition").Content) == 0 {
		removeKeys(root, "ignition")
	}
	variant, version := "flatcar", "1.1.0"
	if c.Machine.OS.Name == config.FCOS {
		variant, version = "fcos", "1.5.0"
	}
	text := bytes.NewBufferString(fmt.Sprintf("variant: %s\nversion: %s\n", variant, version))
	encoder := yaml.NewEncoder(text)
	encoder.SetIndent(2)
	err = errors.Join(encoder.Encode(root), encoder.Close())
	return text.Bytes(), err
}

// inline swaps a data URL for the text in it.
func inline(resource *yaml.Node, private, showSecrets bool) {
	source, compression := yamltext.Get(resource, "source").Value, yamltext.Get(resource, "compression").Value
	data, ok := rootfs.Contents(types.Resource{Source: &source, Compression: &compression})
	if hide := !showSecrets && (private || pki.HoldsKey(data)); ok && hide {
		data = []byte(Hidden)
		removeKeys(resource, "verification")
	}
	if ok && utf8.Valid(data) {
		removeKeys(resource, "source", "compression")
		resource.Content = append(resource.Content,
			&yaml.Node{Kind: yaml.ScalarNode, Value: "inline"}, &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!str", Value: string(data)})
	}
}

func removeKeys(mapping *yaml.Node, keys ...string) {
	for i := len(mapping.Content) - 2; i >= 0; i -= 2 {
		if slices.Contains(keys, mapping.Content[i].Value) {
			mapping.Content = slices.Delete(mapping.Content, i, i+2)
		}
	}
}

// restyle turns Ignition's JSON into Butane's YAML.
func restyle(n *yaml.Node, showSecrets bool) {
	n.Style = 0
	if n.Tag == "!!str" && strings.Contains(n.Value, "\n") && unicode.IsSpace(rune(n.Value[0])) {
		n.Style = yaml.DoubleQuotedStyle // The YAML library does not read such blocks back whole.
	}
	for i, child := range n.Content {
		if restyle(child, showSecrets); n.Kind != yaml.MappingNode || i%2 == 0 {
			continue
		}
		key := n.Content[i-1]
		if mode, err := strconv.Atoi(child.Value); key.Value == "mode" && err == nil {
			child.Value = fmt.Sprintf("%#o", mode)
		}
		if !showSecrets && (key.Value == "passwordHash" || key.Value == "value" || pki.HoldsKey([]byte(child.Value))) { // A value is an HTTP header's.
			child.Value = Hidden
		} else if !showSecrets {
			child.Value = rootfs.HidePasswords(child.Value)
		}
		if !showSecrets && key.Value == "keyFile" {
			inline(child, true, false)
		}
		key.Value = butaneutil.Snake(key.Value)
	}
}
