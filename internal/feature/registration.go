package feature

import (
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/firelay-project/firelay/config"
	"github.com/firelay-project/firelay/internal/encode"
	"github.com/firelay-project/firelay/internal/plan"
)

// RegistrationFile has the labels and taints that a node joins with. On a running one, it
// is the record of those that firelay has set.
const RegistrationFile = "/etc/firelay/register.env"

func registerEnv(a *Assets, m *plan.Machine) []byte {
	var labels, roles []string
	for _, key := range slices.Sorted(maps.Keys(m.Labels)) {
		if config.IsRoleLabel(key) { // A kubelet may not set these.
			roles = append(roles, key+"="+m.Labels[key])
		} else if !m.Pool || key != PoolLabel {
			labels = append(labels, key+"="+m.Labels[key])
		}
	}
	if m.Pool { // The approver relies on this label.
		labels = append(labels, PoolLabel+"="+string(m.Name))
	}
	taints := m.Taints
	isRoleTaint := func(t config.Taint) bool { return t.Key == ControlPlaneRole && t.Effect == config.NoSchedule }
	if m.IsMaster() && !a.plan.ControlPlane.Schedulable && !slices.ContainsFunc(taints, isRoleTaint) {
		taints = append(slices.Clone(taints), config.Taint{Key: ControlPlaneRole, Effect: config.NoSchedule})
	}
	slices.Sort(labels)
	flags := config.Args{"node-labels": strings.Join(labels, ","), "register-with-taints": encode.Join(taints, ",")}
	maps.DeleteFunc(flags, func(_, value string) bool { return value == "" })
	env := encode.Env{"REGISTER_ARGS": encode.UnitWords(encode.Flags(flags))}
	if len(roles) > 0 {
		env["ROLE_LABELS"] = strings.Join(roles, ",")
	}
	return env.File()
}

var registeredList = regexp.MustCompile(`(--node-labels|ROLE_LABELS|--register-with-taints)=([\w./=:,-]+)`)

// Registered reads a node's RegistrationFile.
func Registered(text []byte) (labels map[string]string, taints []config.Taint) {
	labels = map[string]string{}
	for _, list := range registeredList.FindAllStringSubmatch(string(text), -1) {
		for item := range strings.SplitSeq(list[2], ",") {
			var taint config.Taint
			if list[1] != "--register-with-taints" {
				key, value, _ := strings.Cut(item, "=")
				labels[key] = value
			} else if taint.UnmarshalText([]byte(item)) == nil {
				taints = append(taints, taint)
			}
		}
	}
	return labels, taints
}
