package asset

import (
	"maps"
	"strconv"

	"github.com/firelay-project/firelay/config"
)

func (s *Set) openStack() documents {
	text := s.cloudConf()
	values := object{
		"image": s.images["cloud-controller-manager"], "config": text,
		"flags": flagList(config.Args{"cluster-name": string(s.Name)}),
		// The key keeps the annotation, which many may read, from confirming a guessed password.
		"digest": digest(string(s.keys.Bundle.UserDataKey) + text),
	}
	maps.Copy(values, s.trustVolumes())
	return fill("openstack", values)
}

// cloudConf is in git's config syntax, which takes quotes and backslash escapes.
func (s *Set) cloudConf() string {
	quoted := func(value string) string {
		if value == "" {
			return ""
		}
		return `"` + wordEscaper.Replace(value) + `"`
	}
	o, lb, f := s.OpenStack, s.OpenStack.LoadBalancer, &ini{}
	f.section("Global").
		set("auth-url", quoted(string(o.AuthURL))).
		set("region", quoted(o.Region)).
		set("application-credential-id", quoted(s.Secret(o.ApplicationCredentialID))).
		set("application-credential-secret", quoted(s.Secret(o.ApplicationCredentialSecret))).
		set("username", quoted(s.Secret(o.Username))).
		set("password", quoted(s.Secret(o.Password))).
		set("tenant-id", quoted(o.ProjectID)).
		set("domain-name", quoted(o.DomainName))
	f.section("LoadBalancer").
		set("enabled", strconv.FormatBool(lb.Enabled)).
		set("lb-provider", quoted(lb.Provider)).
		set("lb-method", quoted(lb.Method)).
		set("subnet-id", quoted(lb.SubnetID)).
		set("floating-network-id", quoted(lb.FloatingNetworkID)).
		set("internal-lb", strconv.FormatBool(lb.Internal)).
		set("manage-security-groups", strconv.FormatBool(lb.ManageSecurityGroups))
	if monitor := lb.Monitor; monitor != nil {
		f.set("create-monitor", "true").
			set("monitor-delay", monitor.Delay.String()).
			set("monitor-timeout", monitor.Timeout.String()).
			set("monitor-max-retries", strconv.Itoa(monitor.MaxRetries))
	}
	return f.String()
}
