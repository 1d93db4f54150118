package feature

import (
	"fmt"
	"slices"
	"strings"

	"github.com/firelay-project/firelay/config"
	"github.com/firelay-project/firelay/internal/plan"
)

// apiProxy spreads a node's own API traffic over the masters.
func apiProxy(p *plan.Plan) Feature {
	const name = "api-proxy"
	haproxy := pod{name, name, newImage(p, "haproxy", "docker.io/library/haproxy:3.2.19-alpine"), func(*Assets, *plan.Machine) object {
		return object{"shortNames": slices.ContainsFunc(p.Masters, needsSearchDomain)}
	}}
	return Feature{
		On: len(p.Masters) > 1 && slices.ContainsFunc(p.Machines, p.RunsAPIProxy),
		Fragments: []Fragment{
			{File: "worker/api-proxy", When: "several masters: workers without an endpoint, and self-hosted masters", For: p.RunsAPIProxy},
		},
		Shared: Files{
			"api-proxy/haproxy.cfg": func(_ *Assets, m *plan.Machine) []byte { return HAProxy(p, p.API(m).String()) },
			"pods/api-proxy.yaml":   haproxy.static,
		},
		Images:  []Image{haproxy.image},
		Readers: []Reader{staticPodReader(name, kubeDir+"api-proxy/haproxy.cfg")},
	}
}

// searchDomains is how many of SEARCH1, SEARCH2... the proxy's pod sets.
const searchDomains = 3

// An address that was found outlasts a failure of DNS. The health check says whether it still serves.
const haproxyResolvers = `resolvers dns
  parse-resolv-conf
  timeout resolve 5s
  hold nx 24h
  hold refused 24h
  hold timeout 24h
  hold other 24h
`

// HAProxy returns an haproxy config that spreads connections over the API servers.
func HAProxy(p *plan.Plan, bind string) []byte {
	var stop, resolvers, options, servers string
	if strings.HasPrefix(bind, string(plan.Loopback)+":") {
		// A node's next proxy starts only when this one has ended, and watches never end.
		stop = "  hard-stop-after 1s\n"
	}
	if allowsAnonymous(p) { // Otherwise a TLS handshake has to do.
		options = "  option httpchk GET /readyz\n"
	}
	for _, m := range p.Masters {
		if len(m.IP) > 0 {
			servers += fmt.Sprintf("  server %s %s\n", m.Name, m.At(config.APIPort))
		} else {
			servers += serversByName(p, m)
			resolvers = haproxyResolvers
		}
	}
	if resolvers != "" {
		options += "  option allbackups\n"
	}
	// Only the health check skips verification. Clients check the certificate themselves.
	// Every node checks every master, so checks are rare until one fails.
	return fmt.Appendf(nil, `global
  maxconn 4000
%sdefaults
  mode tcp
  retries 3
  option redispatch 1
  timeout connect 3s
  timeout check 10s
  timeout client 24h
  timeout server 24h
%slisten api
  bind %s
  balance leastconn
%s  default-server check check-ssl verify none inter 5s fastinter 1s downinter 2s rise 1 on-marked-down shutdown-sessions
%s`, stop, resolvers, bind, options, servers)
}

func needsSearchDomain(m *plan.Machine) bool {
	return len(m.IP) == 0 && !strings.Contains(string(m.Name), ".")
}

// serversByName lists a master once for each way to find it. The C library knows /etc/hosts and the
// search domains, but is asked only at the start. haproxy's resolver keeps asking, but knows neither,
// and gives up a server that it cannot find. Its answers are backups, so that /etc/hosts comes first.
func serversByName(p *plan.Plan, m *plan.Machine) string {
	name := m.Name
	text := fmt.Sprintf("  server %s %[1]s:%d init-addr libc,none\n", name, config.APIPort)
	follow := func(label, domain string) {
		text += fmt.Sprintf("  server %s_%s \"%[1]s%[3]s:%d\" backup resolvers dns init-addr none resolve-prefer ipv%d\n",
			name, label, domain, config.APIPort, ipVersion(p.DNSService()))
	}
	follow("dns", "")
	if needsSearchDomain(m) {
		for i := 1; i <= searchDomains; i++ {
			follow(fmt.Sprint("search", i), fmt.Sprintf(".${SEARCH%d}", i))
		}
	}
	return text
}
