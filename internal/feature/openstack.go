package feature

import (
	"maps"
	"strconv"

	"github.com/firelay-project/firelay/config"
	"github.com/firelay-project/firelay/internal/encode"
	"github.com/firelay-project/firelay/internal/plan"
)

// openStack runs OpenStack's cloud controller.
func openStack(p *plan.Plan) Feature {
	return Feature{
		On:        p.OpenStack != nil,
		Manifests: []Manifest{{Name: "20-cloud-guard", Make: filled("cloud-guard", nil)}, {Name: "40-openstack", Make: openStackManifest}},
		Images:    []Image{openStackImage(p)},
		Healthy:   rolledOut(DaemonSet, "openstack-cloud-controller-manager"),
	}
}

func openStackImage(p *plan.Plan) Image {
	return newImage(p, "cloud-controller-manager", kubernetesRegistry+"provider-os/openstack-cloud-controller-manager:"+release(p).openStack)
}

func openStackManifest(a *Assets) documents {
	p := a.plan
	text := cloudConf(p)
	values := object{
		"image": openStackImage(p).Reference, "config": text,
		"flags": encode.Flags(config.Args{"cluster-name": string(p.Name)}),
		// The key keeps the annotation, which many may read, from confirming a guessed password.
		"digest": encode.Digest(string(a.keys.Bundle.UserDataKey) + text),
	}
	maps.Copy(values, trustVolumes(p))
	return fill("openstack", values)
}

// cloudConf is in git's config syntax, which takes quotes and backslash escapes.
func cloudConf(p *plan.Plan) string {
	quoted := func(value string) string {
		if value == "" {
			return ""
		}
		return encode.Quoted(value)
	}
	o, lb, f := p.OpenStack, p.OpenStack.LoadBalancer, &encode.INI{}
	f.Section("Global").
		Set("auth-url", quoted(string(o.AuthURL))).
		Set("region", quoted(o.Region)).
		Set("application-credential-id", quoted(p.Secret(o.ApplicationCredentialID))).
		Set("application-credential-secret", quoted(p.Secret(o.ApplicationCredentialSecret))).
		Set("username", quoted(p.Secret(o.Username))).
		Set("password", quoted(p.Secret(o.Password))).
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
