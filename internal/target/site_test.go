package target_test

import (
	"strings"
	"testing"

	tc "github.com/firelay-project/firelay/internal/testcluster"
)

const onVLAN = `network: {link: {interface: eno1, vlan: 7, subnet: 192.0.2.0/24, gateway: 192.0.2.1}}
controlPlane: {schedulable: true}
nodes: [{name: m1, role: master, ip: 192.0.2.11, mac: 525400000011, installDisk: /dev/disk/by-id/a}]
`

func TestMachinesOnAVLANBootOnTheUntaggedNetwork(t *testing.T) {
	for _, test := range []struct{ boot, problem, want string }{
		{"", `warning: boot.allowFrom: "m1" is on a VLAN`, "dhcp-range=198.51.100.0,proxy,255.255.255.0\n"},
		{"allowFrom: 198.0.0.0/8", "", "dhcp-range=198.51.100.0,proxy,255.255.255.0\n"},
		{"allowFrom: 198.51.100.0/25", "", "dhcp-range=198.51.100.0,proxy,255.255.255.128\n"},
		{"allowFrom: 198.51.100.128/25, dhcp: {mode: server, subnet: 198.51.100.0/24}", "", "dhcp-range=198.51.100.128,198.51.100.254,255.255.255.0\ndhcp-ignore=tag:!known\n"},
	} {
		c := tc.New(t, tc.Head+onVLAN+"boot: {url: 'http://198.51.100.2', "+test.boot+"}")
		c.Finds(test.problem)
		c.Render()
		if tc.Contains(t, c.Read("out/site/dnsmasq.conf"), test.want); strings.Contains(c.Read("out/site/dnsmasq.conf"), "192.0.2.") {
			t.Errorf("%s: dnsmasq has the VLAN's addresses", test.boot)
		}
	}
}

func TestAllowFromWithoutAVLANLeavesDHCPAlone(t *testing.T) {
	c := tc.New(t, tc.Head+strings.Replace(onVLAN, "vlan: 7, ", "", 1)+"boot: {url: 'http://192.0.2.2', allowFrom: 203.0.113.0/24, dhcp: {mode: server}}")
	c.Render()
	tc.Contains(t, c.Read("out/site/dnsmasq.conf"), "dhcp-range=192.0.2.0,static", "option:router,192.0.2.1", ",192.0.2.11\n")
}

func TestABastionThatIsANodeIsReachedDirectly(t *testing.T) {
	for bastion, jumps := range map[string]int{"core@192.0.2.11": 1, "M1:2222": 1, "[2001:DB8::11]:22": 1, "192.0.2.11:2222": 2, "m1.example.com": 2} {
		c := tc.New(t, tc.Head+"ssh: {bastion: '"+bastion+"'}"+strings.Replace(tc.Nodes, "192.0.2.11", "[192.0.2.11, '2001:db8::11']", 1))
		if c.Render(); strings.Count(c.Read("out/site/ssh_config"), "ProxyJump") != jumps {
			t.Errorf("%s:\n%s", bastion, c.Read("out/site/ssh_config"))
		}
	}
}

func TestEachFedoraReleaseHasItsOwnNames(t *testing.T) {
	for version, kernel := range map[string]string{"41.20250331.3.0": "live-kernel-x86_64", "42.20250410.3.1": "live-kernel.x86_64"} {
		c := tc.New(t, tc.Head+onVLAN+"boot: {url: 'http://192.0.2.2'}\nos: {name: fcos, version: "+version+"}")
		c.Render()
		tc.Contains(t, c.Read("out/matchbox/profiles/m1.json"), version+"-"+kernel)
	}
}

func TestWhatGoesRoundTheProxyIsNamed(t *testing.T) {
	const boot = "boot: {url: 'http://192.0.2.2', allowFrom: 192.0.2.0/24"
	for keys, want := range map[string]string{
		"proxy: {http: 'http://p'}\n" + boot + ", localAssets: true}":            "warning: is not used for https",
		"proxy: {https: 'http://p'}\n" + boot + ", localAssets: true}":           "",
		"proxy: {https: 'http://p'}\n" + boot + "}":                              "warning: gets the OS with no proxy",
		"proxy: {https: 'http://p', noProxy: .flatcar-linux.net}\n" + boot + "}": "",
	} {
		tc.New(t, tc.Head+onVLAN+keys).Finds(want)
	}
}

func TestTheUsersOwnSSHConfigCannotForwardTheAgent(t *testing.T) {
	c := tc.New(t, tc.Head+tc.Nodes)
	nodes := c.Render().Plan.Machines
	ours, _, _ := strings.Cut(c.Read("out/site/ssh_config"), "Include")
	if strings.Count(ours, "ForwardAgent no") != len(nodes) {
		t.Error(ours)
	}
}
