package plan_test

import (
	"fmt"
	"net/netip"
	"slices"
	"testing"

	"github.com/firelay-project/firelay/internal/plan"
)

func TestWhereEachReachesTheAPI(t *testing.T) {
	const first, local, balancer = "192.0.2.11:6443", "127.0.0.1:6443", "api.example.com:6443"
	for _, c := range []struct{ text, operator, master, worker, proxies string }{
		{"", first, local, first, "[]"},
		{selfHosted, first, local, first, "[]"},
		{moreMasters + etcdNode, first, local, local, "[w1]"},
		{moreMasters + selfHosted, first, "127.0.0.1:16443", local, "[m1 w1 m2 m3]"},
		{moreMasters + "controlPlane: {endpoint: api.example.com}\n", balancer, local, balancer, "[]"},
	} {
		p := planOf(t, c.text)
		proxies := slices.DeleteFunc(slices.Clone(p.Machines), func(m *plan.Machine) bool { return !p.RunsAPIProxy(m) })
		got := []string{p.AdminAPI().String(), p.API(find(t, p, "m1")).String(), p.API(find(t, p, "w1")).String(), fmt.Sprint(names(proxies))}
		if want := []string{c.operator, c.master, c.worker, c.proxies}; !slices.Equal(got, want) {
			t.Errorf("with %q\ngot  %q\nwant %q", c.text, got, want)
		}
	}
}

func TestServiceAddressesFollowTheRange(t *testing.T) {
	p := planOf(t, "network: {serviceCIDR: 172.20.4.0/22}\n")
	if got := p.DNSService().String(); got != "172.20.4.10" || !slices.Contains(p.SharedAPIHosts(), "172.20.4.1") {
		t.Errorf("DNS is at %s, and the API answers to %q", got, p.SharedAPIHosts())
	}
}

func TestNodeRangesAreGuessedOnlyIfNotGiven(t *testing.T) {
	for text, want := range map[string]string{
		"": "[192.0.2.0/24]",
		"  - {name: m2, role: master, ip: 198.51.100.7}\n  - {name: m3, role: master, ip: 192.0.2.13}\n": "[192.0.2.0/24 198.51.100.0/24]",
		"network: {link: {interface: eth0, subnet: 192.0.2.0/26}}\n":                                     "[192.0.2.0/26]",
		"network: {nodeCIDR: 192.0.0.0/16, link: {interface: eth0, subnet: 192.0.2.0/26}}\n":             "[192.0.0.0/16]",
	} {
		if got := fmt.Sprint([]netip.Prefix(planOf(t, text).NodeRanges())); got != want {
			t.Errorf("with %q the ranges are %s, want %s", text, got, want)
		}
	}
}

// Otherwise adding a worker would change every node's config.
func TestNoProxyNamesNoOtherWorker(t *testing.T) {
	p := planOf(t, etcdNode+"  - {name: w2, role: worker, ip: 198.51.100.22}\nproxy: {https: 'http://proxy.example.com:3128', noProxy: [localhost, .corp.example.com]}\n")
	list := p.NoProxy(find(t, p, "w1"))
	for entry, want := range map[string]bool{
		"m1": true, "192.0.2.11": true, "e1": true, "w1": true, "192.0.2.0/24": true, ".corp.example.com": true,
		"w2": false, "198.51.100.22": false, "": false,
	} {
		if slices.Contains(list, entry) != want {
			t.Errorf("want %q listed: %t, in %q", entry, want, list)
		}
	}
	if len(slices.Compact(slices.Sorted(slices.Values(list)))) != len(list) {
		t.Errorf("an entry stands twice in %q", list)
	}
}
