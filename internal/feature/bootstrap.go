package feature

import (
	"strings"

	"github.com/firelay-project/firelay/internal/encode"
	"github.com/firelay-project/firelay/internal/plan"
)

// BootstrapUnit applies the manifests.
const BootstrapUnit = "bootstrap.service"

// bootstrap has every master apply the other features' manifests, and the user's.
func bootstrap(*plan.Plan) Feature {
	applier := unit(BootstrapUnit, append(kubectlFiles(), kubeDir+"addons", nodeFile, "/etc/firelay/bootstrap.env", "/opt/bin/firelay-bootstrap")...)
	applier.Turn = Last // It needs the API back.
	return Feature{
		On:        true,
		Fragments: []Fragment{{File: "master/bootstrap", When: "masters", For: masters}},
		Shared:    Files{"master/bootstrap.env": bootstrapEnv, "master/bootstrap.kubeconfig": masterKubeconfig("bootstrap")},
		Trees:     []Folder{{Name: "manifests", Make: func(a *Assets, _ *plan.Machine) Tree { return a.Manifests() }}},
		Manifests: []Manifest{{Name: "20-kubeconfig-in-cluster", Make: inClusterKubeconfig}},
		Units:     []string{BootstrapUnit},
		Readers:   []Reader{applier},
	}
}

// kubectlFiles lists what a master's scripts read when they call the API.
func kubectlFiles() []string {
	return append(masterKubeconfigFiles("bootstrap"), "/opt/bin/firelay-kubectl")
}

// bootstrapEnv names the kinds that are deleted when firelay stops shipping them.
// Definitions are not among them, since their objects would go too.
func bootstrapEnv(a *Assets, _ *plan.Machine) []byte {
	const rbac, admission = "rbac.authorization.k8s.io/v1/", "admissionregistration.k8s.io/v1/"
	kinds := append([]string{
		"core/v1/ConfigMap", "core/v1/Secret", "core/v1/Service", "core/v1/ServiceAccount",
		"apps/v1/DaemonSet", "apps/v1/Deployment", "policy/v1/PodDisruptionBudget", "apiregistration.k8s.io/v1/APIService",
		rbac + "ClusterRole", rbac + "ClusterRoleBinding", rbac + "Role", rbac + "RoleBinding",
		admission + "ValidatingAdmissionPolicy", admission + "ValidatingAdmissionPolicyBinding",
	}, gather(a.features.on, func(f Feature) []string { return f.Prunes })...)
	return encode.Env{"PRUNE_ARGS": "--prune-allowlist=" + strings.Join(kinds, " --prune-allowlist=")}.File()
}

// inClusterKubeconfig is for pods that need the API before Services work.
func inClusterKubeconfig(a *Assets) documents {
	const account = "/var/run/secrets/kubernetes.io/serviceaccount/"
	text := encode.Kubeconfig("local", "service-account",
		object{"server": a.plan.ClusterAPI().URL(), "certificate-authority": account + "ca.crt"}, object{"tokenFile": account + "token"})
	return fill("kubeconfig-in-cluster", object{"kubeconfig": string(text)})
}
