package feature

import "github.com/firelay-project/firelay/internal/plan"

// kernel loads the modules and settings that pod networking needs.
func kernel(*plan.Plan) Feature {
	return Feature{
		On:        true,
		Fragments: []Fragment{{File: "base/kernel", When: "masters and workers", For: kubelets}},
		Shared:    Files{"sysctl.conf": sysctls},
		Readers: []Reader{
			{Name: "systemd-modules-load.service", Reads: []string{"/etc/modules-load.d"}, Turn: Early},
			{Name: "systemd-sysctl.service", Reads: []string{"/etc/sysctl.d"}, Turn: Early},
		},
	}
}

func sysctls(a *Assets, _ *plan.Machine) []byte {
	text := "net.ipv4.ip_forward=1\nnet.bridge.bridge-nf-call-iptables=1\nnet.bridge.bridge-nf-call-ip6tables=1\n"
	if a.plan.Network.IPv6() {
		text += "net.ipv6.conf.all.forwarding=1\n"
	}
	return []byte(text)
}
