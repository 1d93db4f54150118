package feature

import (
	"cmp"
	"fmt"

	"github.com/firelay-project/firelay/config"
	"github.com/firelay-project/firelay/internal/encode"
	"github.com/firelay-project/firelay/internal/plan"
)

// coreDNS answers for the cluster's names, and forwards the rest.
func coreDNS(p *plan.Plan) Feature {
	image := coreDNSImage(p)
	manifest := func(*Assets) documents {
		values := object{"image": image.Reference, "address": p.DNSService().String(), "replicas": 2, "config": corefile(p)}
		if p.DNS.Autoscaler {
			values["replicas"] = nil
		}
		return fill("coredns", values)
	}
	return Feature{
		On:        p.DNS.CoreDNS,
		Manifests: []Manifest{{Name: "60-coredns", Make: manifest}},
		Images:    []Image{image},
		Healthy:   rolledOut(Deployment, "coredns"),
		Check:     checkUpstreams,
	}
}

func coreDNSImage(p *plan.Plan) Image {
	return newImage(p, "coredns", kubernetesRegistry+"coredns/coredns:"+release(p).coreDNS)
}

// NetworkCheck returns the manifest of the pods that a check of the network calls.
func (l *List) NetworkCheck() []byte {
	return encode.YAML(fill("netcheck", object{"image": coreDNSImage(l.plan).Reference})...)
}

func corefile(p *plan.Plan) string {
	return fmt.Sprintf(`.:53 {
    errors
    health {
        lameduck 5s
    }
    ready
    kubernetes %s in-addr.arpa ip6.arpa {
        pods insecure
        fallthrough in-addr.arpa ip6.arpa
    }
    prometheus :9153
    forward . %s
    cache 30
    loop
    reload
    loadbalance
}
`, p.Network.ClusterDomain, cmp.Or(encode.Join(p.DNS.Upstreams, " "), "/etc/resolv.conf"))
}

// checkUpstreams refuses a loop, on which CoreDNS exits.
func checkUpstreams(l *List) (problems config.Problems) {
	p := l.plan
	if len(p.Network.ServiceCIDR) == 0 {
		return nil
	}
	for i, addr := range p.DNS.Upstreams {
		if addr.IsValid() && (addr == p.DNSService() || addr == l.PodDNS()) {
			problems = append(problems, p.Errorf(fmt.Sprintf("dns.upstreams[%d]", i), "%s is the cluster's own DNS, so queries would loop; give a server outside the cluster", addr))
		}
	}
	return problems
}
