//go:build e2e

package lab

import "testing"

// No node, pod or Service has an IPv4 address.
func TestIPv6Alone(t *testing.T) {
	queue(t, mediumLane)
	c := newCluster(t, `
fragments: [quick-link.bu]
network:
  plugin: flannel
  podCIDR: "fd00:2::/56"
  serviceCIDR: "fd00:3::/112"
  nodeCIDR: "fd00:77::/64"
  firewall: true
  link: {interface: eth0, subnet: "fd00:77::/64", gateway: "fd00:77::1", dns: "fd00:77::1"}
controlPlane: {schedulable: true}
mirrors:
  files: http://[fd00:77::1]:8000
  registries:
    registry.k8s.io: &mirror {url: "http://[fd00:77::1]:5000"}
    docker.io: *mirror
    ghcr.io: *mirror
nodes:
  - {name: m1, role: master, ip: "fd00:77::11"}
  - {name: m2, role: master, ip: "fd00:77::12"}
  - {name: w1, role: worker, ip: "fd00:77::21"}`)
	defer c.explainOnFailure(t)
	c.address = address6
	c.allowSSH(t)
	c.up(t, "m1", "m2", "w1")
	podsTalk(t, c, "w1", "m1", 1450)
	c.logsAndExec(t, "near")
	check(t, gives(c.node("w1").run("ip -4 -o address show scope global | wc -l"))("0\n"))
	must(c.firelay("certs", "renew"))(t)
	must(c.firelay("update", "--yes"))(t)
}
