package feature

import (
	"fmt"
	"strings"

	"github.com/firelay-project/firelay/config"
	"github.com/firelay-project/firelay/internal/encode"
	"github.com/firelay-project/firelay/internal/plan"
)

// link gives a node its address. A link is a stack: cards, perhaps a bond over them,
// perhaps a VLAN over that. The top of the stack gets the address.
func link(*plan.Plan) Feature {
	hasLink := func(m *plan.Machine) bool { return !m.Link.IsZero() }
	return Feature{
		On: true,
		Fragments: []Fragment{
			{File: "network/networkd", When: "Flatcar nodes with a link", For: running(config.Flatcar).and(hasLink)},
			{File: "network/network-manager", When: "Fedora CoreOS nodes with a link", For: running(config.FCOS).and(hasLink)},
		},
		Trees: []Folder{{Name: "networkd", Own: true, Make: networkdFiles}, {Name: "network-manager", Own: true, Make: networkManagerFiles}},
	}
}

const bondName = "bond0"

func vlanName(link config.Link) string { return fmt.Sprintf("vlan%d", link.VLAN) }

func networkdFiles(_ *Assets, m *plan.Machine) Tree {
	link, files := m.Link, map[string]*encode.INI{}
	network := func(name string, match ...string) *encode.INI {
		f := &encode.INI{}
		files["10-firelay-"+name+".network"] = f
		f.Section("Match")
		for i := 0; i < len(match); i += 2 {
			f.Set(match[i], match[i+1])
		}
		if link.MTU != 0 {
			f.Section("Link").Set("MTUBytes", encode.NonZero(link.MTU))
		}
		return f.Section("Network")
	}
	device := func(name, kind string) *encode.INI {
		f := &encode.INI{}
		files["10-firelay-"+name+".netdev"] = f
		return f.Section("NetDev").Set("Name", name).Set("Kind", kind)
	}
	var top *encode.INI
	switch {
	case len(link.Bond) > 0:
		network("cards", "Name", encode.Join(link.Bond, " ")).Set("Bond", bondName)
		bond := device(bondName, "bond")
		if !m.MAC.IsZero() { // So that a DHCP reservation still fits.
			bond.Set("MACAddress", m.MAC.String())
		}
		bond.Section("Bond").Set("Mode", string(link.BondMode)).Set("MIIMonitorSec", "100ms")
		top = network(bondName, "Name", bondName)
	case link.Interface != "":
		top = network("card", "Name", string(link.Interface))
	default: // A VLAN has its card's address too, so the type tells them apart.
		top = network("card", "MACAddress", m.MAC.String(), "Type", "ether")
	}
	if link.VLAN != 0 {
		top.Set("VLAN", vlanName(link)).Set("LinkLocalAddressing", "no").Set("IPv6AcceptRA", "no")
		device(vlanName(link), "vlan").Section("VLAN").Set("Id", encode.NonZero(link.VLAN))
		top = network(vlanName(link), "Name", vlanName(link))
	}
	if len(link.Subnet) == 0 {
		top.Set("DHCP", "yes")
	}
	top.Set("Address", encode.Words(m.StaticAddresses())...).Set("Gateway", encode.Words(link.Gateway)...).Set("DNS", encode.Words(link.DNS)...)
	return iniTree(files, false)
}

func networkManagerFiles(_ *Assets, m *plan.Machine) Tree {
	link, files := m.Link, map[string]*encode.INI{}
	connection := func(id, kind, device string) *encode.INI {
		f := &encode.INI{}
		files["firelay-"+id+".nmconnection"] = f
		return f.Section("connection").Set("id", "firelay-"+id).Set("type", kind).Set("interface-name", device)
	}
	mac := ""
	if !m.MAC.IsZero() {
		mac = m.MAC.String()
	}
	var top *encode.INI
	parent := string(link.Interface)
	switch {
	case len(link.Bond) > 0:
		for _, card := range link.Bond {
			connection("card-"+string(card), "ethernet", string(card)).Set("master", bondName).Set("slave-type", "bond")
		}
		top, parent = connection(bondName, "bond", bondName), bondName
		top.Section("bond").Set("mode", string(link.BondMode)).Set("miimon", "100")
		top.Section("ethernet").Set("cloned-mac-address", mac)
		mac = ""
	case parent != "":
		top, mac = connection("card", "ethernet", parent).Section("ethernet"), ""
	default:
		top = connection("card", "ethernet", "").Section("ethernet").Set("mac-address", mac)
	}
	top.Set("mtu", encode.NonZero(link.MTU))
	if link.VLAN != 0 {
		top.Section("ipv4").Set("method", "disabled").Section("ipv6").Set("method", "disabled")
		top = connection(vlanName(link), "vlan", vlanName(link))
		top.Section("vlan").Set("id", encode.NonZero(link.VLAN)).Set("parent", parent)
		top.Section("ethernet").Set("mac-address", mac).Set("mtu", encode.NonZero(link.MTU))
	}
	networkManagerAddresses(top.Section("ipv4"), m, false)
	networkManagerAddresses(top.Section("ipv6"), m, true)
	return iniTree(files, true)
}

func networkManagerAddresses(f *encode.INI, m *plan.Machine, v6 bool) {
	method := "auto"
	if address, ok := m.StaticAddresses().Family(v6); ok {
		gateway, hasGateway := m.Link.Gateway.Family(v6)
		method = "manual"
		if hasGateway {
			f.Set("address1", address.String()+","+gateway.String())
		} else {
			f.Set("address1", address.String())
		}
	} else if len(m.Link.Subnet) > 0 && !v6 {
		f.Set("method", "disabled")
		return
	}
	var servers strings.Builder
	for _, server := range m.Link.DNS {
		if server.Is6() == v6 {
			servers.WriteString(server.String() + ";")
		}
	}
	f.Set("method", method).Set("dns", servers.String())
}

func iniTree(files map[string]*encode.INI, secret bool) Tree {
	tree := Tree{}
	for name, f := range files {
		tree[name] = File{f.Bytes(), secret}
	}
	return tree
}
