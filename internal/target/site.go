package target

import (
	"fmt"

	"github.com/firelay-project/firelay/config"
	"github.com/firelay-project/firelay/internal/feature"
	"github.com/firelay-project/firelay/internal/pki"
	"github.com/firelay-project/firelay/internal/plan"
)

func site(p *plan.Plan, bundle *pki.Bundle) (files Files, problems config.Problems) {
	var hosts []byte
	for _, m := range p.Machines {
		for _, addr := range m.IP {
			hosts = fmt.Appendf(hosts, "%s %s\n", addr, m.Name)
		}
	}
	files = SSHFiles(p, bundle, p.Machines)
	files["site/hosts"] = hosts
	if endpoint := p.ControlPlane.Endpoint; !endpoint.IsZero() {
		bind := fmt.Sprintf(":%d", endpoint.Port)
		if addr, _ := endpoint.Host.Addr(); addr.Is6() || p.Network.IPv6() {
			bind = "::" + bind + " v4v6"
		}
		files["site/haproxy.cfg"] = feature.HAProxy(p, bind)
	}
	if p.Boot.URL != "" {
		var text []byte
		text, problems = dnsmasq(p)
		if text != nil {
			files["site/dnsmasq.conf"] = text
		}
	}
	return files, problems
}
