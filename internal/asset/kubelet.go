package asset

import (
	"maps"
	"slices"
	"strings"

	"github.com/firelay-project/firelay/config"
	"github.com/firelay-project/firelay/internal/encode"
	"github.com/firelay-project/firelay/internal/plan"
)

const (
	controlPlaneRole = "node-role.kubernetes.io/control-plane"
	poolLabel        = "node.kubernetes.io/pool"
)

// kubeletIdentity returns the kubeconfig that the kubelet runs with, and the certificate in it.
func (s *Set) kubeletIdentity() (kubeconfig, certificate string) {
	if s.MastersSign() {
		return "/var/lib/kubelet/kubeconfig", "/var/lib/kubelet/pki/kubelet-client-current.pem"
	}
	return kubeletDir + "kubeconfig", kubeletDir + "client.crt"
}

func (s *Set) kubeletConfig(m *plan.Machine) []byte {
	ours := object{
		"apiVersion": "kubelet.config.k8s.io/v1beta1", "kind": "KubeletConfiguration",
		"authentication": object{
			"anonymous": object{"enabled": false}, "webhook": object{"enabled": true},
			"x509": object{"clientCAFile": pkiDir + "ca.crt"},
		},
		"authorization":      object{"mode": "Webhook"},
		"readOnlyPort":       0,
		"cgroupDriver":       "systemd",
		"clusterDNS":         []string{s.PodDNS().String()},
		"clusterDomain":      string(s.Network.ClusterDomain),
		"rotateCertificates": s.MastersSign(),
		"staticPodPath":      kubeDir + "manifests",
		"volumePluginDir":    "/var/lib/kubelet/volumeplugins", // The default is under read-only /usr.
	}
	if s.RequestsServingCert(m) {
		ours["serverTLSBootstrap"] = true
	} else {
		ours["tlsCertFile"], ours["tlsPrivateKeyFile"] = kubeletDir+"server.crt", kubeletDir+"server.key"
	}
	switch m.OS.Name { // These have a stub resolver, which pods cannot reach.
	case config.FCOS:
		ours["resolvConf"] = "/run/systemd/resolve/resolv.conf"
	case config.CloudInit:
		ours["resolvConf"] = "/run/firelay/resolv.conf"
	}
	return encode.YAML(encode.Overlay(s.withGates(ours), s.Kubernetes.Kubelet.Config))
}

func (s *Set) withGates(settings object) object {
	gates := object{}
	for name, enabled := range s.Kubernetes.FeatureGates {
		gates[name] = enabled
	}
	if len(gates) > 0 {
		settings["featureGates"] = gates
	}
	return settings
}

func (s *Set) kubeletEnv(m *plan.Machine) []byte {
	return encode.Env{"KUBELET_ARGS": encode.UnitWords(s.kubeletFlags(m))}.File()
}

func (s *Set) kubeletFlags(m *plan.Machine) []string {
	flags := config.Args{}
	flags["kubeconfig"], _ = s.kubeletIdentity()
	if s.MastersSign() {
		flags["bootstrap-kubeconfig"] = kubeletDir + "kubeconfig"
	}
	if !m.Pool {
		flags["hostname-override"] = string(m.Name)
	}
	if len(m.IP) > 0 {
		flags["node-ip"] = encode.Join(m.IP, ",")
	} else if s.DNSService().Is6() {
		flags["node-ip"] = "::"
	}
	if s.Kubernetes.CloudProvider == config.CloudExternal {
		flags["cloud-provider"] = "external"
	}
	return encode.Flags(encode.OverlayFlags(flags, s.Kubernetes.Kubelet.ExtraArgs))
}

// registerEnv holds what counts only when a node first joins.
func (s *Set) registerEnv(m *plan.Machine) []byte {
	var labels []string
	for key, value := range m.Labels {
		labels = append(labels, key+"="+value)
	}
	if m.Pool { // The approver relies on this label.
		labels = slices.DeleteFunc(labels, func(label string) bool { return strings.HasPrefix(label, poolLabel+"=") })
		labels = append(labels, poolLabel+"="+string(m.Name))
	}
	taints := m.Taints
	isRoleTaint := func(t config.Taint) bool { return t.Key == controlPlaneRole && t.Effect == config.NoSchedule }
	if m.IsMaster() && !s.ControlPlane.Schedulable && !slices.ContainsFunc(taints, isRoleTaint) {
		taints = append(slices.Clone(taints), config.Taint{Key: controlPlaneRole, Effect: config.NoSchedule})
	}
	slices.Sort(labels)
	flags := config.Args{"node-labels": strings.Join(labels, ","), "register-with-taints": encode.Join(taints, ",")}
	maps.DeleteFunc(flags, func(_, value string) bool { return value == "" })
	return encode.Env{"REGISTER_ARGS": encode.UnitWords(encode.Flags(flags))}.File()
}
