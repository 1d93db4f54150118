package asset

import (
	"fmt"

	"github.com/firelay-project/firelay/config"
	"github.com/firelay-project/firelay/internal/plan"
)

// firewallRules fills the chains of fragments/files/firewall.nft.
func (s *Set) firewallRules(m *plan.Machine) (text []byte) {
	rule := func(chain string, sources config.CIDRs, match string) {
		for _, source := range sources {
			family := map[int]string{4: "ip", 6: "ip6"}[ipVersion(source.Addr())]
			text = fmt.Appendf(text, "add rule inet firelay %s %s saddr %s %s\n", chain, family, source, match)
		}
	}
	network, allow := s.Network, s.Network.FirewallAllow
	for _, match := range s.clusterTraffic(m) {
		rule("from_nodes", network.NodeCIDR, match+" accept")
	}
	rule("allowed", allow.SSH, "tcp dport 22 accept")
	if m.IsMaster() {
		rule("allowed", allow.API, fmt.Sprintf("tcp dport %d accept", config.APIPort))
	}
	for _, open := range allow.Ports {
		chain, match := "allowed", fmt.Sprintf("%s dport %s", open.Protocol, nftPorts(open.Port))
		if open.ClusterService() != "" {
			chain = "from_nodes" // The only one ahead of the rules that drop these.
		} else if m.HasKubelet() && open.Port.Within(network.NodePortRange) {
			rule("node_ports", open.From, match+" return")
		}
		rule(chain, open.From, match+" accept")
	}
	if !m.HasKubelet() {
		return text
	}
	if s.Kubernetes.MetricsServer { // Its pod reaches its own node's kubelet without NAT.
		rule("from_nodes", network.PodCIDR, "tcp dport 10250 accept")
	}
	rule("allowed", network.PodCIDR, "accept")
	nodePorts := "meta l4proto { 6, 17, 132 } th dport " + nftPorts(network.NodePortRange)
	for _, sources := range []config.CIDRs{network.NodeCIDR, network.PodCIDR, allow.NodePorts} {
		rule("node_ports", sources, "return")
	}
	text = fmt.Appendf(text, "add rule inet firelay node_ports %s drop\n", nodePorts)
	// kube-proxy itself answers the health checks of load balancers in this range.
	return fmt.Appendf(text, "add rule inet firelay allowed %s accept\n", nodePorts)
}

func nftPorts(r config.PortRange) string {
	if r.First == r.Last {
		return fmt.Sprint(r.First)
	}
	return r.String()
}

// clusterTraffic lists what other nodes send to a machine.
func (s *Set) clusterTraffic(m *plan.Machine) (matches []string) {
	etcdPorts := func(e plan.Etcd) string { return fmt.Sprintf("tcp dport { %d, %d }", e.ClientPort, e.PeerPort) }
	encapsulates := func(e config.Encapsulation) bool {
		return m.HasKubelet() && s.Network.Plugin == config.PluginCalico && s.Network.Calico.Encapsulation == e
	}
	for _, traffic := range []struct {
		match  string
		needed bool
	}{
		{fmt.Sprintf("tcp dport %d", config.APIPort), m.IsMaster()},
		{etcdPorts(s.KubernetesEtcd), s.KubernetesEtcd.Has(m)},
		{etcdPorts(s.CalicoEtcd), s.CalicoEtcd.Has(m)},
		{"tcp dport { 10250, 10256 }", m.HasKubelet()},
		{"tcp dport 179", m.HasKubelet() && s.CalicoRunsBGP()},
		{"meta l4proto 4", encapsulates(config.EncapsulationIPIP)},
		{"udp dport 4789", encapsulates(config.EncapsulationVXLAN)},
		{"udp dport 8472", m.HasKubelet() && s.UsesFlannel()},
		// The user's own plugin may use any of them.
		{"tcp dport 179", m.HasKubelet() && s.Network.Plugin == config.PluginNone},
		{"udp dport { 4789, 8472 }", m.HasKubelet() && s.Network.Plugin == config.PluginNone},
		{"meta l4proto 4", m.HasKubelet() && s.Network.Plugin == config.PluginNone},
	} {
		if traffic.needed {
			matches = append(matches, traffic.match)
		}
	}
	return matches
}
