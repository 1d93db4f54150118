package compose

import (
	"slices"
	"strings"

	"github.com/coreos/ignition/v2/config/v3_4/types"

	"github.com/firelay-project/firelay/internal/plan"
)

// remoteSources lists the URLs that Ignition has to reach for a config.
func remoteSources(cfg types.Config) (urls []string) {
	resources := slices.Concat(cfg.Ignition.Config.Merge, cfg.Ignition.Security.TLS.CertificateAuthorities)
	for _, file := range cfg.Storage.Files {
		resources = append(append(resources, file.Append...), file.Contents)
	}
	for _, luks := range cfg.Storage.Luks {
		resources = append(resources, luks.KeyFile)
	}
	for _, r := range resources {
		if r.Source != nil && !strings.HasPrefix(*r.Source, "data:") {
			urls = append(urls, *r.Source)
		}
	}
	return urls
}

// IgnitionProxy returns the site's proxy in Ignition's terms. It never uses httpProxy for https, whatever its manual says.
func IgnitionProxy(p *plan.Plan, m *plan.Machine) (proxy types.Proxy) {
	if !p.Proxy.Enabled() {
		return proxy
	}
	if p.Proxy.HTTP != "" {
		proxy.HTTPProxy = new(string(p.Proxy.HTTP))
	}
	if p.Proxy.HTTPS != "" {
		proxy.HTTPSProxy = new(string(p.Proxy.HTTPS))
	}
	// Credentials for s3 and gs come from the metadata service.
	for _, entry := range append(p.NoProxy(m), "169.254.169.254") {
		if item := types.NoProxyItem(entry); !slices.Contains(proxy.NoProxy, item) {
			proxy.NoProxy = append(proxy.NoProxy, item)
		}
	}
	return proxy
}

// needsProxy reports whether Ignition fetches something, and the user's fragments have named no proxy for that.
func (s *shape) needsProxy() bool {
	proxy := s.config.Ignition.Proxy
	return proxy.HTTPProxy == nil && proxy.HTTPSProxy == nil && slices.ContainsFunc(s.list, func(f *fragment) bool { return len(f.remote) > 0 })
}

func (k *checker) remoteSources() {
	for _, f := range k.shape.list {
		for _, url := range f.remote {
			if k.m.Link.VLAN != 0 {
				k.report(f.position(url), "source", true, "Ignition has no network yet on a node that has only a VLAN, and would wait for ever; use local:, or download it in a unit")
			} else if k.plan.Proxy.Enabled() && strings.HasPrefix(url, "gs:") {
				k.report(f.position(url), "source", true, "Ignition uses no proxy for gs; give an https URL, unless nodes reach it directly")
			}
		}
	}
}
