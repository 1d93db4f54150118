package render_test

import (
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	tc "github.com/firelay-project/firelay/internal/testcluster"
)

var envItem = regexp.MustCompile(`- name: (\w+)\n +value: ["']?([^"'\n]*)["']?`)

// networkText returns a master's manifests and Calico files, with variables as NAME=value.
func networkText(t *testing.T, cluster string) (text string) {
	t.Helper()
	c := tc.New(t, tc.Head+cluster)
	c.Render()
	for path, entry := range c.Node("m1").Entries {
		if filepath.Dir(path) == "/etc/kubernetes/addons" || strings.Contains(filepath.Base(path), "calico") || path == "/etc/firelay/bootstrap.env" {
			text += string(entry.Data)
		}
	}
	return envItem.ReplaceAllString(text, "$1=$2")
}

func TestPodNetworks(t *testing.T) {
	const (
		ipv6       = `podCIDR: "fd00:2::/56", serviceCIDR: "fd00:3::/112"}` + "\nnodes: [{name: m1, role: master, ip: \"2001:db8::11\"}]"
		quiet      = "FELIX_USAGEREPORTINGENABLED=false"
		awaitsMTU  = `"require_mtu_file":true`
		noMigrator = "policyMigration:\n      enabled: Disabled"
		noRollout  = "FV_TEST=true"
		noIPv4Pool = "CALICO_IPV4POOL_CIDR=none"
		tunnelMTU  = `FELIX_MTUIFACEPATTERN=^flannel\.1$`
		guard      = "policyName: firelay-network-agents"
		cloudGuard = "policyName: firelay-cloud-controller"
		openStack  = "  cloudProvider: external\nopenstack: {authURL: 'https://keystone.example.com/v3', applicationCredentialID: id, applicationCredentialSecret: secret}\n"
	)
	for name, c := range map[string]struct {
		cluster    string
		has, lacks []string
	}{
		"unit": {
			tc.Nodes, []string{quiet, awaitsMTU, noMigrator, "DefaultDependencies=no", "/v1/ValidatingAdmissionPolicy ", "/v1/ValidatingAdmissionPolicyBinding"},
			[]string{noRollout, noIPv4Pool, tunnelMTU, guard, cloudGuard, "/v1/KubeControllersConfiguration"},
		},
		"unit with etcd": {"network: {calico: {datastore: etcd}}" + tc.Nodes, []string{quiet, awaitsMTU, noRollout}, []string{noMigrator}},
		"DaemonSet":      {"network: {calico: {deployment: daemonset}}" + tc.Nodes, []string{quiet, awaitsMTU, guard}, []string{noRollout, noMigrator, "/run/flannel"}},
		"explicit MTU":   {"network: {calico: {mtu: 1400}}" + tc.Nodes, []string{`"mtu":1400`}, []string{awaitsMTU}},
		"IPv6 only":      {"network: {" + ipv6, []string{quiet, awaitsMTU, noIPv4Pool, "CALICO_IPV6POOL_CIDR=fd00:2::/56"}, nil},
		"Canal": {
			"network: {plugin: canal}" + tc.Nodes, []string{quiet, awaitsMTU, "NO_DEFAULT_POOLS=true", tunnelMTU, "path: /run/flannel/subnet.env", guard},
			[]string{"POOL_CIDR"}, // Beside NO_DEFAULT_POOLS, it is fatal.
		},
		"flannel":   {"network: {plugin: flannel}" + tc.Nodes, []string{guard}, nil},
		"OpenStack": {openStack + "network: {plugin: none}" + tc.Nodes, []string{cloudGuard}, []string{guard}},
	} {
		t.Run(name, func(t *testing.T) {
			text := networkText(t, c.cluster)
			for _, part := range c.has {
				if !strings.Contains(text, part) {
					t.Errorf("no %q", part)
				}
			}
			for _, part := range c.lacks {
				if strings.Contains(text, part) {
					t.Errorf("has %q", part)
				}
			}
		})
	}
}
