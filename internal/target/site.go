package target

import (
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"github.com/firelay-project/firelay/config"
	"github.com/firelay-project/firelay/internal/asset"
	"github.com/firelay-project/firelay/internal/pki"
	"github.com/firelay-project/firelay/internal/plan"
)

// The files with which ssh reaches the nodes.
const (
	SSHConfigPath  = "site/ssh_config"
	KnownHostsPath = "site/known_hosts"
)

func site(p *plan.Plan, assets *asset.Set, bundle *pki.Bundle) (files Files, problems config.Problems) {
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
		files["site/haproxy.cfg"] = assets.HAProxy(bind)
	}
	if p.Boot.URL != "" {
		var text []byte
		if text, problems = dnsmasq(p); text != nil {
			files["site/dnsmasq.conf"] = text
		}
	}
	return files, problems
}

// sshHost names known_hosts from the cluster's folder. An absolute path would make
// the output depend on where it lies, so the key is also given by a command.
func sshHost(p *plan.Plan, m *plan.Machine, key string) []byte {
	text := fmt.Appendf(nil, "Host %s\n  HostName %s\n  User core\n  ForwardAgent no\n", m.Name, m.Host())
	if key != "" {
		text = fmt.Appendf(text, `  HostKeyAlias %s
  StrictHostKeyChecking yes
  UserKnownHostsFile out/%s
  KnownHostsCommand /bin/echo %[1]s %[3]s
`, m.Name, KnownHostsPath, key)
	}
	if bastion := p.SSH.Bastion; bastion != "" {
		host := string(bastion[strings.IndexByte(string(bastion), '@')+1:])
		if host, _, _ = strings.Cut(host, ":"); host != string(m.Name) { // A node may be the bastion.
			text = fmt.Appendf(text, "  ProxyJump %s\n", bastion)
		}
	}
	return append(text, '\n')
}

// firmware lists the iPXE build that each kind of PXE client chains to.
var firmware = []struct {
	service string // dnsmasq's name for it in proxy mode.
	arch    int    // Its DHCP client architecture.
	file    string
}{
	{"x86PC", 0, "undionly.kpxe"},
	{"X86-64_EFI", 7, "ipxe.efi"},
	{"BC_EFI", 9, "ipxe.efi"},
	{"ARM64_EFI", 11, "ipxe-arm64.efi"},
}

func dnsmasq(p *plan.Plan) (text []byte, problems config.Problems) {
	dhcp, script := p.Boot.DHCP, string(p.Boot.URL)+"/boot.ipxe"
	subnet, ok := bootSubnet(p)
	if !ok {
		return nil, config.Problems{p.Warnf("boot.dhcp.subnet", "no IPv4 subnet is known, so there is no dnsmasq config; set this to get one")}
	}
	line := func(format string, args ...any) { text = fmt.Appendf(text, format+"\n", args...) }
	line("port=0\nlog-dhcp\nenable-tftp\ntftp-root=%s\ndhcp-userclass=set:ipxe,iPXE", dhcp.TFTPRoot)
	if dhcp.Interface != "" {
		line("interface=%s\nbind-dynamic", dhcp.Interface)
	}
	if dhcp.Mode == config.DHCPProxy {
		line("dhcp-range=%s,proxy,%s", subnet.Addr(), netmask(subnet))
		for _, f := range firmware {
			line("pxe-service=tag:!ipxe,%s,\"Load iPXE\",%s\npxe-service=tag:ipxe,%[1]s,\"Boot\",%[3]s", f.service, f.file, script)
		}
		return text, nil
	}
	line("dhcp-range=%s,static,%s", subnet.Addr(), netmask(subnet))
	if gateway, ok := append(config.Addrs{dhcp.Gateway}, p.Network.Link.Gateway...).Family(false); ok {
		line("dhcp-option=option:router,%s", gateway)
	}
	servers := dhcp.DNS
	if servers == nil {
		servers = p.Network.Link.DNS
	}
	if servers = slices.DeleteFunc(slices.Clone(servers), netip.Addr.Is6); len(servers) > 0 {
		line("dhcp-option=option:dns-server,%s", strings.ReplaceAll(strings.Trim(fmt.Sprint(servers), "[]"), " ", ","))
	}
	for _, f := range firmware {
		line("dhcp-match=set:arch%d,option:client-arch,%[1]d\ndhcp-boot=tag:!ipxe,tag:arch%[1]d,%s", f.arch, f.file)
	}
	line("dhcp-boot=tag:ipxe,%s", script)
	for _, m := range p.Machines {
		if addr, _ := m.IP.Family(false); !m.MAC.IsZero() && subnet.Contains(addr) {
			// Nodes name themselves. dnsmasq would read some names as lease times.
			line("# %s\ndhcp-host=%s,%s", m.Name, m.MAC, addr)
		} else if p.BootsFromNetwork(m) {
			problems = append(problems, p.Errorf(m.Field+".ip", "dnsmasq could give %s no address; give it an ip in %s, or use boot.dhcp.mode: proxy", m.Name, subnet))
		}
	}
	return text, problems
}

func bootSubnet(p *plan.Plan) (netip.Prefix, bool) {
	candidates := slices.Concat(config.CIDRs{p.Boot.DHCP.Subnet}, p.Network.Link.Subnet, p.Network.NodeCIDR)
	if server, err := netip.ParseAddr(p.Boot.URL.Parsed().Hostname()); err == nil && server.Is4() && !server.IsLoopback() {
		candidates = append(candidates, netip.PrefixFrom(server, 24).Masked())
	}
	return append(candidates, p.NodeRanges()...).Family(false)
}
