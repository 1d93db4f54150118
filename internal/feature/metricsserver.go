package feature

import (
	"github.com/firelay-project/firelay/config"
	"github.com/firelay-project/firelay/internal/encode"
	"github.com/firelay-project/firelay/internal/plan"
)

// metricsServer serves kubectl top and the pod autoscaler.
func metricsServer(p *plan.Plan) Feature {
	image := newImage(p, "metrics-server", kubernetesRegistry+"metrics-server/metrics-server:v0.9.0")
	manifest := func(*Assets) documents {
		flags := config.Args{"kubelet-preferred-address-types": kubeletAddressTypes(p)}
		return fill("metrics-server", object{"image": image.Reference, "flags": encode.Flags(flags)})
	}
	return Feature{
		On:        p.Kubernetes.MetricsServer,
		Manifests: []Manifest{{Name: "60-metrics-server", Make: manifest}},
		Images:    []Image{image},
		// Its pod reaches its own node's kubelet without NAT.
		Ports:   []Port{{Protocol: config.TCP, Numbers: []uint16{kubeletPort}, FromPods: true}},
		Healthy: rolledOut(Deployment, "metrics-server"),
	}
}
