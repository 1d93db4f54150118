package main

import (
	_ "embed"
	"encoding/json"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

//go:embed ask.go
var askSource []byte

var stagingModule = regexp.MustCompile(`(k8s\.io/\S+) => \./staging`)

func kubernetes(minor, patch int) facts {
	m, found := newModule(fmt.Sprintf("k8s.io/kubernetes@v1.%d.%d", minor, patch)), facts{}
	defer m.remove()
	for _, staged := range stagingModule.FindAllSubmatch(m.read("go.mod"), -1) {
		m.run("go", "mod", "edit", fmt.Sprintf("-replace=%s=%[1]s@v0.%d.%d", staged[1], minor, patch))
	}
	check(os.WriteFile(filepath.Join(m.dir, "ask.go"), askSource, 0o644))
	m.run("go", "build", "-gcflags=all=-N -l -dwarf=false", "-ldflags=-s", "-o", "ask", "ask.go") // It runs once, so it is built in haste.
	for _, component := range []string{"apiServer", "controllerManager", "scheduler", "kubelet", "kubeProxy"} {
		for line := range strings.Lines(string(m.run("./ask", component))) {
			name, value, _ := strings.Cut(strings.TrimSuffix(line, "\n"), "\t")
			found[name] = value
		}
	}
	found.addKinds(m)
	keys := describer{found, "json"}
	keys.describe("setting/kubelet", m.typesOf("k8s.io/kubelet/config/v1beta1")("KubeletConfiguration"))
	keys.describe("setting/kubeProxy", m.typesOf("k8s.io/kube-proxy/config/v1alpha1")("KubeProxyConfiguration"))
	keys.describe("setting/scheduler", m.typesOf("k8s.io/kube-scheduler/config/v1")("KubeSchedulerConfiguration"))
	return found
}

// addKinds reads the discovery documents of a server with every API turned on.
func (f facts) addKinds(m module) {
	for _, file := range must(filepath.Glob(filepath.Join(m.source, "api", "discovery", "api*__v*.json"))) {
		var list struct {
			GroupVersion string
			Resources    []struct {
				Name, Kind string
				Namespaced bool
				Verbs      []string
			}
		}
		check(json.Unmarshal(must(os.ReadFile(file)), &list))
		for _, r := range list.Resources {
			if !strings.Contains(r.Name, "/") && slices.Contains(r.Verbs, "patch") { // What can be applied.
				f[path.Join("kind", list.GroupVersion, r.Kind)] = map[bool]string{true: "Namespaced", false: "Cluster"}[r.Namespaced]
			}
		}
	}
}
