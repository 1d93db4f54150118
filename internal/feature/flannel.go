package feature

import (
	"github.com/firelay-project/firelay/internal/encode"
	"github.com/firelay-project/firelay/internal/plan"
)

// flannel carries pods' traffic over VXLAN. Beside Calico, it leaves the CNI plugin to that.
func flannel(p *plan.Plan) Feature {
	daemon := newImage(p, "flannel", "ghcr.io/flannel-io/flannel:v0.28.9")
	plugin := newImage(p, "flannel-cni-plugin", "ghcr.io/flannel-io/flannel-cni-plugin:v1.9.1-flannel3")
	plugin.Unless = p.UsesCalico()
	manifest := func(*Assets) documents {
		text := flannelConfig(p)
		cni := object{"type": "flannel", "delegate": object{"hairpinMode": true, "isDefaultGateway": true}}
		return fill("flannel", object{
			"image": daemon.Reference, "pluginImage": plugin.Reference, "config": text, "digest": encode.Digest(text), "ownCNI": !p.UsesCalico(),
			"cniConfig": encode.JSON(object{"name": "cbr0", "cniVersion": "0.3.1", "plugins": []object{cni, portMapping}}),
		})
	}
	return Feature{
		On:        p.UsesFlannel(),
		Manifests: []Manifest{{Name: "50-flannel", Make: manifest}},
		Images:    []Image{daemon, plugin},
		Ports:     forPods(udp(kubelets, flannelPort)),
		Healthy:   rolledOut(DaemonSet, "flannel"),
	}
}

func flannelConfig(p *plan.Plan) string {
	network := object{"Backend": object{"Type": "vxlan"}, "EnableIPv4": p.Network.IPv4(), "EnableIPv6": p.Network.IPv6()}
	for _, pods := range p.Network.PodCIDR {
		network[map[int]string{4: "Network", 6: "IPv6Network"}[ipVersion(pods.Addr())]] = pods
	}
	return encode.JSON(network)
}
