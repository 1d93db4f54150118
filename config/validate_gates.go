package config

import (
	"maps"
	"regexp"
	"strconv"
	"strings"

	"github.com/firelay-project/firelay/internal/upstream"
)

var gateName = regexp.MustCompile(`^[A-Z][A-Za-z0-9]*$`)

// gate is a feature gate as the file sets it.
type gate struct {
	field string
	on    bool
}

// validateGates checks each component's gates: the cluster's, then its config's, then its flag's.
func (r *report) validateGates() {
	k, shared := r.Kubernetes, map[string]gate{}
	for name, on := range k.FeatureGates {
		shared[name] = gate{"kubernetes.featureGates." + name, on}
	}
	settings := map[string]Settings{"kubelet": k.Kubelet.Config, "kubeProxy": k.KubeProxy.Config}
	for component, args := range k.args() {
		gates, field := maps.Clone(shared), "kubernetes."+component
		for name, on := range settings[component].at("featureGates") {
			if delete(gates, name); on != nil {
				gates[name] = gate{field + ".config.featureGates." + name, on == true}
			}
		}
		if component != "kubeProxy" { // It ignores the flag.
			r.readGateFlag(component, args["feature-gates"], gates)
		}
		found := len(r.problems)
		for name, g := range gates {
			r.validateGate(name, g)
		}
		if len(gates) > 0 {
			r.validateGateNeeds(gates)
		}
		if r.isOwnBuild(component) || args["emulated-version"] != "" { // Its gates are not the table's.
			for i := range r.problems[found:] {
				if problem := &r.problems[found+i]; strings.HasPrefix(problem.Field, field) {
					problem.Warning = true
				}
			}
		}
	}
}

func (r *report) readGateFlag(component, list string, gates map[string]gate) {
	field := r.flagField(component, "feature-gates")
	for _, item := range commaList(list) {
		name, value, _ := strings.Cut(item, "=")
		name, prefixed := strings.CutPrefix(strings.TrimSpace(name), "kube:")
		on, err := strconv.ParseBool(strings.TrimSpace(value))
		switch {
		case err != nil:
			r.errorf(field, "%q is not a gate with a value; write one such as ImageVolume=true", item)
		case prefixed && (len(r.Kubernetes.FeatureGates) > 0 || component == "kubelet"):
			r.errorf(field, "the component does not start with \"kube:\" here; write %s alone", name)
		default:
			gates[name] = gate{field, on}
		}
	}
}

func (r *report) validateGate(name string, g gate) {
	value, known := r.release()["gate/"+name]
	switch {
	case !gateName.MatchString(name):
		r.errorf(g.field, "not the name of a feature gate; write one such as UserNamespacesSupport")
	case !known:
		mayHaveIt := r.isNewerPatch() && upstream.Of(NewestMinor).Has("gate/"+name) // A fix may have been carried back with its gate.
		r.faultf(mayHaveIt, g.field, "Kubernetes 1.%d has no feature gate %s, and its components would not start; %s", r.minor(), name, r.lacks("gate/"+name))
	case value == "locked "+strconv.FormatBool(!g.on):
		r.errorf(g.field, "Kubernetes 1.%d has locked %s to %t, and its components would not start; remove it", r.minor(), name, !g.on)
	}
}

func (r *report) validateGateNeeds(gates map[string]gate) {
	if gates["AllAlpha"].field+gates["AllBeta"].field != "" { // The table does not say which gates those turn.
		return
	}
	isOn := func(name string) bool {
		if g, set := gates[name]; set {
			return g.on
		}
		return strings.HasSuffix(r.release()["gate/"+name], "true")
	}
	for path := range r.release() {
		pair, isNeed := strings.CutPrefix(path, "needs/")
		name, needed, _ := strings.Cut(pair, "/")
		if !isNeed || !isOn(name) || isOn(needed) || r.release()["gate/"+needed] == "locked true" {
			continue
		}
		if g, set := gates[name]; set {
			r.errorf(g.field, "%s needs %s, and components would not start without it; turn that on too", name, needed)
		} else if g, set := gates[needed]; set {
			r.errorf(g.field, "%s is on by default and needs %s, so components would not start; turn both off, or neither", name, needed)
		}
	}
}

func commaList(text string) (items []string) {
	for item := range strings.SplitSeq(text, ",") {
		item = strings.TrimSpace(item)
		if item != "" {
			items = append(items, item)
		}
	}
	return items
}
