package asset

import (
	"fmt"
	"net/netip"
	"time"

	"github.com/firelay-project/firelay/config"
	"github.com/firelay-project/firelay/fragments"
	"github.com/firelay-project/firelay/internal/encode"
)

type (
	object    = encode.Object
	documents = encode.Documents
)

func fill(name string, values object) documents {
	return encode.Fill(must(fragments.FS.ReadFile("manifests/"+name+".yaml")), values)
}

// manifests returns the built-in manifests, and the user's below user/.
func (s *Set) manifests() Tree {
	plain := func(name string, values object) func() documents {
		return func() documents { return fill(name, values) }
	}
	image := func(name string) object { return object{"image": s.images[name]} }
	component := func(workload func(string) documents, name string) func() documents {
		return func() documents { return workload(name) }
	}
	calicoInKubernetes := s.UsesCalico() && !s.CalicoUsesEtcd()
	tree := Tree{}
	for _, manifest := range []struct {
		file   string // They are applied in the order of these names.
		needed bool
		make   func() documents
	}{
		{"10-calico-crds", calicoInKubernetes, calicoCRDs},
		{"20-kubelet-access", true, plain("kubelet-access", nil)},
		{"20-kubeconfig-in-cluster", true, plain("kubeconfig-in-cluster", object{"kubeconfig": s.inClusterKubeconfig()})},
		{"20-network-guard", s.UsesFlannel() || s.UsesCalico() && !s.CalicoIsUnit(), plain("network-guard", nil)},
		{"20-cloud-guard", s.OpenStack != nil, plain("cloud-guard", nil)},
		{"20-pools", len(s.Pools) > 0, s.poolTokens},
		{"30-etcd", s.EtcdIsPod(), component(s.masterDaemonSet, "etcd")},
		{"30-kube-apiserver", s.SelfHosted(), component(s.masterDaemonSet, "kube-apiserver")},
		{"30-kube-controller-manager", s.SelfHosted(), component(s.masterDeployment, "kube-controller-manager")},
		{"30-kube-scheduler", s.SelfHosted(), component(s.masterDeployment, "kube-scheduler")},
		{"40-kube-proxy", s.Kubernetes.KubeProxy.Enabled, s.kubeProxy},
		{"40-openstack", s.OpenStack != nil, s.openStack},
		{"50-calico-etcd", len(s.CalicoEtcd.Members) > 0, component(s.masterDaemonSet, "calico-etcd")},
		{"50-calico-rbac", s.UsesCalico(), s.calicoRBAC},
		{"50-calico-node", s.UsesCalico() && !s.CalicoIsUnit(), s.calicoDaemonSet},
		{"50-calico-kube-controllers", s.UsesCalico(), s.calicoControllers},
		{"50-calico-bgp-peers", len(s.Network.Calico.BGPPeers) > 0, s.calicoPeers},
		{"50-flannel", s.UsesFlannel(), s.flannel},
		{"60-coredns", s.DNS.CoreDNS, s.coreDNS},
		{"60-node-local-dns", s.DNS.NodeCache, s.nodeLocalDNS},
		{"60-dns-autoscaler", s.DNS.Autoscaler, plain("dns-autoscaler", image("dns-autoscaler"))},
		{"60-metrics-server", s.Kubernetes.MetricsServer, s.metricsServer},
	} {
		if manifest.needed {
			tree[manifest.file+".yaml"] = labelled(manifest.make())
		}
	}
	for _, manifest := range s.UserManifests {
		tree["user/"+manifest.Name] = File{manifest.Text, manifest.HoldsSecret}
	}
	return tree
}

// labelled marks objects as ours, so that bootstrap.service can delete those that we stop shipping.
func labelled(docs documents) File {
	docs.Label("app.kubernetes.io/managed-by", "firelay")
	return File{encode.YAML(docs...), docs.Hold("Secret")}
}

func (s *Set) poolTokens() (docs documents) {
	for _, pool := range s.Pools {
		token := s.keys.Bundle.Tokens[pool.Name]
		docs = append(docs, fill("pool", object{
			"secretName": "bootstrap-token-" + token.ID, "id": token.ID, "secret": token.Secret,
			"expiration": token.Expires.Format(time.RFC3339),
			"group":      "system:bootstrappers:firelay:" + pool.Name, "bindingName": "firelay:pool:" + pool.Name,
		})...)
	}
	return docs
}

func (s *Set) kubeProxy() documents {
	ours := object{
		"apiVersion": "kubeproxy.config.k8s.io/v1alpha1", "kind": "KubeProxyConfiguration",
		"clientConnection": object{"kubeconfig": "/etc/kube-proxy/kubeconfig"},
		"clusterCIDR":      encode.Join(s.Network.PodCIDR, ","),
		"mode":             "iptables",
	}
	text := string(encode.YAML(encode.Overlay(s.withGates(ours), s.Kubernetes.KubeProxy.Config)))
	return fill("kube-proxy", object{
		"image": s.images["kube-proxy"], "config": text, "digest": encode.Digest(text + s.ClusterAPI().URL()),
		"flags": encode.Flags(encode.OverlayPodFlags(config.Args{}, s.Kubernetes.KubeProxy.ExtraArgs)),
	})
}

func (s *Set) metricsServer() documents {
	return fill("metrics-server", object{
		"image": s.images["metrics-server"],
		"flags": encode.Flags(config.Args{"kubelet-preferred-address-types": s.kubeletAddressTypes()}),
	})
}

func (s *Set) upstreamDNS() string {
	if len(s.DNS.Upstreams) == 0 {
		return "/etc/resolv.conf"
	}
	return encode.Join(s.DNS.Upstreams, " ")
}

func (s *Set) coreDNS() documents {
	values := object{"image": s.images["coredns"], "address": s.DNSService().String(), "replicas": 2, "config": fmt.Sprintf(`.:53 {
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
`, s.Network.ClusterDomain, s.upstreamDNS())}
	if s.DNS.Autoscaler {
		values["replicas"] = nil
	}
	return fill("coredns", values)
}

// nodeLocalDNS sends every miss to the cluster's DNS, so that upstreams are set in one place.
func (s *Set) nodeLocalDNS() documents {
	text := fmt.Sprintf(`.:53 {
    errors
    bind %s
    health %s
    prometheus :9253
    cache 30
    forward . %s {
        force_tcp
    }
}
`, s.PodDNS(), netip.AddrPortFrom(s.PodDNS(), 9254), s.DNSService())
	return fill("node-local-dns", object{"image": s.images["node-local-dns"], "address": s.PodDNS().String(), "config": text, "digest": encode.Digest(text)})
}

var portMapping = object{"type": "portmap", "snat": true, "capabilities": object{"portMappings": true}}

func (s *Set) flannel() documents {
	network := object{"Backend": object{"Type": "vxlan"}, "EnableIPv4": s.Network.IPv4(), "EnableIPv6": s.Network.IPv6()}
	for _, pods := range s.Network.PodCIDR {
		network[map[int]string{4: "Network", 6: "IPv6Network"}[ipVersion(pods.Addr())]] = pods
	}
	text := encode.JSON(network)
	plugin := object{"type": "flannel", "delegate": object{"hairpinMode": true, "isDefaultGateway": true}}
	return fill("flannel", object{
		"image": s.images["flannel"], "pluginImage": s.images["flannel-cni-plugin"], "config": text, "digest": encode.Digest(text),
		"ownCNI":    s.Network.Plugin == config.PluginFlannel,
		"cniConfig": encode.JSON(object{"name": "cbr0", "cniVersion": "0.3.1", "plugins": []object{plugin, portMapping}}),
	})
}

func ipVersion(addr netip.Addr) int {
	if addr.Is6() {
		return 6
	}
	return 4
}
