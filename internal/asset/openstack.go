package asset

import (
	"maps"
	"strconv"

	"github.com/firelay-project/firelay/config"
	"github.com/firelay-project/firelay/internal/encode"
)

func (s *Set) openStack() documents {
	text := s.cloudConf()
	values := object{
		"image": s.images["cloud-controller-manager"], "config": text,
		"flags": encode.Flags(config.Args{"cluster-name": string(s.Name)}),
		// The key keeps the annotation, which many may read, from confirming a guessed password.
		"digest": encode.Digest(string(s.keys.Bundle.UserDataKey) + text),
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
		return encode.Quoted(value)
	}
	o, lb, f := s.OpenStack, s.OpenStack.LoadBalancer, &encode.INI{}
	f.Section("Global").
		Set("auth-url", quoted(string(o.AuthURL))).
		Set("region", quoted(o.Region)).
		Set("application-credential-id", quoted(s.Secret(o.ApplicationCredentialID))).
		Set("application-credential-secret", quoted(s.Secret(o.ApplicationCredentialSecret))).
		Set("username", quoted(s.Secret(o.Username))).
		Set("password", quoted(s.Secret(o.Password))).
		Set("tenant-id", quoted(o.ProjectID)).
		Set("domain-name", quoted(o.DomainName))
	f.Section("LoadBalancer").
		Set("enabled", strconv.FormatBool(lb.Enabled)).
		Set("lb-provider", quoted(lb.Provider)).
		Set("lb-method", quoted(lb.Method)).
		Set("subnet-id", quoted(lb.SubnetID)).
		Set("floating-network-id", quoted(lb.FloatingNetworkID)).
		Set("internal-lb", strconv.FormatBool(lb.Internal)).
		Set("manage-security-groups", strconv.FormatBool(lb.ManageSecurityGroups))
	if monitor := lb.Monitor; monitor != nil {
		f.Set("create-monitor", "true").
			Set("monitor-delay", monitor.Delay.String()).
			Set("monitor-timeout", monitor.Timeout.String()).
			Set("monitor-max-retries", strconv.Itoa(monitor.MaxRetries))
	}
	return f.String()
}
