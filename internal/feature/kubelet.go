package feature

import (
	"slices"

	"github.com/firelay-project/firelay/config"
	"github.com/firelay-project/firelay/internal/plan"
)

const kubeletPort = 10250

// ControlPlaneRole is the label and the taint of masters.
const ControlPlaneRole = "node-role.kubernetes.io/control-plane"

// kubelet makes a machine a Kubernetes node.
func kubelet(p *plan.Plan) Feature {
	const plugins = "https://github.com/containernetworking/plugins/releases/download/v1.9.1/cni-plugins-linux-{arch}-v1.9.1.tgz"
	const proxyHealthPort = 10256 // kube-proxy's, or that of what takes its place.
	reads := slices.Concat(kubeletKubeconfigFiles(), pairs(kubeletDir+"server"),
		[]string{kubeletDir + "config.yaml", "/etc/firelay/kubelet.env", RegistrationFile})
	return Feature{
		On: true,
		Fragments: []Fragment{
			{File: "base/kubelet", When: "masters and workers", For: kubelets},
			{File: "base/kubelet-identity", When: "named masters and workers", For: kubelets.and(named)},
			{File: "base/kubelet-first-cert", When: "named masters and workers with no ip", For: kubelets.and(named).and(p.RequestsServingCert)},
		},
		Shared: Files{"kubelet/kubeconfig": kubeletKubeconfig, "kubelet/config.yaml": kubeletConfig},
		Own:    Files{"kubelet/kubelet.env": kubeletEnv, "kubelet/register.env": registerEnv},
		Downloads: []Download{
			kubernetesProgram(p, "kubelet", kubelets),
			kubernetesProgram(p, "kubectl", masters),
			{Name: "cni-plugins", URL: plugins, ChecksumURL: plugins + ".sha256", Folder: "/opt/cni/bin", For: kubelets},
		},
		Manifests: []Manifest{{Name: "20-kubelet-access", Make: filled("kubelet-access", nil)}},
		Ports:     []Port{tcp(kubelets, kubeletPort, proxyHealthPort)},
		APIFlags: func() config.Args {
			return config.Args{
				"kubelet-certificate-authority":   pkiDir + "ca.crt",
				"kubelet-client-certificate":      pkiDir + "apiserver-kubelet-client.crt",
				"kubelet-client-key":              pkiDir + "apiserver-kubelet-client.key",
				"kubelet-preferred-address-types": kubeletAddressTypes(p),
			}
		},
		Units:   []string{"kubelet.service"},
		Readers: []Reader{unit("kubelet.service", reads...).runs("kubelet").early()},
	}
}

// kubeletAddressTypes picks what the kubelets' serving certificates are sure to cover.
func kubeletAddressTypes(p *plan.Plan) string {
	if !p.MastersSign() && len(p.Masters[0].IP) == 0 {
		return "Hostname"
	}
	return "InternalIP,Hostname,ExternalIP"
}

// kubeletIdentity returns the kubeconfig that the kubelet runs with, and the certificate in it.
func kubeletIdentity(p *plan.Plan) (kubeconfig, certificate string) {
	if p.MastersSign() {
		return "/var/lib/kubelet/kubeconfig", "/var/lib/kubelet/pki/kubelet-client-current.pem"
	}
	return kubeletDir + "kubeconfig", kubeletDir + "client.crt"
}

func kubeletKubeconfig(a *Assets, m *plan.Machine) []byte {
	if m.Pool {
		token := a.keys.Bundle.Tokens[m.Name]
		return nodeKubeconfig(a.plan.API(m), object{"token": token.ID + "." + token.Secret})
	}
	return nodeKubeconfig(a.plan.API(m), certificateUser(kubeletDir+"client"))
}

func kubeletKubeconfigFiles() []string {
	return append(pairs(kubeletDir+"client"), kubeletDir+"kubeconfig", pkiDir+"ca.crt")
}
