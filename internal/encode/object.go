package encode

import (
	"encoding/json"
	"maps"

	"github.com/pelletier/go-toml/v2"
	"go.yaml.in/yaml/v4"

	"github.com/firelay-project/firelay/config"
)

// Object is a part of a config file whose shape another program defines.
type Object = config.Settings

// Overlay merges the user's settings over ours. A nil value removes a key.
func Overlay(ours, theirs Object) Object {
	merged := Object{}
	maps.Copy(merged, ours)
	for key, value := range theirs {
		switch value := value.(type) {
		case nil:
			delete(merged, key)
		case Object:
			below, _ := merged[key].(Object)
			merged[key] = Overlay(below, value)
		default:
			merged[key] = value
		}
	}
	return merged
}

// YAML writes documents, with no line folded.
func YAML[T any](documents ...T) []byte {
	return must(yaml.Dump(documents, yaml.WithV3Defaults(), yaml.WithIndent(2), yaml.WithLineWidth(-1), yaml.WithAllDocuments()))
}

// JSON writes an object on one line.
func JSON(value Object) string { return string(must(json.Marshal(value))) + "\n" }

// TOML writes an object.
func TOML(value Object) []byte { return must(toml.Marshal(value)) }
