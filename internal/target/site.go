package target

import (
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"github.com/firelay-project/firelay/config"
	"github.com/firelay-project/firelay/internal/feature"
	"github.com/firelay-project/firelay/internal/pki"
	"github.com/firelay-project/firelay/internal/plan"
)

// The files with which ssh reaches the nodes.
const (
	SSHConfigPath  = "site/ssh_config"
	KnownHostsPath = "site/known_hosts"
)

func site(p *plan.Plan, bundle *pki.Bundle) (files Files, problems config.Problems) {
	var hosts, knownHosts, sshConfig []byte
	for _, m := range p.Machines {
		if m.Pool {
			continue
		}
		names := []string{string(m.Name)}
		for _, addr := range m.IP {
			hosts = fmt.Appendf(hosts, "%s %s\n", addr, m.Name)
			names = append(names, addr.String())
		}
		key := ""
		if p.HasHostKeys() {
			key = strings.TrimSpace(bundle.HostKeys[m.Name].Public)
			knownHosts = fmt.Appendf(knownHosts, "%s %s\n", strings.Join(names, ","), key)
		}
		sshConfig = append(sshConfig, sshHost(p, m, key)...)
	}
	files = Files{
		"site/hosts": hosts, KnownHostsPath: knownHosts,
		SSHConfigPath: fmt.Appendf(nil, "IgnoreUnknown KnownHostsCommand\n\n%sHost *\n  Include ~/.ssh/config\n", sshConfig),
	}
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

// sshHost names known_hosts from the cluster's folder. An absolute path would make
// the output depend on where it lies, so the key is also given by a command.
func sshHost(p *plan.Plan, m *plan.Machine, key string) []byte {
	// A node may be the bastion. It must not jump through itself, and a jump to its address finds its key.
	aliases := ""
	host, port := p.SSH.Bastion.HostAndPort()
	addr, _ := netip.ParseAddr(host)
	isBastion := host == string(m.Name) || slices.Contains(m.IP, addr.Unmap()) && (port == "" || port == "22")
	if isBastion && addr.IsValid() {
		aliases = " " + host
	}
	text := fmt.Appendf(nil, "Host %s%s\n  HostName %s\n  User core\n  ForwardAgent no\n", m.Name, aliases, m.Host())
	if key != "" {
		text = fmt.Appendf(text, `  HostKeyAlias %s
  StrictHostKeyChecking yes
  UserKnownHostsFile out/%s
  KnownHostsCommand /bin/echo %[1]s %[3]s
`, m.Name, KnownHostsPath, key)
	}
	if p.SSH.Bastion != "" && !isBastion {
		text = fmt.Appendf(text, "  ProxyJump %s\n", p.SSH.Bastion)
	}
	return append(text, '\n')
}
