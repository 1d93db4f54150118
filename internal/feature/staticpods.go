package feature

import "github.com/firelay-project/firelay/internal/plan"

// staticPods has each master's kubelet run the control plane from disk.
func staticPods(p *plan.Plan) Feature {
	return Feature{
		On:        !p.SelfHosted(),
		Fragments: []Fragment{{File: "master/static-pods", When: "masters, unless self-hosted", For: masters}},
		Readers:   []Reader{staticPodReader("kube-apiserver"), staticPodReader("kube-controller-manager"), staticPodReader("kube-scheduler")},
		Healthy: Health{Servers: []Server{
			{Name: "kube-controller-manager", With: onMasters, URL: loopbackURL(controllerManagerPort) + "/healthz"},
			{Name: "kube-scheduler", With: onMasters, URL: loopbackURL(schedulerPort) + "/healthz"},
		}},
	}
}
