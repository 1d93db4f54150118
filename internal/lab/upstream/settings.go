package main

import (
	"go/types"
	"log"
	"reflect"
	"regexp"
	"strings"

	"golang.org/x/tools/go/packages"
)

// typesOf reads a package's source, so it reaches what is internal or not exported too.
func (m module) typesOf(path string) func(name string) types.Type {
	m.run("go", "list", "-deps", path) // It completes go.mod.
	mode := packages.NeedName | packages.NeedTypes | packages.NeedSyntax | packages.NeedImports | packages.NeedDeps
	loaded := must(packages.Load(&packages.Config{Mode: mode, Dir: m.dir, Env: goEnv}, path))
	if packages.PrintErrors(loaded) > 0 {
		log.Fatalf("%s does not load", path)
	}
	return func(name string) types.Type { return loaded[0].Types.Scope().Lookup(name).Type() }
}

func etcd(version string) facts {
	m := newModule("go.etcd.io/etcd/server/v3@" + version)
	defer m.remove()
	keys, embed := describer{facts{}, "json"}, m.typesOf("go.etcd.io/etcd/server/v3/embed")
	keys.describe("setting/etcd", embed("Config"))
	keys.describe("setting/etcd", embed("configJSON"))
	for _, gate := range etcdGate.FindAllSubmatch(m.read("features/etcd_features.go"), -1) {
		keys.facts["etcd-gate/"+string(gate[1])] = ""
	}
	return keys.facts
}

var etcdGate = regexp.MustCompile(`(?m)^\s*\w+ +featuregate\.Feature = "(\w+)"`)

// containerd covers both major releases, since the OS chooses. 2 reads a file of version 2 by moving its keys.
func containerd() facts {
	const root, plugins = "setting/containerd", "setting/containerd/plugins/io.containerd."
	keys := describer{facts{}, "toml"}
	old, current := newModule("github.com/containerd/containerd@v1.7.36"), newModule("github.com/containerd/containerd/v2@v2.4.3")
	defer old.remove()
	defer current.remove()
	keys.describe(root, old.typesOf("github.com/containerd/containerd/services/server/config")("Config"))
	keys.describe(root, current.typesOf("github.com/containerd/containerd/v2/cmd/containerd/server/config")("Config"))
	keys.describe(plugins+"grpc.v1.cri", old.typesOf("github.com/containerd/containerd/pkg/cri/config")("PluginConfig"))
	cri := current.typesOf("github.com/containerd/containerd/v2/internal/cri/config")
	for _, part := range []string{"ServerConfig", "RuntimeConfig", "ImageConfig"} {
		keys.describe(plugins+"grpc.v1.cri", cri(part))
	}
	keys.describe(plugins+"cri.v1.runtime", cri("RuntimeConfig"))
	keys.describe(plugins+"cri.v1.images", cri("ImageConfig"))
	return keys.facts
}

// describer lists each key of a config file, with its type. A * stands for any entry of a map or list.
type describer struct {
	facts
	tag string
}

func (d describer) describe(path string, t types.Type) {
	kind := d.kindOf(path, t)
	if other, twice := d.facts[path]; twice && other != kind {
		kind = "" // Releases disagree.
	}
	d.facts[path] = kind
}

func (d describer) kindOf(path string, t types.Type) string {
	if pointer, ok := t.(*types.Pointer); ok {
		return d.kindOf(path, pointer.Elem())
	}
	methods := types.NewMethodSet(types.NewPointer(t))
	switch name := t.String(); {
	case name == "k8s.io/apimachinery/pkg/apis/meta/v1.Duration":
		return "duration"
	case name == "time.Duration" && d.tag == "json":
		return "nanoseconds"
	case name == "time.Duration", name == "[]byte", methods.Lookup(nil, "UnmarshalJSON") != nil, methods.Lookup(nil, "UnmarshalText") != nil:
		return "" // It has a syntax of its own.
	}
	switch t := t.Underlying().(type) {
	case *types.Struct:
		d.describeFields(path, t)
		return "object"
	case *types.Map:
		d.describe(path+"/*", t.Elem())
		return "map"
	case *types.Slice:
		d.describe(path+"/*", t.Elem())
		return "list"
	case *types.Basic:
		for info, kind := range map[types.BasicInfo]string{types.IsString: "text", types.IsBoolean: "boolean", types.IsInteger: "integer", types.IsFloat: "number"} {
			if t.Info()&info != 0 {
				return kind
			}
		}
	}
	return ""
}

func (d describer) describeFields(path string, t *types.Struct) {
	for i := range t.NumFields() {
		name, _, _ := strings.Cut(reflect.StructTag(t.Tag(i)).Get(d.tag), ",")
		if inner, isStruct := t.Field(i).Type().Underlying().(*types.Struct); name == "" && t.Field(i).Embedded() && isStruct {
			d.describeFields(path, inner)
		} else if name != "" && name != "-" {
			d.describe(path+"/"+name, t.Field(i).Type())
		}
	}
}
