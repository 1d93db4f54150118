package config

import (
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/firelay-project/firelay/internal/yamltext"
)

var flagName = regexp.MustCompile(`^[a-z0-9][a-z0-9-]*$`)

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

func (k Kubernetes) args() map[string]Args {
	return map[string]Args{
		"apiServer": k.APIServer.ExtraArgs, "controllerManager": k.ControllerManager.ExtraArgs,
		"scheduler": k.Scheduler.ExtraArgs, "kubelet": k.Kubelet.ExtraArgs, "kubeProxy": k.KubeProxy.ExtraArgs,
	}
}

func (r *report) flagField(component, name string) string {
	return "kubernetes." + component + ".extraArgs." + name
}

// validateArgs also files each flag under the name that its component knows it by.
func (r *report) validateArgs(component string, args Args) {
	for _, key := range slices.Sorted(maps.Keys(args)) {
		field, name := r.flagField(component, key), strings.ReplaceAll(strings.TrimLeft(key, "-"), "_", "-")
		_, twice := args[name]
		switch {
		case !flagName.MatchString(name):
			r.errorf(field, "not the name of a flag; write \"name: value\", such as \"v: 2\"")
		case twice && name != key:
			r.errorf(field, "is also given as %q; keep one", name)
		case ownedFlags[name] != "":
			r.errorf(field, "other parts of the cluster depend on this; use %s instead", ownedFlags[name])
		default:
			value := args[key]
			delete(args, key)
			r.positions[r.flagField(component, name)] = r.positions[field]
			args[name] = r.flagValue(field, component, name, value)
			r.validateFlag(field, component, name, args[name])
			r.validateFlagIsRead(field, component, name, value)
		}
	}
}

// flagValue returns a value as its flag takes it.
func (r *report) flagValue(field, component, name, value string) string {
	path := "flag/" + component + "/" + name
	kind, known := r.release()[path]
	var err error
	var want string
	switch {
	case !known:
		r.refusedBy(component, field, "Kubernetes 1.%d has no --%s, and the component would not start; %s", r.minor(), name, r.lacks(path))
	case value == "":
	case namedLists[name] != "" || name == "authorization-mode" || name == "tls-cipher-suites": // The component would keep a space.
		return strings.Join(commaList(value), ",")
	case name == "tls-min-version" && !tlsVersion.MatchString(value):
		r.refusedBy(component, field, "the component would not start; write VersionTLS12 or VersionTLS13")
	case kind == "bool":
		if on, wordErr := parseBool(value); wordErr == nil {
			return strconv.FormatBool(on)
		}
		want = "true or false"
		_, err = strconv.ParseBool(value)
	case kind == "duration":
		want = "a length of time with its unit, such as 30s, 5m or 24h"
		_, err = time.ParseDuration(value)
	case strings.HasPrefix(kind, "float"):
		want = "a number"
		_, err = strconv.ParseFloat(value, 64)
	case wholeNumber.MatchString(kind) && yamltext.HasLeadingZero(value):
		r.warnf(field, "the component would read a leading zero as octal, so it is dropped; write %s", withoutLeadingZeros(value))
		return withoutLeadingZeros(value)
	case wholeNumber.MatchString(kind):
		want = "a whole number"
		_, err = strconv.ParseInt(value, 0, 64)
	}
	if err != nil {
		r.refusedBy(component, field, "the component would not start; write %s", want)
	}
	return value
}

var (
	wholeNumber  = regexp.MustCompile(`^u?int\d*$`)
	tlsVersion   = regexp.MustCompile(`^VersionTLS1[0-3]$`)
	leadingZeros = regexp.MustCompile(`^([-+]?)0+`)
)

func withoutLeadingZeros(number string) string { return leadingZeros.ReplaceAllString(number, "$1") }

// namedLists are the flags that list what the table has, by the path of that.
var namedLists = map[string]string{
	"enable-admission-plugins": "plugin", "disable-admission-plugins": "plugin", "controllers": "controller",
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
	case name == "node-cidr-mask-size" && value != "" && len(r.Network.PodCIDR) > 1 && r.Network.Plugin != PluginCalico:
		r.errorf(field, "the controller manager does not start with this and two IP families; use node-cidr-mask-size-ipv4 and node-cidr-mask-size-ipv6")
	case namedLists[name] != "":
		for _, item := range commaList(value) {
			if path := namedLists[name] + "/" + strings.TrimPrefix(item, "-"); item != "*" && !r.release().Has(path) {
				r.refusedBy(component, field, "Kubernetes 1.%d has no %s %s, and the component would not start; %s", r.minor(), namedLists[name], item, r.lacks(path))
			}
		}
	}
}

var (
	// kube-proxy reads only these beside its config file.
	proxyReads = regexp.MustCompile(`^(config|master|v|vmodule|log.*|.*-id-file)$`)
	proxyExits = []string{"cleanup", "init-only", "write-config-to", "version"}

	schedulerIgnores = []string{"profiling", "contention-profiling", "kubeconfig", "kube-api-content-type", "kube-api-qps", "kube-api-burst"}

	// keyOfFlag has the keys that are not called as their flags are.
	keyOfFlag = strings.NewReplacer(
		"proxy-mode", "mode", "kube-api-", "client-connection-", "kubeconfig", "client-connection-kubeconfig", "masquerade-all", "iptables-masquerade-all",
		"contention-profiling", "enable-contention-profiling", "profiling", "enable-profiling", "-port", "-bind-address",
		"pod-", "detect-local-", "timeout-established", "established-timeout", "timeout-close-wait", "close-wait-timeout", "timeout-stream", "stream-timeout",
	)
)

// validateFlagIsRead finds the flags that lose to the config file.
func (r *report) validateFlagIsRead(field, component, name, value string) {
	switch {
	case value == "" || !r.release().Has("flag/"+component+"/"+name):
	case component == "kubeProxy" && slices.Contains(proxyExits, name):
		r.warnf(field, "kube-proxy exits at once with this; remove it")
	case component == "kubeProxy" && !proxyReads.MatchString(name), component == "scheduler" && slices.Contains(schedulerIgnores, name):
		advice, letters := "set it under kubernetes."+component+".config", strings.NewReplacer("-", "", "/", "")
		for path := range r.release() {
			if key, ok := strings.CutPrefix(path, "setting/"+component+"/"); ok && strings.EqualFold(letters.Replace(key), letters.Replace(keyOfFlag.Replace(name))) {
				advice = "set kubernetes." + component + ".config." + strings.ReplaceAll(key, "/", ".")
			}
		}
		r.warnf(field, "the component ignores this flag, since it has a config file; %s", advice)
	}
}
