package vet

import (
	"maps"
	"net/netip"
	"path"
	"slices"
	"strings"

	"github.com/firelay-project/firelay/config"
	"github.com/firelay-project/firelay/internal/feature"
	"github.com/firelay-project/firelay/internal/plan"
	"github.com/firelay-project/firelay/internal/upstream"
)

// exclusions lists the flags with which a component does not start beside another. A * stands for any text.
var exclusions = map[string][]string{
	"authorization-config":             {"authorization-mode", "authorization-webhook-*"},
	"authentication-config":            {"oidc-*"},
	"admission-control":                {"enable-admission-plugins", "disable-admission-plugins"},
	"service-account-signing-endpoint": {"service-account-signing-key-file", "service-account-key-file"},
	"node-cidr-mask-size":              {"node-cidr-mask-size-ipv?"},
	"cluster-signing-*-cert-file":      {"cluster-signing-cert-file"},
	"cluster-signing-*-key-file":       {"cluster-signing-key-file"},
}

// companions lists the flags with which a component does not start without others.
var companions = map[string][]string{
	"oidc-*": {"oidc-issuer-url", "oidc-client-id"},
	"encryption-provider-config-automatic-reload": {"encryption-provider-config"},
}

// essentials lists our flags that cannot go, each with those that may take its place.
var essentials = map[string][]string{
	"etcd-servers": nil, "etcd-cafile": nil, "etcd-certfile": nil, "etcd-keyfile": nil, "client-ca-file": {"authentication-kubeconfig"},
	"tls-cert-file": nil, "tls-private-key-file": nil, "kubeconfig": nil, "config": {"kubeconfig"}, "service-account-issuer": nil,
	"service-account-key-file": {"service-account-signing-endpoint"}, "service-account-signing-key-file": {"service-account-signing-endpoint"},
}

// losses says what goes with one of our flags, when it is removed or false.
var losses = map[string]string{
	"allow-privileged":                "kube-proxy and the network's pods are refused",
	"encryption-provider-config":      "Secrets are stored in the clear, and those stored before cannot be read",
	"kubelet-client-certificate":      "logs and exec do not work",
	"kubelet-client-key":              "logs and exec do not work",
	"use-service-account-credentials": "the controllers have no rights",
	"cluster-signing-cert-file":       "no kubelet gets a certificate",
	"cluster-signing-key-file":        "no kubelet gets a certificate",
	"proxy-client-cert-file":          "extension APIs such as metrics-server do not work",
	"requestheader-client-ca-file":    "extension APIs such as metrics-server do not work",
	"permit-port-sharing":             "a self-hosted pod cannot take over from the one before it",
}

// command is one component's flags.
type command struct {
	plan         *plan.Plan
	podDNS       netip.Addr
	component    string
	users, final config.Args
	problems     config.Problems
}

func checkFlags(p *plan.Plan, features *feature.List) (problems config.Problems) {
	k := p.Kubernetes
	for component, users := range map[string]config.Args{
		"apiServer": k.APIServer.ExtraArgs, "controllerManager": k.ControllerManager.ExtraArgs,
		"scheduler": k.Scheduler.ExtraArgs, "kubelet": k.Kubelet.ExtraArgs, "kubeProxy": k.KubeProxy.ExtraArgs,
	} {
		c := &command{plan: p, podDNS: features.PodDNS(), component: component, users: users, final: features.Flags(component)}
		for name, value := range users {
			c.checkPairs(name)
			c.checkLoss(name, value)
			if value != "" {
				c.checkValue(name, value)
			}
		}
		problems = append(problems, c.problems...)
	}
	if servers := p.Kubernetes.Kubelet.Config["clusterDNS"]; p.DNS.CoreDNS && p.IsSet("kubernetes.kubelet.config.clusterDNS") {
		if list, _ := servers.([]any); !slices.Contains(list, any(features.PodDNS().String())) && !slices.Contains(list, any(p.DNSService().String())) {
			problems = append(problems, p.Warnf("kubernetes.kubelet.config.clusterDNS", otherDNS, features.PodDNS()))
		}
	}
	return problems
}

const otherDNS = "cluster DNS is at %s, so pods would find no service unless you run one there; remove it"

func (c *command) errorf(flag, format string, args ...any) {
	c.problems = append(c.problems, c.plan.Errorf("kubernetes."+c.component+".extraArgs."+flag, format, args...))
}

func (c *command) warnf(flag, format string, args ...any) {
	c.errorf(flag, format, args...)
	c.problems[len(c.problems)-1].Warning = true
}

func (c *command) has(flag string) bool {
	_, has := c.final[flag]
	return has
}

func matches(pattern, name string) bool {
	matched, _ := path.Match(pattern, name) // The patterns are ours.
	return matched
}

func (c *command) checkPairs(name string) {
	if !c.has(name) {
		return
	}
	for pattern, others := range exclusions {
		for _, other := range slices.Sorted(maps.Keys(c.final)) {
			if !matches(pattern, name) || !slices.ContainsFunc(others, func(pattern string) bool { return matches(pattern, other) }) {
				continue
			}
			if _, isUsers := c.users[other]; isUsers {
				c.errorf(name, "the component does not start with both this and --%s; keep one", other)
			} else {
				c.errorf(name, `the component does not start with both this and firelay's --%s; remove that with %[1]s: ""`, other)
			}
		}
	}
	for pattern, others := range companions {
		for _, other := range others {
			if matches(pattern, name) && !c.has(other) && c.users[name] != "false" {
				c.errorf(name, "the component does not start with this and no --%s; add that", other)
			}
		}
	}
}

func (c *command) checkLoss(name, value string) {
	stands, isEssential := essentials[name]
	kind := upstream.Of(c.plan.Kubernetes.Version.Minor)["flag/"+c.component+"/"+name]
	switch {
	case value != "" && value != "false":
	case value == "" && c.has(name): // It was none of ours, so it is passed on.
		if slices.ContainsFunc([]string{"bool", "duration", "*int", "*int??", "float??"}, func(pattern string) bool { return matches(pattern, kind) }) {
			c.errorf(name, "an empty value removes only one of firelay's flags, and the component does not start with it; give it a value, or remove it")
		}
	case value == "" && isEssential && !slices.ContainsFunc(stands, c.has):
		c.errorf(name, "the cluster does not come up without this flag; leave it to firelay")
	case name == "authorization-mode" && c.component == "apiServer" && !c.has("authorization-config"):
		c.errorf(name, "with no authorization-config, every request would be allowed and the probes would fail; leave it to firelay")
	case name == "enable-bootstrap-token-auth" && len(c.plan.Pools) > 0:
		c.errorf(name, "a pool's nodes join with a token; leave it to firelay")
	case name == "allocate-node-cidrs" && c.plan.UsesFlannel() && c.plan.Kubernetes.CloudProvider != config.CloudExternal: // A cloud controller may do it.
		c.errorf(name, "flannel needs each node to be given a range; leave it to firelay")
	case losses[name] != "" && (name != "permit-port-sharing" || c.plan.SelfHosted()) && !c.has("cluster-signing-kubelet-client-cert-file"):
		c.warnf(name, "without this, %s; leave it to firelay", losses[name])
	}
}

func (c *command) checkValue(name, value string) {
	items := strings.Split(strings.ReplaceAll(value, " ", ""), ",")
	lists := func(item string) bool { return slices.Contains(items, item) }
	switch isAPI := c.component == "apiServer"; {
	case name == "authorization-mode" && isAPI:
		c.checkAuthorizers(items)
	case name == "disable-admission-plugins":
		for _, plugin := range strings.Split(c.final["enable-admission-plugins"], ",") {
			if lists(plugin) && c.users["enable-admission-plugins"] == "" {
				c.errorf(name, `firelay enables %s, and the API server does not start with both; add enable-admission-plugins: ""`, plugin)
			} else if lists(plugin) {
				c.errorf(name, "%s is enabled too, and the API server does not start with both; keep one", plugin)
			}
		}
	case name == "controllers" && !lists("*"):
		c.warnf(name, `turns off every controller that it does not name; start it with "*"`)
	case name == "api-audiences" && !lists(c.final["service-account-issuer"]):
		c.warnf(name, "replaces the default, so the tokens that running pods have stop working; add %s", c.final["service-account-issuer"])
	case name == "tls-cipher-suites" && c.component != "kubelet" && c.final["tls-min-version"] != "VersionTLS13" && c.final["disable-http2-serving"] != "true":
		if suite := "TLS_ECDHE_" + strings.ToUpper(string(c.plan.PKI.KeyType)) + "_WITH_AES_128_GCM_SHA256"; !strings.Contains(value, "SA_WITH_AES_128_GCM_SHA256") {
			c.errorf(name, "the component does not start without a suite that HTTP/2 demands; add %s", suite)
		} else if isAPI && !lists(suite) {
			c.warnf(name, "HTTP/2 over TLS 1.2 has no suite for the certificate's %s key; add %s", c.plan.PKI.KeyType, suite)
		}
	case name == "advertise-address" && len(c.plan.Masters) > 1:
		c.warnf(name, "every master would announce this address; remove it, and give each its ip")
	case name == "allocate-node-cidrs" && value == "true" && !c.has("cluster-cidr"):
		c.errorf(name, "Calico hands out addresses itself, so the controller manager has no range and would not start; remove it")
	case name == "cloud-provider" && c.component == "controllerManager" && value != "external":
		c.errorf(name, "Kubernetes has no built-in providers; use kubernetes.cloudProvider: external")
	case name == "cloud-provider" && c.component == "kubelet" && c.plan.Kubernetes.CloudProvider != config.CloudExternal:
		c.warnf(name, "nodes stay tainted until a cloud controller runs; say so with kubernetes.cloudProvider: external")
	case name == "cluster-dns" && c.plan.DNS.CoreDNS && !lists(c.podDNS.String()) && !lists(c.plan.DNSService().String()):
		c.warnf(name, otherDNS, c.podDNS)
	}
}

func (c *command) checkAuthorizers(modes []string) {
	const name = "authorization-mode"
	known := []string{"Node", "RBAC", "Webhook", "ABAC", "AlwaysAllow", "AlwaysDeny"}
	files := map[string]string{"Webhook": "authorization-webhook-config-file", "ABAC": "authorization-policy-file"}
	for _, mode := range modes {
		if !slices.Contains(known, mode) {
			c.errorf(name, "the API server does not start with %q; %s", mode, config.Suggest(mode, known))
		} else if file := files[mode]; file != "" && !c.has(file) {
			c.errorf(name, "the API server does not start with %s and no --%s; add that", mode, file)
		}
	}
	if !slices.Contains(modes, "Node") || !slices.Contains(modes, "RBAC") {
		c.warnf(name, "replaces Node,RBAC, by which kubelets and controllers have their rights; list both too")
	}
}
