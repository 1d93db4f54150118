package config

import (
	"fmt"
	"net/netip"
	"slices"
	"strings"
)

// clusterPorts are those that the firewall keeps to the nodes, with what listens there.
// fragments/files/firewall.nft drops the same ones.
var clusterPorts = []struct {
	protocol Protocol
	port     uint16
	service  string
}{
	{TCP, 179, "BGP"}, {TCP, 2379, "etcd"}, {TCP, 2380, "etcd"}, {TCP, 6666, "Calico's etcd"}, {TCP, 6667, "Calico's etcd"},
	{TCP, 10250, "the kubelet"}, {UDP, 4789, "VXLAN"}, {UDP, 8472, "VXLAN"},
}

func (o OpenPort) holds(protocol Protocol, port uint16) bool {
	return o.Protocol == protocol && o.Port.Contains(port)
}

// ClusterService returns what the entry opens if it holds nothing but the cluster's own
// ports, or "". A range that holds one among others was not written for it, and leaves it closed.
func (o OpenPort) ClusterService() (service string) {
	others := int(o.Port.Last-o.Port.First) + 1
	for _, own := range clusterPorts {
		if o.holds(own.protocol, own.port) {
			service, others = own.service, others-1
		}
	}
	if others > 0 {
		return ""
	}
	return service
}

// Within reports whether every port of the range is in another.
func (r PortRange) Within(other PortRange) bool {
	return other.Contains(r.First) && other.Contains(r.Last)
}

func (r PortRange) overlaps(other PortRange) bool {
	return r.First <= other.Last && other.First <= r.Last
}

func (c CIDRs) hasEveryAddress() bool {
	return slices.ContainsFunc(c, func(p netip.Prefix) bool { return p.Bits() == 0 })
}

// cover reports whether each of the others lies in one of the ranges.
func (c CIDRs) cover(others CIDRs) bool {
	return !slices.ContainsFunc(others, func(other netip.Prefix) bool {
		return !slices.ContainsFunc(c, func(p netip.Prefix) bool { return p.Bits() <= other.Bits() && p.Contains(other.Addr()) })
	})
}

// validateOpenPorts warns of each entry that opens more or less than it seems to.
func (r *report) validateOpenPorts() {
	n, allow := r.Network, r.Network.FirewallAllow
	for i, open := range allow.Ports {
		field := index("network.firewallAllow.ports", i)
		if service := open.ClusterService(); service != "" && open.From.hasEveryAddress() {
			r.warnf(field, "opens %s to every address; name the sources that need it under from", service)
		}
		if closed := allow.leftClosed(open); len(closed) > 0 && !n.NodeCIDR.cover(open.From) {
			r.warnf(field+".port", "a range leaves the cluster's own ports closed, here %s; split it around them, or open each with an entry of its own", strings.Join(closed, ", "))
		}
		if open.Port.overlaps(n.NodePortRange) && !open.Port.Within(n.NodePortRange) && !slices.Concat(allow.NodePorts, n.NodeCIDR, n.PodCIDR).cover(open.From) {
			r.warnf(field+".port", "a range that goes beyond the node ports, %s, does not open them; split it there", n.NodePortRange)
		}
		for key, applies := range map[string]bool{
			"ssh":       open.Protocol == TCP && open.Port == PortRange{22, 22},
			"api":       open.Protocol == TCP && open.Port == PortRange{APIPort, APIPort},
			"nodePorts": open.Port.Within(n.NodePortRange),
		} {
			if setting := "network.firewallAllow." + key; applies && r.IsSet(field+".from") && !r.IsSet(setting) {
				r.warnf(field+".from", "narrows nothing, since %s opens this to every address; set that too", setting)
			}
		}
	}
}

// leftClosed lists the cluster's own ports that an entry holds and that no entry opens.
func (a FirewallAllow) leftClosed(open OpenPort) (ports []string) {
	for _, own := range clusterPorts {
		opens := func(o OpenPort) bool { return o.holds(own.protocol, own.port) && o.ClusterService() != "" }
		if open.holds(own.protocol, own.port) && !slices.ContainsFunc(a.Ports, opens) {
			ports = append(ports, fmt.Sprint(own.port))
		}
	}
	return ports
}
