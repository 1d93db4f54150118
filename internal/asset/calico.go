package asset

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

const (
	calicoGroup = "crd.projectcalico.org"
	calicoPKI   = "/etc/calico/pki/"
)

func (s *Set) calicoDatastoreEnv() encode.Env {
	if !s.CalicoUsesEtcd() {
		return encode.Env{"DATASTORE_TYPE": "kubernetes"}
	}
	return encode.Env{
		"DATASTORE_TYPE": "etcdv3", "ETCD_ENDPOINTS": encode.Join(s.CalicoEtcd.URLs, ","),
		"ETCD_CA_CERT_FILE": calicoPKI + "ca.crt", "ETCD_CERT_FILE": calicoPKI + "client.crt", "ETCD_KEY_FILE": calicoPKI + "client.key",
	}
}

// calicoEnv is calico-node's environment on a machine. The DaemonSet's has no addresses.
func (s *Set) calicoEnv(m *plan.Machine) encode.Env {
	e := s.calicoDatastoreEnv()
	maps.Copy(e, encode.Env{
		"WAIT_FOR_DATASTORE": "true", "CALICO_DISABLE_FILE_LOGGING": "true", "FELIX_HEALTHENABLED": "true",
		"FELIX_DEFAULTENDPOINTTOHOSTACTION": "ACCEPT", "FELIX_IPV6SUPPORT": strconv.FormatBool(s.Network.IPv6()),
		"FELIX_USAGEREPORTINGENABLED": "false",
	})
	if s.Network.Plugin == config.PluginCanal {
		maps.Copy(e, encode.Env{
			"CALICO_NETWORKING_BACKEND": "none", "CLUSTER_TYPE": "k8s,canal", "USE_POD_CIDR": "true", "IP": "", "NO_DEFAULT_POOLS": "true",
			"FELIX_MTUIFACEPATTERN": `^flannel\.1$`, // Felix takes flannel's tunnel for the host's link, and gives pods its MTU.
		})
		return e
	}
	calico := s.Network.Calico
	e["CALICO_NETWORKING_BACKEND"], e["CLUSTER_TYPE"] = "vxlan", "k8s"
	if s.CalicoRunsBGP() {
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
	if s.Network.IPv4() {
		e["CALICO_IPV4POOL_IPIP"] = mode(config.EncapsulationIPIP)
	} else {
		e["IP"], e["CALICO_IPV4POOL_CIDR"], e["CALICO_ROUTER_ID"] = "none", "none", "hash"
	}
	for i, pods := range s.Network.PodCIDR {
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
			e[ip], e[ip+"_AUTODETECTION_METHOD"] = "autodetect", s.addressDetection(pods, i == 0)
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
func (s *Set) addressDetection(pods netip.Prefix, primary bool) string {
	method := s.Network.Calico.AddressDetection
	if primary || strings.Contains(method, "interface=") {
		return method
	}
	if nodes, ok := s.Network.NodeCIDR.Family(pods.Addr().Is6()); ok {
		return "cidr=" + nodes.String()
	}
	return "first-found"
}

// calicoUnitEnv is read by systemd and by ctr, which takes no quotes. No value has
// a space, quote or backslash, so both read it alike.
func (s *Set) calicoUnitEnv(m *plan.Machine) (text []byte) {
	e := s.calicoEnv(m)
	e["KUBECONFIG"], e["KUBELET_CERT"] = s.kubeletIdentity()
	e["NODE_IMAGE"], e["CNI_IMAGE"], e["CALICO_MANAGE_CNI"] = string(s.images["calico-node"]), string(s.images["calico-cni"]), "false"
	if !m.Pool {
		e["NODENAME"] = string(m.Name)
	}
	for _, name := range slices.Sorted(maps.Keys(e)) {
		text = fmt.Appendf(text, "%s=%s\n", name, e[name])
	}
	return text
}

func (s *Set) calicoUnitCNI(m *plan.Machine) []byte {
	kubeconfig, _ := s.kubeletIdentity()
	if m.Pool { // The plugin then reads the name that calico-node has recorded.
		return []byte(s.calicoCNI("", kubeconfig))
	}
	return []byte(s.calicoCNI(string(m.Name), kubeconfig))
}

func (s *Set) calicoCNI(nodeName, kubeconfig string) string {
	ipam := object{"type": "calico-ipam"}
	plugin := object{
		"type": "calico", "datastore_type": s.calicoDatastoreEnv()["DATASTORE_TYPE"], "ipam": ipam,
		"policy": object{"type": "k8s"}, "kubernetes": object{"kubeconfig": kubeconfig},
	}
	if nodeName != "" {
		plugin["nodename"] = nodeName
	}
	if mtu := s.Network.Calico.MTU; mtu != 0 {
		plugin["mtu"] = mtu
	} else { // A pod that came before Felix has found the MTU would keep 1500.
		plugin["require_mtu_file"] = true
	}
	if s.Network.Plugin == config.PluginCanal {
		ipam["type"], ipam["subnet"] = "host-local", "usePodCidr"
	} else if s.Network.IPv6() {
		ipam["assign_ipv4"], ipam["assign_ipv6"] = strconv.FormatBool(s.Network.IPv4()), "true"
	}
	for name, value := range s.calicoDatastoreEnv() {
		if strings.HasPrefix(name, "ETCD_") {
			plugin[strings.ToLower(name)] = value
		}
	}
	return encode.JSON(object{"name": "k8s-pod-network", "cniVersion": "0.3.1", "plugins": []object{plugin, portMapping}})
}

func (s *Set) calicoctlConfig(*plan.Machine) []byte {
	e := s.calicoDatastoreEnv()
	return encode.YAML(object{"apiVersion": "projectcalico.org/v3", "kind": "CalicoAPIConfig", "spec": object{
		"datastoreType": e["DATASTORE_TYPE"], "etcdEndpoints": e["ETCD_ENDPOINTS"],
		"etcdCACertFile": e["ETCD_CA_CERT_FILE"], "etcdCertFile": e["ETCD_CERT_FILE"], "etcdKeyFile": e["ETCD_KEY_FILE"],
	}})
}

func (s *Set) calicoRBAC() documents {
	subject := func(account string) object {
		if s.CalicoIsUnit() {
			return object{"apiGroup": "rbac.authorization.k8s.io", "kind": "Group", "name": "system:nodes"}
		}
		return object{"kind": "ServiceAccount", "name": account, "namespace": "kube-system"}
	}
	return fill("calico-rbac", object{"nodeSubject": subject("calico-node"), "pluginSubject": subject("calico-cni-plugin")})
}

func (s *Set) calicoDaemonSet() documents {
	var live, ready []string
	if s.CalicoRunsBGP() {
		bird := "-bird6"
		if s.Network.IPv4() {
			bird = "-bird"
		}
		live, ready = []string{bird + "-live"}, []string{bird + "-ready"}
	}
	return fill("calico-node", object{
		"image": s.images["calico-node"], "cniImage": s.images["calico-cni"], "env": s.calicoEnv(&plan.Machine{}).Container(),
		"cniConfig": s.calicoCNI("__KUBERNETES_NODE_NAME__", "__KUBECONFIG_FILEPATH__"), // Calico's installer fills these in.
		"etcd":      s.CalicoUsesEtcd(), "birdLive": live, "birdReady": ready, "canal": s.Network.Plugin == config.PluginCanal,
	})
}

// calicoControllers keeps the policy migrator from waiting for a calico-node DaemonSet
// where there is none: while it waits, no other controller gets any data.
func (s *Set) calicoControllers() (docs documents) {
	e := s.calicoDatastoreEnv()
	if s.CalicoIsUnit() && s.CalicoUsesEtcd() {
		e["FV_TEST"] = "true" // Its settings are in etcd, beyond a manifest's reach. This skips that wait and nothing else.
	} else if s.CalicoIsUnit() {
		docs = fill("calico-controllers-config", nil)
	}
	e["ENABLED_CONTROLLERS"] = "node,loadbalancer"
	if s.CalicoUsesEtcd() {
		e["ENABLED_CONTROLLERS"] = "policy,namespace,serviceaccount,workloadendpoint,node,loadbalancer"
	}
	return append(docs, fill("calico-kube-controllers", object{"image": s.images["calico-kube-controllers"], "env": e.Container(), "etcd": s.CalicoUsesEtcd()})...)
}

func (s *Set) calicoPeers() (docs documents) {
	for _, peer := range s.Network.Calico.BGPPeers {
		name := "peer-" + strings.NewReplacer(".", "-", ":", "-").Replace(peer.IP.StringExpanded())
		docs = append(docs, fill("calico-bgp-peer", object{"name": name, "ip": peer.IP.String(), "asNumber": peer.ASNumber})...)
	}
	return docs
}
