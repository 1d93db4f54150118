package config

import (
	"maps"
	"regexp"
	"slices"
	"strings"
)

var (
	flagName = regexp.MustCompile(`^[a-z0-9][a-z0-9_-]*$`)
	gateName = regexp.MustCompile(`^[A-Z][A-Za-z0-9]*$`)
)

// removedFlags gives, for each component, the first minor release that lacks a
// flag. Such a flag stops the component from starting.
var removedFlags = map[string]map[string]int{
	"apiServer":         {"insecure-port": 34, "cloud-provider": 34, "cloud-config": 34},
	"controllerManager": {"concurrent-service-syncs": 37},
	"kubelet": {
		"container-runtime": 34, "network-plugin": 34, "cni-conf-dir": 34, "cni-bin-dir": 34,
		"allow-privileged": 34, "require-kubeconfig": 34, "api-servers": 34, "cloud-config": 34,
		"register-schedulable": 34, "pod-infra-container-image": 35, "containerd": 37, "boot-id-file": 37,
	},
}

// ownedFlags have a typed key, which other parts of the cluster depend on.
var ownedFlags = map[string]string{
	"service-cluster-ip-range": "network.serviceCIDR",
	"cluster-cidr":             "network.podCIDR",
	"service-node-port-range":  "network.nodePortRange",
	"cluster-domain":           "network.clusterDomain",
	"node-labels":              "a node's labels",
	"register-with-taints":     "a node's taints",
	"hostname-override":        "a node's name",
}

func (r *report) validateKubernetes() {
	k := r.Kubernetes
	if k.Version.Minor < OldestMinor || k.Version.Minor > NewestMinor {
		r.errorf("kubernetes.version", "%s is not supported; choose a release from 1.%d to 1.%d", k.Version, OldestMinor, NewestMinor)
	}
	for gate := range k.FeatureGates {
		if !gateName.MatchString(gate) {
			r.errorf("kubernetes.featureGates."+gate, "not the name of a feature gate; write one such as UserNamespacesSupport")
		}
	}
	for component, args := range map[string]Args{
		"apiServer": k.APIServer.ExtraArgs, "controllerManager": k.ControllerManager.ExtraArgs,
		"scheduler": k.Scheduler.ExtraArgs, "kubelet": k.Kubelet.ExtraArgs, "kubeProxy": k.KubeProxy.ExtraArgs,
	} {
		r.validateArgs(component, args)
	}
	for _, component := range []string{"scheduler", "kubelet", "kubeProxy"} {
		field := "kubernetes." + component + ".config"
		r.refuse("because firelay sets it", field+".apiVersion", field+".kind")
	}
	if !k.KubeProxy.Enabled {
		r.refuse("without kube-proxy", "kubernetes.kubeProxy.extraArgs", "kubernetes.kubeProxy.config")
		if r.Network.Plugin != PluginNone {
			r.errorf("kubernetes.kubeProxy.enabled", "%s needs kube-proxy for services; keep it, or set network.plugin: none and bring a plugin that replaces it", r.Network.Plugin)
		}
	}
}

func (r *report) validateArgs(component string, args Args) {
	for _, key := range slices.Sorted(maps.Keys(args)) {
		field, name := "kubernetes."+component+".extraArgs."+key, strings.TrimLeft(key, "-")
		_, twice := args[name]
		removed := removedFlags[component][name]
		switch {
		case !flagName.MatchString(name):
			r.errorf(field, "not the name of a flag; write \"name: value\", such as \"v: 2\"")
		case twice && name != key:
			r.errorf(field, "is also given as %q; keep one", name)
		case removed != 0 && r.Kubernetes.Version.Minor >= removed:
			r.errorf(field, "Kubernetes 1.%d has no --%s, and the component would not start; remove it", r.Kubernetes.Version.Minor, name)
		case ownedFlags[name] != "":
			r.errorf(field, "other parts of the cluster depend on this; use %s instead", ownedFlags[name])
		default:
			value := args[key]
			delete(args, key)
			args[name] = value
			r.validateFlag(field, component, name, value)
		}
	}
}

// validateFlag knows what the control plane's pods take for granted.
func (r *report) validateFlag(field, component, name, value string) {
	switch isAPI := component == "apiServer"; {
	case component == "kubelet" || component == "kubeProxy":
	case name == "secure-port":
		r.errorf(field, "probes and clients use the usual port; remove it, and to offer the API on another, use a load balancer and controlPlane.endpoint")
	case name == "bind-address" && !slices.Contains([]string{"", "0.0.0.0", "::"}, value) && (isAPI || value != "127.0.0.1"):
		r.errorf(field, "each master would listen where its probes or clients do not look; use 0.0.0.0, and limit access with network.firewall")
	case name == "audit-log-path" && strings.HasPrefix(value, "/") && !strings.HasPrefix(value, "/var/log/kubernetes/") && !strings.HasPrefix(value, "/dev/"):
		r.warnf(field, "the log would be lost with the container; use a path under /var/log/kubernetes")
	}
}
