package config_test

import (
	"fmt"
	"regexp"
	"strings"
	"testing"

	"github.com/firelay-project/firelay/config"
	"github.com/firelay-project/firelay/fragments"
)

func TestOpenPortsThatMaySurprise(t *testing.T) {
	for allow, want := range map[string]string{
		"ports: [{port: 9100}, {port: 10250, protocol: udp}]":                    "",
		"ports: [{port: 2379-2380, from: 198.51.100.0/24}]":                      "",
		"ports: [{port: 10000-11000}, {port: 10250, from: 198.51.100.0/24}]":     "",
		"ports: [{port: 20000-40000}]":                                           "",
		"ssh: [], ports: [{port: 22, from: 198.51.100.0/24}]":                    "",
		"nodePorts: [], ports: [{port: 30080-30089}]":                            "",
		"nodePorts: 10.0.0.0/8, ports: [{port: 20000-40000, from: 10.9.0.0/16}]": "",
		"ports: [{port: 2379}]":                                                  "7:27: warning: network.firewallAllow.ports[0]: opens etcd to every address",
		"ports: [{port: 10250, from: [198.51.100.0/24, '::/0']}]":                "ports[0]: opens the kubelet to every address",
		"ports: [{port: 1000-9000}]":                                             "7:34: warning: network.firewallAllow.ports[0].port: a range leaves the cluster's own ports closed, here 2379, 2380, 6666, 6667;",
		"ports: [{port: 8000-9000, protocol: udp}]":                              "closed, here 8472;",
		"nodePorts: 198.51.100.0/24, ports: [{port: 20000-40000}]":               "ports[0].port: a range that goes beyond the node ports, 30000-32767, does not open them",
		"ports: [{port: 30080, from: 198.51.100.0/24}]":                          "ports[0].from: narrows nothing, since network.firewallAllow.nodePorts opens this to every address",
		"ports: [{port: 22, from: 198.51.100.0/24}]":                             "network.firewallAllow.ssh opens this",
		"ports: [{port: 6443, from: 198.51.100.0/24}]":                           "network.firewallAllow.api opens this",
	} {
		_, problems := config.Parse("cluster.yaml", []byte(withNodes("network:\n  nodeCIDR: 192.0.2.0/24\n  firewall: true\n  firewallAllow: {"+allow+"}")))
		if problems.Err() != nil || len(problems) != min(len(want), 1) || !strings.Contains(problems.Error(), want) {
			t.Errorf("%s: want only %q, got:\n%v", allow, want, problems)
		}
	}
}

// Whatever the rules drop, an entry must be able to open.
func TestEachDroppedPortIsKnown(t *testing.T) {
	rules, _ := fragments.FS.ReadFile("files/firewall.nft")
	drops := regexp.MustCompile(`(tcp|udp) dport \{ (.*) \} drop`).FindAllStringSubmatch(string(rules), -1)
	if len(drops) != 2 {
		t.Fatalf("found %d rules that drop ports", len(drops))
	}
	for _, drop := range drops {
		var known []string
		for port := uint16(1); port != 0; port++ {
			if open := (config.OpenPort{Protocol: config.Protocol(drop[1]), Port: config.PortRange{First: port, Last: port}}); open.ClusterService() != "" {
				known = append(known, fmt.Sprint(port))
			}
		}
		if got := strings.Join(known, ", "); got != drop[2] {
			t.Errorf("%s: the rules drop %s, and config knows %s", drop[1], drop[2], got)
		}
	}
}
