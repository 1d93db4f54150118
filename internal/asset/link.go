package asset

import (
	"fmt"
	"strings"

	"github.com/firelay-project/firelay/config"
	"github.com/firelay-project/firelay/internal/plan"
)

// A link is a stack: cards, perhaps a bond over them, perhaps a VLAN over that.
// The top of the stack gets the address.

const bondName = "bond0"

func vlanName(link config.Link) string { return fmt.Sprintf("vlan%d", link.VLAN) }

func networkdFiles(m *plan.Machine) Tree {
	link, files := m.Link, map[string]*ini{}
	network := func(name string, match ...string) *ini {
		f := &ini{}
		files["10-firelay-"+name+".network"] = f
		f.section("Match")
		for i := 0; i < len(match); i += 2 {
			f.set(match[i], match[i+1])
		}
		if link.MTU != 0 {
			f.section("Link").set("MTUBytes", nonZero(link.MTU))
		}
		return f.section("Network")
	}
	device := func(name, kind string) *ini {
		f := &ini{}
		files["10-firelay-"+name+".netdev"] = f
		return f.section("NetDev").set("Name", name).set("Kind", kind)
	}
	var top *ini
	switch {
	case len(link.Bond) > 0:
		network("cards", "Name", join(link.Bond, " ")).set("Bond", bondName)
		bond := device(bondName, "bond")
		if !m.MAC.IsZero() { // So that a DHCP reservation still fits.
			bond.set("MACAddress", m.MAC.String())
		}
		bond.section("Bond").set("Mode", string(link.BondMode)).set("MIIMonitorSec", "100ms")
		top = network(bondName, "Name", bondName)
	case link.Interface != "":
		top = network("card", "Name", string(link.Interface))
	default: // A VLAN has its card's address too, so the type tells them apart.
		top = network("card", "MACAddress", m.MAC.String(), "Type", "ether")
	}
	if link.VLAN != 0 {
		top.set("VLAN", vlanName(link)).set("LinkLocalAddressing", "no").set("IPv6AcceptRA", "no")
		device(vlanName(link), "vlan").section("VLAN").set("Id", nonZero(link.VLAN))
		top = network(vlanName(link), "Name", vlanName(link))
	}
	if len(link.Subnet) == 0 {
		top.set("DHCP", "yes")
	}
	top.set("Address", words(m.StaticAddresses())...).set("Gateway", words(link.Gateway)...).set("DNS", words(link.DNS)...)
	return iniTree(files, false)
}

func networkManagerFiles(m *plan.Machine) Tree {
	link, files := m.Link, map[string]*ini{}
	connection := func(id, kind, device string) *ini {
		f := &ini{}
		files["firelay-"+id+".nmconnection"] = f
		return f.section("connection").set("id", "firelay-"+id).set("type", kind).set("interface-name", device)
	}
	mac := ""
	if !m.MAC.IsZero() {
		mac = m.MAC.String()
	}
	var top *ini
	parent := string(link.Interface)
	switch {
	case len(link.Bond) > 0:
		for _, card := range link.Bond {
			connection("card-"+string(card), "ethernet", string(card)).set("master", bondName).set("slave-type", "bond")
		}
		top, parent = connection(bondName, "bond", bondName), bondName
		top.section("bond").set("mode", string(link.BondMode)).set("miimon", "100")
		top.section("ethernet").set("cloned-mac-address", mac)
		mac = ""
	case parent != "":
		top, mac = connection("card", "ethernet", parent).section("ethernet"), ""
	default:
		top = connection("card", "ethernet", "").section("ethernet").set("mac-address", mac)
	}
	top.set("mtu", nonZero(link.MTU))
	if link.VLAN != 0 {
		top.section("ipv4").set("method", "disabled").section("ipv6").set("method", "disabled")
		top = connection(vlanName(link), "vlan", vlanName(link))
		top.section("vlan").set("id", nonZero(link.VLAN)).set("parent", parent)
		top.section("ethernet").set("mac-address", mac).set("mtu", nonZero(link.MTU))
	}
	networkManagerAddresses(top.section("ipv4"), m, false)
	networkManagerAddresses(top.section("ipv6"), m, true)
	return iniTree(files, true)
}

func networkManagerAddresses(f *ini, m *plan.Machine, v6 bool) {
	method := "auto"
	if address, ok := m.StaticAddresses().Family(v6); ok {
		gateway, hasGateway := m.Link.Gateway.Family(v6)
		if method = "manual"; hasGateway {
			f.set("address1", address.String()+","+gateway.String())
		} else {
			f.set("address1", address.String())
		}
	} else if len(m.Link.Subnet) > 0 && !v6 {
		f.set("method", "disabled")
		return
	}
	var servers strings.Builder
	for _, server := range m.Link.DNS {
		if server.Is6() == v6 {
			servers.WriteString(server.String() + ";")
		}
	}
	f.set("method", method).set("dns", servers.String())
}

func iniTree(files map[string]*ini, secret bool) Tree {
	tree := Tree{}
	for name, f := range files {
		tree[name] = File{f.Bytes(), secret}
	}
	return tree
}
