package config

import (
	_ "embed"
	"errors"
	"reflect"
	"slices"
	"strings"
	"sync"
	"time"

	"go.yaml.in/yaml/v3"

	"github.com/firelay-project/firelay/internal/yamltext"
)

// Settings is a part of a component's own config file. Its shape is upstream's.
type Settings map[string]any

//go:embed settings.txt
var upstreamKeys string

// settingType is what a component takes at one place in its config file.
// With "", that is not known, and YAML decides.
type settingType string

const (
	settingObject   settingType = "object"
	settingMap      settingType = "map"
	settingList     settingType = "list"
	settingText     settingType = "text"
	settingBoolean  settingType = "boolean"
	settingInteger  settingType = "integer"
	settingNumber   settingType = "number"
	settingDuration settingType = "duration"
)

// settingTypes is indexed by paths such as kubelet.maxPods, where * is any entry of a map or list.
var settingTypes = sync.OnceValue(func() map[string]settingType {
	types := map[string]settingType{}
	for line := range strings.Lines(upstreamKeys) {
		if path, kind, _ := strings.Cut(strings.TrimSpace(line), " "); path != "#" {
			types[path] = settingType(kind)
		}
	}
	return types
})

// decodeSettings reads the config key of a component.
func (d decoder) decodeSettings(n *yaml.Node, v reflect.Value, field string) {
	component := strings.TrimPrefix(parent(field), "kubernetes.")
	if settings, ok := d.setting(n, field, component).(Settings); ok {
		v.Set(reflect.ValueOf(settings))
	}
}

// setting reads a value as the type that its component wants, since any other would stop it from starting.
func (d decoder) setting(n *yaml.Node, field, path string) any {
	n = yamltext.Resolve(n)
	if n.Tag == "!!null" || !d.visit(n, field) {
		return nil
	}
	switch want := settingTypes()[path]; {
	case want == settingList || want == "" && n.Kind == yaml.SequenceNode:
		list := []any{}
		for i, item := range d.items(n, field) {
			list = append(list, d.setting(item, index(field, i), path+".*"))
		}
		return list
	case n.Kind == yaml.MappingNode && (want == settingObject || want == settingMap || want == ""):
		return d.settings(n, field, path)
	case want == settingObject || want == settingMap:
		d.fail(n, field, wantKeys)
	case n.Kind != yaml.ScalarNode:
		d.fail(n, field, wantOneValue)
	default:
		value, err := scalarSetting(n, want)
		if err != nil {
			d.fail(n, field, "%v", err)
		}
		return value
	}
	return nil
}

func (d decoder) settings(n *yaml.Node, field, path string) Settings {
	settings, hasFixedKeys := Settings{}, settingTypes()[path] == settingObject
	for _, e := range d.entries(n, field) {
		itemField, itemPath := join(field, e.name), path+".*"
		d.positions[itemField] = Position{d.file, e.key.Line, e.key.Column}
		if hasFixedKeys {
			itemPath = path + "." + e.name
		}
		// Only a warning, as the list is that of the newest release.
		if _, known := settingTypes()[itemPath]; hasFixedKeys && !known {
			d.warnf(itemField, "Kubernetes 1.%d does not know this key; %s", NewestMinor, Suggest(e.name, keysBelow(path)))
		}
		settings[e.name] = d.setting(e.value, itemField, itemPath)
	}
	return settings
}

func keysBelow(path string) (keys []string) {
	for other := range settingTypes() {
		if key, ok := strings.CutPrefix(other, path+"."); ok && !strings.Contains(key, ".") {
			keys = append(keys, key)
		}
	}
	slices.Sort(keys)
	return keys
}

func scalarSetting(n *yaml.Node, want settingType) (any, error) {
	bare := &yaml.Node{Kind: yaml.ScalarNode, Value: strings.TrimSpace(n.Value)} // As if it had no quotes.
	var value any
	switch {
	case want == settingBoolean:
		return parseBool(bare.Value)
	case want == settingDuration:
		if _, err := time.ParseDuration(bare.Value); err != nil {
			return nil, errors.New("write a length of time with its unit, such as 30s, 5m or 24h")
		}
		return bare.Value, nil
	case want == settingInteger && bare.ShortTag() != "!!int":
		return nil, errors.New("write a whole number")
	case want == settingNumber && bare.ShortTag() != "!!int" && bare.ShortTag() != "!!float":
		return nil, errors.New("write a number")
	case want == settingInteger || want == settingNumber:
		err := bare.Decode(&value)
		return value, err
	case want == "" && (n.Tag == "!!int" || n.Tag == "!!float" || n.Tag == "!!bool") && n.Decode(&value) == nil:
		if _, tooLarge := value.(uint64); !tooLarge {
			return value, nil
		}
	}
	return n.Value, nil
}
