package feature

import "github.com/firelay-project/firelay/internal/plan"

// dnsAutoscaler grows CoreDNS with the cluster.
func dnsAutoscaler(p *plan.Plan) Feature {
	image := newImage(p, "dns-autoscaler", kubernetesRegistry+"cpa/cluster-proportional-autoscaler:v1.10.3")
	return Feature{
		On:        p.DNS.Autoscaler,
		Manifests: []Manifest{{Name: "60-dns-autoscaler", Make: filled("dns-autoscaler", object{"image": image.Reference})}},
		Images:    []Image{image},
		Healthy:   rolledOut(Deployment, "dns-autoscaler"),
	}
}
