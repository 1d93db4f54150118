package feature

import (
	"github.com/firelay-project/firelay/config"
	"github.com/firelay-project/firelay/internal/encode"
	"github.com/firelay-project/firelay/internal/plan"
)

// kubeProxy makes Services reachable on every node.
func kubeProxy(p *plan.Plan) Feature {
	return Feature{
		On:        p.Kubernetes.KubeProxy.Enabled,
		Manifests: []Manifest{{Name: "40-kube-proxy", Make: kubeProxyManifest}},
		Images:    []Image{kubernetesImage(p, "kube-proxy")},
		Healthy:   rolledOut(DaemonSet, "kube-proxy"),
	}
}

func kubeProxyManifest(a *Assets) documents {
	p := a.plan
	ours := object{
		"apiVersion": "kubeproxy.config.k8s.io/v1alpha1", "kind": "KubeProxyConfiguration",
		"clientConnection": object{"kubeconfig": "/etc/kube-proxy/kubeconfig"},
		"clusterCIDR":      encode.Join(p.Network.PodCIDR, ","),
		"mode":             "iptables",
	}
	text := string(encode.YAML(encode.Overlay(withGates(p, ours), p.Kubernetes.KubeProxy.Config)))
	return fill("kube-proxy", object{
		"image": kubernetesImage(p, "kube-proxy").Reference, "config": text, "digest": encode.Digest(text + p.ClusterAPI().URL()),
		"flags": encode.Flags(encode.OverlayPodFlags(config.Args{}, p.Kubernetes.KubeProxy.ExtraArgs)),
	})
}
