package plan

import (
	"slices"
	"strings"

	"golang.org/x/net/http/httpproxy"

	"github.com/firelay-project/firelay/config"
)

// checkProxy names what would go round the proxy, and so may not get out at all.
func (p *Plan) checkProxy() (problems config.Problems) {
	if !p.Proxy.Enabled() || len(p.Masters) == 0 {
		return nil
	}
	proxyFor := (&httpproxy.Config{HTTPProxy: string(p.Proxy.HTTP), HTTPSProxy: string(p.Proxy.HTTPS), NoProxy: strings.Join(p.NoProxy(p.Masters[0]), ",")}).ProxyFunc()
	warn := func(field string, u config.URL, advice string) {
		if proxy, _ := proxyFor(u.Parsed()); proxy != nil {
			problems = append(problems, p.Warnf(field, "%s; if %s is reached directly, add it to proxy.noProxy", advice, u.Parsed().Hostname()))
		}
	}
	if p.Proxy.HTTPS == "" && (p.Mirrors.Files == "" || len(p.Mirrors.Registries) == 0) {
		problems = append(problems, p.Warnf("proxy.http", "is not used for https, by which nodes get their downloads and images; set proxy.https too"))
	}
	if i := slices.IndexFunc(p.Machines, p.BootsFromNetwork); i >= 0 {
		warn("boot.localAssets", p.OSImageFolder(p.Machines[i]), "a network boot gets the OS with no proxy; set this to true")
	}
	if issuer := p.Kubernetes.APIServer.ExtraArgs["oidc-issuer-url"]; issuer != "" {
		warn("kubernetes.apiServer.extraArgs.oidc-issuer-url", config.URL(issuer), "the API server uses no proxy")
	}
	if p.OpenStack != nil {
		warn("openstack.authURL", p.OpenStack.AuthURL, "OpenStack's controller uses no proxy")
	}
	if strings.HasPrefix(string(p.UserData.URL), "gs:") {
		problems = append(problems, p.Warnf("userdata.url", "Ignition uses no proxy for gs; give an https URL, unless nodes reach it directly"))
	} else if slices.ContainsFunc(p.Machines, func(m *Machine) bool { return m.OS.Name == config.CloudInit }) {
		warn("userdata.url", config.URL(p.UserData.URL), "cloud-init gets an upload before it knows the proxy")
	}
	return problems
}
