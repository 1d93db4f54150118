package feature

import (
	"fmt"
	"net/netip"

	"github.com/firelay-project/firelay/internal/encode"
	"github.com/firelay-project/firelay/internal/plan"
)

// nodeCache runs a DNS cache on every node.
func nodeCache(p *plan.Plan) Feature {
	image := newImage(p, "node-local-dns", kubernetesRegistry+"dns/k8s-dns-node-cache:1.26.8")
	manifest := func(*Assets) documents {
		text := cacheCorefile(p)
		return fill("node-local-dns", object{"image": image.Reference, "address": cacheAddress(p).String(), "config": text, "digest": encode.Digest(text)})
	}
	return Feature{
		On:        p.DNS.NodeCache,
		Manifests: []Manifest{{Name: "60-node-local-dns", Make: manifest}},
		Images:    []Image{image},
		PodDNS:    func() netip.Addr { return cacheAddress(p) },
		Healthy:   rolledOut(DaemonSet, "node-local-dns"),
	}
}

func cacheAddress(p *plan.Plan) netip.Addr {
	if p.DNSService().Is6() {
		return netip.MustParseAddr("fd00:169:254:20::10")
	}
	return netip.MustParseAddr("169.254.20.10")
}

// cacheCorefile sends every miss to the cluster's DNS, so that upstreams are set in one place.
func cacheCorefile(p *plan.Plan) string {
	return fmt.Sprintf(`.:53 {
    errors
    bind %s
    health %s
    prometheus :9253
    cache 30
    forward . %s {
        force_tcp
    }
}
`, cacheAddress(p), netip.AddrPortFrom(cacheAddress(p), 9254), p.DNSService())
}
