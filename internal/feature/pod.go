package feature

import (
	"maps"

	"github.com/firelay-project/firelay/internal/encode"
	"github.com/firelay-project/firelay/internal/plan"
)

// pod defines a component once, to run as a static pod or as a workload on all masters.
type pod struct {
	name, template string
	image          Image
	// values fills the template for a machine, or with nil for any master.
	values func(*Assets, *plan.Machine) object
}

func (p pod) spec(a *Assets, m *plan.Machine) documents {
	values := object{"name": p.name, "image": p.image.Reference, "hosted": m == nil, "marker": "static/" + p.name}
	if m == nil {
		values["marker"] = "hosted/" + p.name
	}
	maps.Copy(values, p.values(a, m))
	return fill("pods/"+p.template, values)
}

func (p pod) static(a *Assets, m *plan.Machine) []byte {
	return encode.YAML(fill("static-pod", object{"name": p.name, "spec": p.spec(a, m)})...)
}

func (p pod) daemonSet(a *Assets) documents { return p.rolling(a, object{"maxUnavailable": 1}) }

func (p pod) rolling(a *Assets, strategy object) documents {
	return fill("master-daemonset", object{"name": p.name, "rollingUpdate": strategy, "spec": p.spec(a, nil)})
}

func (p pod) deployment(a *Assets) documents {
	return fill("master-deployment", object{"name": p.name, "replicas": len(a.plan.Masters), "spec": p.spec(a, nil)})
}

// staticPodReader restarts a pod whose manifest has changed.
func staticPodReader(name string, reads ...string) Reader {
	manifest := kubeDir + "manifests/" + name + ".yaml"
	return Reader{Name: "pod/" + name, With: manifest, Reads: append(reads, manifest)}
}
