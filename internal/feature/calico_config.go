package feature

import (
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"strconv"
	"strings"

	"github.com/firelay-project/firelay/config"
	"github.com/firelay-project/firelay/internal/encode"
	"github.com/firelay-project/firelay/internal/plan"
)

func calicoDatastoreEnv(p *plan.Plan) encode.Env {
	if !p.CalicoUsesEtcd() {
		return encode.Env{"DATASTORE_TYPE": "kubernetes"}
	}
	return encode.Env{
		"DATASTORE_TYPE": "etcdv3", "ETCD_ENDPOINTS": encode.Join(p.CalicoEtcd.URLs, ","),
		"ETCD_CA_CERT_FILE": calicoPKI + "ca.crt", "ETCD_CERT_FILE": calicoPKI + "client.crt", "ETCD_KEY_FILE": calicoPKI + "client.key",
	}
}

// calicoEnv is calico-node's environment on a machine. The DaemonSet's has no addresses.
func calicoEnv(p *plan.Plan, m *plan.Machine) encode.Env {
	e := calicoDatastoreEnv(p)
	maps.Copy(e, encode.Env{
		"WAIT_FOR_DATASTORE": "true", "CALICO_DISABLE_FILE_LOGGING": "true", "FELIX_HEALTHENABLED": "true",
		"FELIX_DEFAULTENDPOINTTOHOSTACTION": "ACCEPT", "FELIX_IPV6SUPPORT": strconv.FormatBool(p.Network.IPv6()),
		"FELIX_USAGEREPORTINGENABLED": "false",
	})
	if p.Network.Plugin == config.PluginCanal {
		maps.Copy(e, encode.Env{
			"CALICO_NETWORKING_BACKEND": "none", "CLUSTER_TYPE": "k8s,canal", "USE_POD_CIDR": "true", "IP": "", "NO_DEFAULT_POOLS": "true",
			"FELIX_MTUIFACEPATTERN": `^flannel\.1$`, // Felix takes flannel's tunnel for the host's link, and gives pods its MTU.
		})
		return e
	}
	calico := p.Network.Calico
	e["CALICO_NETWORKING_BACKEND"], e["CLUSTER_TYPE"] = "vxlan", "k8s"
	if p.CalicoRunsBGP() {
		e["CALICO_NETWORKING_BACKEND"], e["CLUSTER_TYPE"] = "bird", "k8s,bgp"
	}
	mode := func(encapsulation config.Encapsulation) string {
		if calico.Encapsulation != encapsulation {
			return "Never"
		} else if calico.CrossSubnet {
			return "CrossSubnet"
		}
		return "Always"
	}
	if p.Network.IPv4() {
		e["CALICO_IPV4POOL_IPIP"] = mode(config.EncapsulationIPIP)
	} else {
		e["IP"], e["CALICO_IPV4POOL_CIDR"], e["CALICO_ROUTER_ID"] = "none", "none", "hash"
	}
	for i, pods := range p.Network.PodCIDR {
		pool, ip := fmt.Sprintf("CALICO_IPV%dPOOL_", ipVersion(pods.Addr())), "IP"
		e[pool+"CIDR"], e[pool+"VXLAN"] = pods.String(), mode(config.EncapsulationVXLAN)
		if pods.Addr().Is6() {
			ip, e[pool+"NAT_OUTGOING"] = "IP6", strconv.FormatBool(pods.Addr().IsPrivate())
		}
		if static, ok := m.StaticAddresses().Family(true); ok && pods.Addr().Is6() {
			e[ip] = static.String() // Calico looks the subnet up for IPv4 only, and crossSubnet needs it.
		} else if addr, ok := m.IP.Family(pods.Addr().Is6()); ok {
			e[ip] = addr.String()
		} else {
			e[ip], e[ip+"_AUTODETECTION_METHOD"] = "autodetect", addressDetection(p, pods, i == 0)
		}
	}
	for name, value := range map[string]string{
		"AS": encode.NonZero(calico.ASNumber), "FELIX_IPINIPMTU": encode.NonZero(calico.MTU), "FELIX_VXLANMTU": encode.NonZero(calico.MTU), "FELIX_VXLANMTUV6": encode.NonZero(calico.MTU),
	} {
		if value != "" {
			e[name] = value
		}
	}
	return e
}

// addressDetection avoids, for the second IP family, the methods that know only the first.
func addressDetection(p *plan.Plan, pods netip.Prefix, primary bool) string {
	method := p.Network.Calico.AddressDetection
	if primary || strings.Contains(method, "interface=") {
		return method
	}
	if nodes, ok := p.Network.NodeCIDR.Family(pods.Addr().Is6()); ok {
		return "cidr=" + nodes.String()
	}
	return "first-found"
}

// calicoUnitEnv is read by systemd and by ctr, which takes no quotes. No value has
// a space, quote or backslash, so both read it alike.
func calicoUnitEnv(a *Assets, m *plan.Machine) (text []byte) {
	p := a.plan
	e := calicoEnv(p, m)
	e["KUBECONFIG"], e["KUBELET_CERT"] = kubeletIdentity(p)
	e["NODE_IMAGE"], e["CNI_IMAGE"], e["CALICO_MANAGE_CNI"] = string(calicoImage(p, "node").Reference), string(calicoImage(p, "cni").Reference), "false"
	if !m.Pool {
		e["NODENAME"] = string(m.Name)
	}
	for _, name := range slices.Sorted(maps.Keys(e)) {
		text = fmt.Appendf(text, "%s=%s\n", name, e[name])
	}
	return text
}

func calicoUnitCNI(a *Assets, m *plan.Machine) []byte {
	p := a.plan
	kubeconfig, _ := kubeletIdentity(p)
	if m.Pool { // The plugin then reads the name that calico-node has recorded.
		return []byte(calicoCNI(p, "", kubeconfig))
	}
	return []byte(calicoCNI(p, string(m.Name), kubeconfig))
}

func calicoCNI(p *plan.Plan, nodeName, kubeconfig string) string {
	ipam := object{"type": "calico-ipam"}
	plugin := object{
		"type": "calico", "datastore_type": calicoDatastoreEnv(p)["DATASTORE_TYPE"], "ipam": ipam,
		"policy": object{"type": "k8s"}, "kubernetes": object{"kubeconfig": kubeconfig},
	}
	if nodeName != "" {
		plugin["nodename"] = nodeName
	}
	if mtu := p.Network.Calico.MTU; mtu != 0 {
		plugin["mtu"] = mtu
	} else { // A pod that came before Felix has found the MTU would keep 1500.
		plugin["require_mtu_file"] = true
	}
	if p.Network.Plugin == config.PluginCanal {
		ipam["type"], ipam["subnet"] = "host-local", "usePodCidr"
	} else if p.Network.IPv6() {
		ipam["assign_ipv4"], ipam["assign_ipv6"] = strconv.FormatBool(p.Network.IPv4()), "true"
	}
	for name, value := range calicoDatastoreEnv(p) {
		if strings.HasPrefix(name, "ETCD_") {
			plugin[strings.ToLower(name)] = value
		}
	}
	return encode.JSON(object{"name": "k8s-pod-network", "cniVersion": "0.3.1", "plugins": []object{plugin, portMapping}})
}

func calicoctlConfig(a *Assets, _ *plan.Machine) []byte {
	e := calicoDatastoreEnv(a.plan)
	return encode.YAML(object{"apiVersion": "projectcalico.org/v3", "kind": "CalicoAPIConfig", "spec": object{
		"datastoreType": e["DATASTORE_TYPE"], "etcdEndpoints": e["ETCD_ENDPOINTS"],
		"etcdCACertFile": e["ETCD_CA_CERT_FILE"], "etcdCertFile": e["ETCD_CERT_FILE"], "etcdKeyFile": e["ETCD_KEY_FILE"],
	}})
}
