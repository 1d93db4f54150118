//go:build e2e

package lab

import (
	"fmt"
	"net"
	"net/http"
	"testing"
	"time"
)

// Real nft loads a master's rules into a bare namespace, and two outsiders knock.
func TestFirewallOpensWhatIsNamed(t *testing.T) {
	queue(t, largeLane)
	c := newBareCluster(t, `
mirrors: null
fragments: null
network:
  nodeCIDR: 10.77.0.0/25
  firewall: true
  firewallAllow:
    nodePorts: 10.77.0.202/32
    ports:
      - {port: 10250, from: [10.77.0.200/32, "fd00:77::200/128"]}
      - {port: 6666-6667, from: 10.77.0.200/32}
      - {port: 30080, from: 10.77.0.200/32}
      - {port: 8472, protocol: udp, from: 10.77.0.200/32}
      - {port: 100-40000, from: 10.77.0.201/32}
      - {port: 100-40000, protocol: udp, from: 10.77.0.201/32}`+nodeList(false, "m1", "w1"))
	must(c.firelay("render"))(t)
	machine := func(octet int) namespace {
		ns := newNamespace(t)
		t.Cleanup(func() { check(t, ns.remove()) })
		c.site.plug(t, ns, fmt.Sprintf("52:54:00:77:01:%02x", octet))
		ns.script(t, fmt.Sprintf("ip address add 10.77.0.%d/24 dev eth0 && ip address add fd00:77::%[1]d/64 dev eth0 nodad && ip link set eth0 up", octet))
		return ns
	}
	m1, named, ranged := machine(octet("m1")), machine(200), machine(201)
	root := must(ignite(c.site, freshRoot(t, "flatcar"), c.path("out/ignition/m1.ign")))(t)
	must(run(time.Minute, "", m1.command(withUsr(root, "chroot", root, "nft", "--file", "/etc/firelay/firewall.nft")...)...))(t)
	// As kube-proxy would for a pod on the host's network.
	m1.script(t, `nft 'table inet proxy { chain prerouting { type nat hook prerouting priority dstnat; tcp dport { 30080, 30081 } redirect to :9100; }; }'`)
	for _, port := range []string{"179", "2379", "2380", "6666", "6667", "9100", "10250"} {
		m1.serve(t, ":"+port, http.NotFound)
	}
	for _, port := range []string{"4789", "8472", "9100"} {
		echo(t, m1, ":"+port)
	}

	for _, probe := range []struct {
		who          string
		from         namespace
		network, to  string
		open, closed []string
	}{
		{"named", named, "tcp", address("m1"), []string{"10250", "6666", "6667", "30080"}, []string{"2379", "9100", "30081"}},
		{"named", named, "tcp", "fd00:77::11", []string{"10250"}, []string{"6666"}},
		{"named", named, "udp", address("m1"), []string{"8472"}, []string{"4789"}},
		{"ranged", ranged, "tcp", address("m1"), []string{"9100"}, []string{"179", "2379", "2380", "6666", "6667", "10250", "30080"}},
		{"ranged", ranged, "udp", address("m1"), []string{"9100"}, []string{"4789", "8472"}},
	} {
		for _, port := range probe.open {
			var err error
			for range 5 { // On a busy machine, an answer may come late.
				if err = knock(t, probe.from, probe.network, net.JoinHostPort(probe.to, port)); err == nil {
					break
				}
			}
			if err != nil {
				t.Errorf("%s port %s is closed to the %s source: %v", probe.network, port, probe.who, err)
			}
		}
		for _, port := range probe.closed {
			if knock(t, probe.from, probe.network, net.JoinHostPort(probe.to, port)) == nil {
				t.Errorf("%s port %s is open to the %s source", probe.network, port, probe.who)
			}
		}
	}
}

// echo answers each UDP packet, until the test ends.
func echo(t *testing.T, ns namespace, address string) {
	t.Helper()
	conn := must(inside(ns, func() (net.PacketConn, error) { return net.ListenPacket("udp4", address) }))(t)
	t.Cleanup(func() { check(t, conn.Close()) })
	go func() {
		for packet := make([]byte, 1); ; {
			_, sender, err := conn.ReadFrom(packet)
			if err != nil {
				return
			}
			_, _ = conn.WriteTo(packet, sender) // The sender notices.
		}
	}()
}

// knock succeeds if a TCP port takes a connection, or a UDP port answers.
func knock(t *testing.T, from namespace, network, address string) error {
	conn, err := from.dial(t.Context(), network, address)
	if err != nil {
		return err
	}
	defer conn.Close()
	if network == "udp" {
		_ = conn.SetDeadline(time.Now().Add(2 * time.Second)) // The socket is open.
		if _, err = conn.Write([]byte{0}); err == nil {
			_, err = conn.Read([]byte{0})
		}
	}
	return err
}
