package asset

import (
	"encoding/base64"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/firelay-project/firelay/config"
	"github.com/firelay-project/firelay/internal/encode"
	"github.com/firelay-project/firelay/internal/plan"
)

// apiServerFlags returns the flags for one master, or with nil for any master.
func (s *Set) apiServerFlags(m *plan.Machine) []string {
	flags := s.commonFlags(config.Args{
		"advertise-address":          "$(HOST_IP)",
		"allow-privileged":           "true",
		"authorization-mode":         "Node,RBAC",
		"enable-admission-plugins":   "NodeRestriction",
		"client-ca-file":             pkiDir + "ca.crt",
		"tls-cert-file":              pkiDir + "apiserver.crt",
		"tls-private-key-file":       pkiDir + "apiserver.key",
		"encryption-provider-config": kubeDir + "encryption.yaml",
		"service-cluster-ip-range":   encode.Join(s.Network.ServiceCIDR, ","),
		"service-node-port-range":    s.Network.NodePortRange.String(),

		"etcd-servers":  encode.Join(s.KubernetesEtcd.URLs, ","),
		"etcd-cafile":   pkiDir + "etcd-ca.crt",
		"etcd-certfile": pkiDir + "etcd-client.crt",
		"etcd-keyfile":  pkiDir + "etcd-client.key",

		"kubelet-certificate-authority":   pkiDir + "ca.crt",
		"kubelet-client-certificate":      pkiDir + "apiserver-kubelet-client.crt",
		"kubelet-client-key":              pkiDir + "apiserver-kubelet-client.key",
		"kubelet-preferred-address-types": s.kubeletAddressTypes(),

		"service-account-issuer":           "https://kubernetes.default.svc." + string(s.Network.ClusterDomain),
		"service-account-key-file":         pkiDir + "service-account.pub",
		"service-account-signing-key-file": pkiDir + "service-account.key",
		"enable-bootstrap-token-auth":      strconv.FormatBool(s.MastersSign()),

		"proxy-client-cert-file":             pkiDir + "front-proxy-client.crt",
		"proxy-client-key-file":              pkiDir + "front-proxy-client.key",
		"requestheader-client-ca-file":       pkiDir + "front-proxy-ca.crt",
		"requestheader-allowed-names":        "front-proxy-client",
		"requestheader-extra-headers-prefix": "X-Remote-Extra-",
		"requestheader-group-headers":        "X-Remote-Group",
		"requestheader-username-headers":     "X-Remote-User",

		"audit-policy-file":   kubeDir + "audit-policy.yaml",
		"audit-log-path":      "/var/log/kubernetes/audit.log",
		"audit-log-maxsize":   "100",
		"audit-log-maxbackup": "5",

		// Without these, open watches hold a stopping server up for a minute.
		"shutdown-send-retry-after":               "true",
		"shutdown-watch-termination-grace-period": "5s",
	})
	if m != nil && len(m.IP) > 0 {
		flags["advertise-address"] = m.IP[0].String()
	}
	return encode.Flags(encode.OverlayPodFlags(flags, s.Kubernetes.APIServer.ExtraArgs))
}

// Flags returns a component's flags as they end up on a master, by its key in the cluster file.
func (s *Set) Flags(component string) config.Args {
	flags := config.Args{}
	for _, flag := range map[string]func() []string{
		"apiServer":         func() []string { return s.apiServerFlags(nil) },
		"controllerManager": s.controllerManagerFlags,
		"scheduler":         s.schedulerFlags,
		"kubelet":           func() []string { return s.kubeletFlags(s.Masters[0]) },
		"kubeProxy":         func() []string { return encode.Flags(s.Kubernetes.KubeProxy.ExtraArgs) },
	}[component]() {
		name, value, _ := strings.Cut(strings.TrimPrefix(flag, "--"), "=")
		flags[name] = value
	}
	return flags
}

// allowsAnonymous reports whether probes, which carry no credentials, may ask the API for its health.
func (s *Set) allowsAnonymous() bool {
	allowed, err := strconv.ParseBool(s.Kubernetes.APIServer.ExtraArgs["anonymous-auth"])
	return allowed || err != nil
}

// kubeletAddressTypes picks what the kubelets' serving certificates are sure to cover.
func (s *Set) kubeletAddressTypes() string {
	if !s.MastersSign() && len(s.Masters[0].IP) == 0 {
		return "Hostname"
	}
	return "InternalIP,Hostname,ExternalIP"
}

func (s *Set) commonFlags(flags config.Args) config.Args {
	flags["profiling"] = "false"
	if s.SelfHosted() { // A replacement starts, and proves itself, beside the pod that it replaces.
		flags["permit-port-sharing"] = "true"
	}
	var gates []string
	for _, name := range slices.Sorted(maps.Keys(s.Kubernetes.FeatureGates)) {
		gates = append(gates, fmt.Sprintf("%s=%t", name, s.Kubernetes.FeatureGates[name]))
	}
	if len(gates) > 0 {
		flags["feature-gates"] = strings.Join(gates, ",")
	}
	return flags
}

func (s *Set) electedFlags(leaf string, flags config.Args) config.Args {
	flags["bind-address"] = string(plan.Loopback)
	flags["authentication-kubeconfig"] = kubeDir + leaf + ".kubeconfig"
	flags["authorization-kubeconfig"] = kubeDir + leaf + ".kubeconfig"
	// With the CAs at hand, it starts without waiting for the API to publish them.
	flags["authentication-skip-lookup"] = "true"
	flags["client-ca-file"] = pkiDir + "ca.crt"
	return s.commonFlags(flags)
}

func (s *Set) controllerManagerFlags() []string {
	flags := s.electedFlags("controller-manager", config.Args{
		"kubeconfig":                       kubeDir + "controller-manager.kubeconfig",
		"cluster-name":                     string(s.Name),
		"controllers":                      "*,tokencleaner",
		"root-ca-file":                     pkiDir + "ca-chain.crt",
		"service-account-private-key-file": pkiDir + "service-account.key",
		"use-service-account-credentials":  "true",
		"service-cluster-ip-range":         encode.Join(s.Network.ServiceCIDR, ","),
		"flex-volume-plugin-dir":           "/var/lib/kubelet/volumeplugins",
	})
	if s.Network.Plugin != config.PluginCalico { // Calico hands out addresses itself.
		flags["allocate-node-cidrs"], flags["cluster-cidr"] = "true", encode.Join(s.Network.PodCIDR, ",")
		for _, pods := range s.Network.PodCIDR {
			flags[fmt.Sprintf("node-cidr-mask-size-ipv%d", ipVersion(pods.Addr()))] = strconv.Itoa(config.NodeBlockBits(pods))
		}
	}
	if s.MastersSign() {
		flags["cluster-signing-cert-file"], flags["cluster-signing-key-file"] = pkiDir+"ca.crt", pkiDir+"ca.key"
	}
	if s.Kubernetes.CloudProvider == config.CloudExternal {
		flags["cloud-provider"] = "external"
	}
	return encode.Flags(encode.OverlayPodFlags(flags, s.Kubernetes.ControllerManager.ExtraArgs))
}

func (s *Set) schedulerFlags() []string {
	return encode.Flags(encode.OverlayPodFlags(s.electedFlags("scheduler", config.Args{"config": kubeDir + "scheduler.yaml"}), s.Kubernetes.Scheduler.ExtraArgs))
}

func (s *Set) schedulerConfig(*plan.Machine) []byte {
	return encode.YAML(encode.Overlay(object{
		"apiVersion": "kubescheduler.config.k8s.io/v1", "kind": "KubeSchedulerConfiguration",
		"clientConnection": object{"kubeconfig": kubeDir + "scheduler.kubeconfig"},
		"enableProfiling":  false,
	}, s.Kubernetes.Scheduler.Config))
}

func (s *Set) encryptionConfig(*plan.Machine) []byte {
	key := object{"name": "key1", "secret": base64.StdEncoding.EncodeToString(s.keys.Bundle.EncryptionKey)}
	return encode.YAML(object{
		"apiVersion": "apiserver.config.k8s.io/v1", "kind": "EncryptionConfiguration",
		"resources": []object{{
			"resources": []string{"secrets"},
			"providers": []object{{"secretbox": object{"keys": []object{key}}}, {"identity": object{}}},
		}},
	})
}

// bootstrapEnv names the kinds that are deleted when firelay stops shipping them.
// Definitions are not among them, since their objects would go too, nor is
// Calico's KubeControllersConfiguration, which holds the operator's settings as well.
func (s *Set) bootstrapEnv(*plan.Machine) []byte {
	const rbac, admission = "rbac.authorization.k8s.io/v1/", "admissionregistration.k8s.io/v1/"
	kinds := []string{
		"core/v1/ConfigMap", "core/v1/Secret", "core/v1/Service", "core/v1/ServiceAccount",
		"apps/v1/DaemonSet", "apps/v1/Deployment", "policy/v1/PodDisruptionBudget", "apiregistration.k8s.io/v1/APIService",
		rbac + "ClusterRole", rbac + "ClusterRoleBinding", rbac + "Role", rbac + "RoleBinding",
		admission + "ValidatingAdmissionPolicy", admission + "ValidatingAdmissionPolicyBinding",
	}
	if s.UsesCalico() && !s.CalicoUsesEtcd() {
		kinds = append(kinds, calicoGroup+"/v1/BGPPeer")
	}
	return encode.Env{"PRUNE_ARGS": "--prune-allowlist=" + strings.Join(kinds, " --prune-allowlist=")}.File()
}

func (s *Set) approverEnv(*plan.Machine) []byte {
	var names []config.Name
	hosts := s.SharedAPIHosts()
	for _, m := range s.Masters {
		names, hosts = append(names, m.Name), append(hosts, m.Hosts()...)
	}
	return encode.Env{"MASTERS": encode.Join(names, " "), "API_HOSTS": encode.Join(hosts, " ")}.File()
}
