package feature

import (
	"github.com/firelay-project/firelay/config"
	"github.com/firelay-project/firelay/internal/plan"
)

// The ports of the pod networks.
const (
	bgpPort     = 179
	vxlanPort   = 4789
	flannelPort = 8472
)

var portMapping = object{"type": "portmap", "snat": true, "capabilities": object{"portMappings": true}}

// ownPodNetwork makes room for the user's plugin, which may use any of the usual ports.
func ownPodNetwork(p *plan.Plan) Feature {
	return Feature{
		On:    p.Network.Plugin == config.PluginNone,
		Ports: []Port{tcp(kubelets, bgpPort), udp(kubelets, vxlanPort, flannelPort), {Protocol: ipip, For: kubelets}},
	}
}

// networkGuard keeps a network's DaemonSet from changing nodes' labels.
func networkGuard(p *plan.Plan) Feature {
	return Feature{
		On:        p.UsesFlannel() || p.UsesCalico() && !p.CalicoIsUnit(),
		Manifests: []Manifest{{Name: "20-network-guard", Make: filled("network-guard", nil)}},
	}
}
