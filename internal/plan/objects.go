package plan

import (
	"cmp"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"

	"gopkg.in/yaml.v3"

	"github.com/firelay-project/firelay/config"
	"github.com/firelay-project/firelay/internal/upstream"
	"github.com/firelay-project/firelay/internal/yamltext"
)

// Object is an object in a manifest, taken out of any list and with no alias in it.
type Object struct {
	File                              string
	Node                              *yaml.Node
	APIVersion, Kind, Namespace, Name string
}

// ObjectsIn returns the objects of a document. As with kubectl, whatever has items is a list, and may give them their kind.
func ObjectsIn(file string, doc *yaml.Node) []Object {
	return objectsIn(file, yamltext.Flatten(doc), Object{})
}

func objectsIn(file string, n *yaml.Node, list Object) (objects []Object) {
	text := func(keys ...string) string { return yamltext.Get(n, keys...).Value }
	o := Object{file, n, text("apiVersion"), text("kind"), text("metadata", "namespace"), text("metadata", "name")}
	if o.Kind+o.APIVersion == "" {
		o.APIVersion, o.Kind = list.APIVersion, strings.TrimSuffix(list.Kind, "List")
	}
	items := yamltext.Get(n, "items")
	if o.Kind == "" || items.Kind != yaml.SequenceNode && (items.Tag != "!!null" || !strings.HasSuffix(o.Kind, "List")) {
		return []Object{o}
	}
	for _, item := range items.Content {
		objects = append(objects, objectsIn(file, item, o)...)
	}
	return objects
}

// Group returns the object's API group, which is "" for the core.
func (o Object) Group() string { return strings.Trim(path.Dir(o.APIVersion), ".") }

// Get returns one of the object's values.
func (o Object) Get(keys ...string) *yaml.Node { return yamltext.Get(o.Node, keys...) }

// Errorf returns a problem at a value of the object, or at the object if it lacks that.
func (o Object) Errorf(at *yaml.Node, format string, args ...any) config.Problem {
	position := config.Position{File: o.File, Line: cmp.Or(at.Line, o.Node.Line), Column: cmp.Or(at.Column, o.Node.Column)}
	return config.Problem{Position: position, Message: fmt.Sprintf(format, args...)}
}

// Warnf is like [Object.Errorf], for a warning.
func (o Object) Warnf(at *yaml.Node, format string, args ...any) config.Problem {
	problem := o.Errorf(at, format, args...)
	problem.Warning = true
	return problem
}

// Scope returns Namespaced or Cluster for a kind of Kubernetes' own, and otherwise "".
func (p *Plan) Scope(o Object) string {
	return upstream.Of(p.Kubernetes.Version.Minor)["kind/"+o.APIVersion+"/"+o.Kind]
}

var (
	objectName = regexp.MustCompile(`^[a-z0-9]([-a-z0-9.]{0,251}[a-z0-9])?$`)
	labelName  = regexp.MustCompile(`^[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?$`)
)

// hasPlainFields reports whether a kind is one of those whose names and fields have the usual forms.
func (o Object) hasPlainFields() bool {
	return slices.Contains([]string{"", "apps", "batch", "networking.k8s.io"}, o.Group()) && o.Kind != "Event" && o.Kind != "IPAddress"
}

// checkObject finds what the API server would refuse, whatever else the cluster holds.
func (p *Plan) checkObject(o Object) (problems config.Problems) {
	if o.APIVersion == "" || o.Kind == "" || o.Name == "" {
		return config.Problems{o.Errorf(o.Node, "kubectl cannot apply this; an object needs apiVersion, kind and metadata.name")}
	}
	form, dots := objectName, ` and "."`
	if o.Kind == "Namespace" || o.Kind == "Service" {
		form, dots = labelName, ""
	}
	if o.hasPlainFields() && !form.MatchString(o.Name) {
		problems = append(problems, o.Errorf(o.Get("metadata", "name"), `not a name that a %s can have; use lower-case letters, digits, "-"%s`, o.Kind, dots))
	}
	return slices.Concat(problems, checkTexts(o), p.checkHostPaths(o))
}

// checkKinds leaves alone the groups that the user's own definitions add to.
func (p *Plan) checkKinds() (problems config.Problems) {
	objects, defined := p.UserObjects(), map[string]bool{}
	for _, o := range objects {
		if o.Kind == "CustomResourceDefinition" {
			defined[o.Get("spec", "group").Value] = true
		}
	}
	for _, o := range objects {
		if o.APIVersion != "" && o.Kind != "" && (!defined[o.Group()] || o.Group() == "") {
			problems = append(problems, p.checkKind(o)...)
		}
	}
	return problems
}

// UserObjects returns the objects of all the user's manifests.
func (p *Plan) UserObjects() (objects []Object) {
	for _, manifest := range p.UserManifests {
		objects = append(objects, manifest.Objects...)
	}
	return objects
}

func (p *Plan) checkKind(o Object) config.Problems {
	minor := p.Kubernetes.Version.Minor
	release, turnedOn := upstream.Of(minor), p.Kubernetes.APIServer.ExtraArgs["runtime-config"]
	// Those two groups have servers of their own within the API server.
	isCustom := strings.Contains(o.Group(), ".") && !release.Has("api/"+o.Group()+"/v1") && o.Group() != "apiextensions.k8s.io" && o.Group() != "apiregistration.k8s.io"
	switch {
	case minor < config.OldestMinor || minor > config.NewestMinor:
		return nil
	case p.Scope(o) != "" && release["api/"+o.APIVersion] == "false" && !strings.Contains(turnedOn, o.APIVersion) && !strings.Contains(turnedOn, "api/"):
		return config.Problems{o.Errorf(o.Get("apiVersion"), "%s is off by default; turn it on with runtime-config under kubernetes.apiServer.extraArgs", o.APIVersion)}
	case p.Scope(o) != "" || isCustom:
		return nil
	}
	var versions []string
	for name := range release {
		if version, ok := strings.CutPrefix(path.Dir(name), "kind/"); ok && path.Base(name) == o.Kind {
			versions = append(versions, version)
		}
	}
	advice := "it has been removed, or is misspelt"
	if kinds := release.Below("kind/" + o.APIVersion); len(versions) > 0 {
		advice = "write it for " + slices.Min(versions)
	} else if len(kinds) > 0 {
		advice = config.Suggest(o.Kind, kinds)
	}
	return config.Problems{o.Errorf(o.Get("kind"), "Kubernetes 1.%d has no %s in %s, so it would never apply; %s", minor, o.Kind, o.APIVersion, advice)}
}

// oldBoolean matches the words that kubectl, with YAML 1.1, reads as true or false.
var oldBoolean = regexp.MustCompile(`^(y|Y|yes|Yes|YES|n|N|no|No|NO|on|On|ON|off|Off|OFF)$`)

// checkTexts finds numbers and booleans where Kubernetes takes only text, and modes that it takes for others.
func checkTexts(o Object) (problems config.Problems) {
	values := []*yaml.Node{o.Get("metadata", "name"), o.Get("metadata", "namespace")}
	addValuesOf := func(maps ...*yaml.Node) {
		for _, m := range maps {
			yamltext.Walk(m, func(_, value *yaml.Node) { values = append(values, value) })
		}
	}
	if addValuesOf(o.Get("metadata", "labels"), o.Get("metadata", "annotations")); o.APIVersion == "v1" && (o.Kind == "ConfigMap" || o.Kind == "Secret") {
		addValuesOf(o.Get("data"), o.Get("stringData"))
	}
	if o.hasPlainFields() {
		yamltext.Walk(o.Get("spec"), func(key, value *yaml.Node) {
			switch key.Value {
			case "labels", "annotations", "selector", "matchLabels", "nodeSelector":
				addValuesOf(value)
			case "args", "command":
				values = append(values, value.Content...)
			case "env":
				for _, variable := range value.Content {
					values = append(values, yamltext.Get(variable, "value"))
				}
			}
			if (key.Value == "mode" || key.Value == "defaultMode") && yamltext.IsDecimalMode(value) {
				problems = append(problems, o.Warnf(value, "%s", yamltext.DecimalModeAdvice(value)))
			}
		})
	}
	for _, value := range values {
		if slices.Contains([]string{"!!int", "!!float", "!!bool"}, value.Tag) || value.Style == 0 && oldBoolean.MatchString(value.Value) {
			problems = append(problems, o.Errorf(value, "Kubernetes takes only text here, so this would never apply; put it in quotes"))
		}
	}
	return problems
}
