package target

import (
	"encoding/binary"
	"fmt"
	"net/netip"
	"slices"

	"github.com/firelay-project/firelay/config"
	"github.com/firelay-project/firelay/internal/encode"
	"github.com/firelay-project/firelay/internal/plan"
)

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
	tagged, problems := taggedSubnets(p)
	subnet, ok := bootSubnet(p, tagged)
	if !ok {
		return nil, append(problems, p.Warnf("boot.dhcp.subnet", "no IPv4 subnet is known, so there is no dnsmasq config; set this to get one"))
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
		return text, problems
	}
	line("dhcp-range=%s,static,%s", subnet.Addr(), netmask(subnet))
	// On a network that is only for booting, nodes have no address of their own, and borrow one.
	spare, _ := p.Boot.AllowFrom.Family(false)
	lends := spare.Overlaps(subnet) && slices.ContainsFunc(p.Machines, func(m *plan.Machine) bool { return p.BootsFromNetwork(m) && !hasAddressIn(subnet, m) })
	if lends {
		first, last := hostsOf(subnet, spare)
		line("dhcp-range=%s,%s,%s\ndhcp-ignore=tag:!known", first, last, netmask(subnet))
	}
	routers := slices.DeleteFunc(slices.Clone(p.Network.Link.Gateway), func(a netip.Addr) bool { return !subnet.Contains(a) })
	if gateway, ok := append(config.Addrs{dhcp.Gateway}, routers...).Family(false); ok {
		line("dhcp-option=option:router,%s", gateway)
	}
	servers := dhcp.DNS
	if servers == nil {
		servers = p.Network.Link.DNS
	}
	servers = slices.DeleteFunc(slices.Clone(servers), netip.Addr.Is6)
	if len(servers) > 0 {
		line("dhcp-option=option:dns-server,%s", encode.Join(servers, ","))
	}
	for _, f := range firmware {
		line("dhcp-match=set:arch%d,option:client-arch,%[1]d\ndhcp-boot=tag:!ipxe,tag:arch%[1]d,%s", f.arch, f.file)
	}
	line("dhcp-boot=tag:ipxe,%s", script)
	for _, m := range p.Machines {
		if addr, _ := m.IP.Family(false); !m.MAC.IsZero() && subnet.Contains(addr) {
			// Nodes name themselves. dnsmasq would read some names as lease times.
			line("# %s\ndhcp-host=%s,%s", m.Name, m.MAC, addr)
		} else if p.BootsFromNetwork(m) && lends {
			line("# %s\ndhcp-host=%s", m.Name, m.MAC)
		} else if p.BootsFromNetwork(m) {
			problems = append(problems, p.Errorf(m.Field+".ip", "dnsmasq could give %s no address; give it an ip in %s, set boot.allowFrom, or use boot.dhcp.mode: proxy", m.Name, subnet))
		}
	}
	return text, problems
}

func hasAddressIn(subnet netip.Prefix, m *plan.Machine) bool {
	return slices.ContainsFunc(m.IP, subnet.Contains)
}

// hostsOf returns the first and last address of a range that machines in an IPv4 subnet can have.
func hostsOf(subnet, part netip.Prefix) (first, last netip.Addr) {
	if part.Bits() < subnet.Bits() {
		part = subnet
	}
	end := part.Addr().As4()
	binary.BigEndian.PutUint32(end[:], binary.BigEndian.Uint32(end[:])|(1<<(32-part.Bits())-1))
	first, last = part.Addr(), netip.AddrFrom4(end)
	if first == subnet.Addr() {
		first = first.Next()
	}
	if !subnet.Contains(last.Next()) {
		last = last.Prev()
	}
	return first, last
}

// taggedSubnets lists the ranges that lie on a VLAN, where firmware does not boot. It
// trusts a boot server in one of them: a switch port may carry a VLAN both ways.
func taggedSubnets(p *plan.Plan) (tagged config.CIDRs, problems config.Problems) {
	server, _ := netip.ParseAddr(p.Boot.URL.Parsed().Hostname())
	for _, m := range p.Machines {
		if m.Link.VLAN == 0 || !p.BootsFromNetwork(m) {
			continue
		}
		for _, subnet := range slices.Concat(m.Link.Subnet, p.Network.NodeCIDR) {
			if hasAddressIn(subnet, m) && !subnet.Contains(server) && !slices.Contains(tagged, subnet) {
				tagged = append(tagged, subnet)
			}
		}
		if len(p.Boot.AllowFrom) == 0 && len(m.IP) > 0 {
			problems = append(problems, p.Warnf("boot.allowFrom", "%q is on a VLAN and boots on the untagged network, where firelay serve does not know its address; set this to that network", m.Name))
		}
	}
	return tagged, problems
}

func bootSubnet(p *plan.Plan, tagged config.CIDRs) (netip.Prefix, bool) {
	guesses := slices.Concat(p.Network.Link.Subnet, p.Network.NodeCIDR)
	if server, err := netip.ParseAddr(p.Boot.URL.Parsed().Hostname()); err == nil && server.Is4() && !server.IsLoopback() {
		guesses = append(guesses, netip.PrefixFrom(server, 24).Masked())
	}
	guesses = append(guesses, p.NodeRanges()...)
	if p.Boot.DHCP.Mode == config.DHCPProxy { // A server has only the nodes' own addresses to give, unless allowFrom names others.
		guesses = slices.DeleteFunc(guesses, func(guess netip.Prefix) bool { return slices.Contains(tagged, guess) })
	}
	// Without a VLAN, allowFrom may be the far side of NAT. A range as wide as a site, or one address, is no subnet either.
	onVLAN := slices.ContainsFunc(p.Machines, func(m *plan.Machine) bool { return m.Link.VLAN != 0 && p.BootsFromNetwork(m) })
	networks := slices.DeleteFunc(slices.Clone(p.Boot.AllowFrom), func(from netip.Prefix) bool { return !onVLAN || from.Bits() < 16 || from.Bits() > 30 })
	return slices.Concat(config.CIDRs{p.Boot.DHCP.Subnet}, networks, guesses).Family(false)
}
