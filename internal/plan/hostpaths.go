package plan

import (
	"path"
	"slices"
	"strings"

	"gopkg.in/yaml.v3"

	"github.com/firelay-project/firelay/config"
	"github.com/firelay-project/firelay/internal/yamltext"
)

// isSystemData reports whether every system has a path under /usr, which pods mount to read.
func isSystemData(name string) bool {
	return Under(name, "/usr/share/zoneinfo", "/usr/lib/modules", "/usr/lib/os-release") ||
		slices.Contains([]string{"/usr", "/usr/lib", "/usr/lib64", "/usr/share", "/usr/share/ca-certificates"}, name)
}

// checkHostPaths finds the paths under /usr that a pod would have to create, or may write to.
func (p *Plan) checkHostPaths(o Object) (problems config.Problems) {
	yamltext.Walk(o.Node, func(key, spec *yaml.Node) {
		for _, volume := range yamltext.Get(spec, "volumes").Content {
			at, kind := yamltext.Get(volume, "hostPath", "path"), yamltext.Get(volume, "hostPath", "type").Value
			name := path.Clean(at.Value)
			readOnly := func(m *Machine) bool { return m.HasKubelet() && ReadOnly(m.OS.Name, name) }
			if key.Value != "spec" || !Under(name, "/usr") || isSystemData(name) || !slices.ContainsFunc(p.Machines, readOnly) {
				continue
			}
			creates := strings.HasSuffix(kind, "OrCreate") && name != "/usr/bin" && name != "/usr/sbin"
			if creates {
				problems = append(problems, o.Errorf(at, "%s is read-only on the nodes, so it cannot be created; use a path under /opt or /var, or if it is there, type: Directory or File", at.Value))
			} else if isWritable(spec, volume) {
				problem := o.Errorf(at, "%s is read-only on the nodes; use a path under /opt or /var, or mount it with readOnly: true", at.Value)
				problem.Warning = kind != "" || Under(name, "/usr/bin", "/usr/sbin") // It is there already, and may be only read.
				problems = append(problems, problem)
			}
		}
	})
	return problems
}

func isWritable(spec, volume *yaml.Node) bool {
	for _, container := range slices.Concat(yamltext.Get(spec, "containers").Content, yamltext.Get(spec, "initContainers").Content) {
		for _, mount := range yamltext.Get(container, "volumeMounts").Content {
			var readOnly bool
			if yamltext.Get(mount, "name").Value == yamltext.Get(volume, "name").Value && (yamltext.Get(mount, "readOnly").Decode(&readOnly) != nil || !readOnly) {
				return true
			}
		}
	}
	return false
}
