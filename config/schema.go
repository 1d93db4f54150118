package config

import (
	"encoding"
	"encoding/json"
	"reflect"

	"github.com/invopop/jsonschema"
)

// Schema returns the JSON Schema of the cluster file.
func Schema() ([]byte, error) {
	schema := schemaOf(reflect.TypeFor[Cluster]())
	schema.Version = jsonschema.Version
	schema.Title = "firelay cluster file"
	schema.PatternProperties = map[string]*jsonschema.Schema{"^x-": jsonschema.TrueSchema}
	data, err := json.MarshalIndent(schema, "", "  ")
	return append(data, '\n'), err
}

// schemaOf mirrors the decoder, short forms included.
func schemaOf(t reflect.Type) *jsonschema.Schema {
	readsText := reflect.PointerTo(t).Implements(reflect.TypeFor[encoding.TextUnmarshaler]())
	switch {
	case t.Kind() == reflect.Pointer:
		return schemaOf(t.Elem())
	case len(keysOf(t)) > 0 && readsText:
		return either(structSchema(t), &jsonschema.Schema{Type: "string"})
	case len(keysOf(t)) > 0:
		return structSchema(t)
	case choices[t] != nil:
		schema := &jsonschema.Schema{Type: "string"}
		for _, choice := range choices[t] {
			schema.Enum = append(schema.Enum, choice)
		}
		return schema
	case t == reflect.TypeFor[PortRange]():
		return either(&jsonschema.Schema{Type: "string"}, &jsonschema.Schema{Type: "integer"})
	case readsText, t.Kind() == reflect.String:
		return &jsonschema.Schema{Type: "string"}
	case t.Kind() == reflect.Slice:
		list := &jsonschema.Schema{Type: "array", Items: schemaOf(t.Elem())}
		if list.Items.Type == "string" {
			return either(list, list.Items)
		}
		return list
	case t == reflect.TypeFor[Settings]():
		return &jsonschema.Schema{Type: "object"}
	case t.Kind() == reflect.Map && t.Elem() == reflect.TypeFor[string]():
		scalar := either(&jsonschema.Schema{Type: "string"}, &jsonschema.Schema{Type: "number"}, &jsonschema.Schema{Type: "boolean"})
		return &jsonschema.Schema{Type: "object", AdditionalProperties: scalar}
	case t.Kind() == reflect.Map:
		return &jsonschema.Schema{Type: "object", AdditionalProperties: schemaOf(t.Elem())}
	case t.Kind() == reflect.Bool:
		return &jsonschema.Schema{Type: "boolean"}
	}
	return &jsonschema.Schema{Type: "integer", Minimum: "0"}
}

func structSchema(t reflect.Type) *jsonschema.Schema {
	schema := &jsonschema.Schema{Type: "object", Properties: jsonschema.NewProperties(), AdditionalProperties: jsonschema.FalseSchema}
	for _, k := range keysOf(t) {
		property := schemaOf(k.Type)
		property.Description = k.Tag.Get("doc")
		if k.defaultValue != nil {
			_ = k.defaultValue.Decode(&property.Default) // keysOf has parsed it, and any value fits.
		}
		if k.required {
			schema.Required = append(schema.Required, k.name)
		}
		schema.Properties.Set(k.name, property)
	}
	return schema
}

func either(forms ...*jsonschema.Schema) *jsonschema.Schema { return &jsonschema.Schema{AnyOf: forms} }
