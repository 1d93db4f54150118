package config

import (
	"regexp"
	"slices"
)

// CalicoUsesEtcd reports whether Calico keeps its data in an etcd.
func (c *Cluster) CalicoUsesEtcd() bool {
	return c.Network.Plugin == PluginCalico && c.Network.Calico.Datastore == DatastoreEtcd
}

var detectionMethod = regexp.MustCompile(`^(first-found|kubernetes-internal-ip|(can-reach|interface|skip-interface|cidr)=[\w.,:/*+?^|()\[\]-]+)$`)

func (r *report) validateCalico() {
	if r.Network.Plugin != PluginCalico {
		r.refuse("with network.plugin: "+string(r.Network.Plugin), "network.calico")
		return
	}
	const at = "network.calico."
	c := r.Network.Calico
	switch {
	case c.Encapsulation == EncapsulationIPIP && !r.Network.IPv4():
		r.errorf(at+"encapsulation", "IPIP carries IPv4 only; use vxlan or none")
	case c.Encapsulation == EncapsulationNone && c.CrossSubnet:
		r.refuse("without encapsulation", at+"crossSubnet")
	case c.Encapsulation == EncapsulationVXLAN && len(c.BGPPeers) == 0:
		r.refuse("with VXLAN and no bgpPeers, where BGP does not run", at+"asNumber")
	}
	r.validateEncapsulation(c)
	for i, peer := range c.BGPPeers {
		if peer.ASNumber == 0 {
			r.errorf(index(at+"bgpPeers", i)+".asNumber", "0 is no AS number; give the router's")
		}
	}
	if least := leastMTU(r.Network.IPv6()); c.MTU != 0 && c.MTU < least {
		r.errorf(at+"mtu", "is too small; use at least %d", least)
	}
	if !detectionMethod.MatchString(c.AddressDetection) {
		r.errorf(at+"addressDetection", "not a method; use kubernetes-internal-ip, first-found, can-reach=HOST, interface=REGEXP, skip-interface=REGEXP or cidr=RANGE")
	}
	if c.Datastore != DatastoreEtcd {
		r.refuse("with the Kubernetes datastore", at+"etcdEndpoints")
		return
	}
	if len(c.BGPPeers) > 0 {
		r.errorf(at+"bgpPeers", "peers are created through the Kubernetes API, which the etcd datastore does not read; add them with calicoctl, or use datastore: kubernetes")
	}
	if r.IsSet(at + "etcdEndpoints") {
		r.validateCalicoEtcd()
	}
}

// validateEncapsulation knows what the clouds' networks drop.
func (r *report) validateEncapsulation(c Calico) {
	const field = "network.calico.encapsulation"
	on := map[Platform]bool{}
	for _, n := range r.Nodes {
		on[n.Platform] = on[n.Platform] || n.Role != RoleEtcd
	}
	for _, pool := range r.Pools {
		on[pool.Platform] = true
	}
	if on[Azure] && c.Encapsulation == EncapsulationIPIP {
		r.warnf(field, "Azure drops IPIP, so pods on different nodes there cannot reach each other; set this to vxlan")
	}
	for _, platform := range []Platform{Azure, GCP, Hetzner} {
		if on[platform] && c.Encapsulation == EncapsulationNone {
			r.warnf(field, "%s carries pods' packets only along routes that you make there; set this to vxlan", platform)
		}
	}
	if on[GCP] && c.CrossSubnet {
		r.warnf("network.calico.crossSubnet", "gcp routes every packet, within a subnet too, so all need encapsulation; remove this")
	}
}

func (r *report) validateCalicoEtcd() {
	const field = "network.calico.etcdEndpoints"
	urls := r.Network.Calico.EtcdEndpoints
	r.validateEtcdURLs(field, urls)
	if r.PKI.CalicoCA == nil && r.PKI.Vault == nil {
		r.errorf(field, "each node needs a certificate that this etcd trusts; give its CA as pki.calicoCA")
	}
	if external := r.Etcd.External; external != nil && slices.ContainsFunc(urls, func(u URL) bool { return slices.Contains(external.Endpoints, u) }) {
		r.errorf(field, "this is Kubernetes' etcd, whose Secrets every worker could then read; give Calico its own")
	}
}
