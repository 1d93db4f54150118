package compose

import (
	"path"

	"github.com/firelay-project/firelay/config"
	"github.com/firelay-project/firelay/internal/plan"
)

type condition func(*plan.Plan, *plan.Machine) bool

// Builtin is a built-in fragment.
type Builtin struct {
	File    string // Below fragments/, without .bu.
	When    string // The condition in words, for the manual.
	applies condition
}

// Name is what disable: calls the fragment.
func (b Builtin) Name() string { return path.Base(b.File) }

type (
	cluster = *plan.Plan
	machine = *plan.Machine
)

func always(cluster, machine) bool         { return true }
func named(_ cluster, m machine) bool      { return !m.Pool }
func kubelet(_ cluster, m machine) bool    { return m.HasKubelet() }
func master(_ cluster, m machine) bool     { return m.IsMaster() }
func signer(p cluster, m machine) bool     { return m.IsMaster() && p.MastersSign() }
func member(p cluster, m machine) bool     { return p.KubernetesEtcd.Has(m) }
func ownLink(_ cluster, m machine) bool    { return !m.Link.IsZero() }
func hasSSHKeys(p cluster, _ machine) bool { return len(p.SSH.AuthorizedKeys) > 0 }
func hasProxy(p cluster, _ machine) bool   { return p.Proxy.Enabled() }
func hasCAs(p cluster, _ machine) bool     { return len(p.TrustedCAs) > 0 }

func on(os config.OSName, also condition) condition {
	return func(p cluster, m machine) bool { return m.OS.Name == os && also(p, m) }
}

// Builtins lists the fragments of a node's config in the order in which they are merged.
var Builtins = []Builtin{
	{"base/node", "always", always},
	{"base/hostname", "named nodes", named},
	{"base/ssh-keys", "ssh.authorizedKeys", hasSSHKeys},
	{"base/ssh-host-key", "named nodes", named},
	{"base/downloads", "always", always},
	{"base/trusted-cas", "trustedCAs", hasCAs},
	{"base/proxy", "proxy", hasProxy},
	{"base/kernel", "masters and workers", kubelet},
	{"base/containerd", "masters and workers", kubelet},
	{"base/registry-mirrors", "mirrors.registries", func(p cluster, m machine) bool { return m.HasKubelet() && len(p.Mirrors.Registries) > 0 }},

	{"os/flatcar", "Flatcar masters and workers", on(config.Flatcar, kubelet)},
	{"os/flatcar-no-reboots", "Flatcar", on(config.Flatcar, always)},
	{"os/flatcar-proxy", "Flatcar with a proxy", on(config.Flatcar, hasProxy)},
	{"os/fcos", "Fedora CoreOS", on(config.FCOS, always)},
	{"os/fcos-no-reboots", "Fedora CoreOS", on(config.FCOS, always)},
	{"os/fcos-proxy", "Fedora CoreOS with a proxy", on(config.FCOS, hasProxy)},
	{"os/cloud-init", "cloud-init", on(config.CloudInit, always)},

	{"base/kubelet", "masters and workers", kubelet},
	{"base/kubelet-identity", "named masters and workers", func(_ cluster, m machine) bool { return m.HasKubelet() && !m.Pool }},
	{"base/kubelet-first-cert", "named masters and workers with no ip", func(p cluster, m machine) bool {
		return m.HasKubelet() && !m.Pool && p.RequestsServingCert(m)
	}},
	{"worker/pool", "pools", func(_ cluster, m machine) bool { return m.Pool }},
	{"worker/api-proxy", "several masters: workers without an endpoint, and self-hosted masters", cluster.RunsAPIProxy},

	{"etcd/etcd-tools", "members of either etcd", func(p cluster, m machine) bool { return member(p, m) || p.CalicoEtcd.Has(m) }},
	{"etcd/etcd-member", "etcd members", member},
	{"etcd/etcd", "etcd members, unless self-hosted", func(p cluster, m machine) bool { return member(p, m) && !p.EtcdIsPod() }},
	{"etcd/etcd-account", "the same, outside Flatcar", func(p cluster, m machine) bool {
		return member(p, m) && !p.EtcdIsPod() && m.OS.Name != config.Flatcar
	}},
	{"etcd/etcd-pod", "self-hosted etcd members", func(p cluster, m machine) bool { return member(p, m) && p.EtcdIsPod() }},
	{"etcd/etcd-snapshots", "etcd members", member},
	{"etcd/calico-etcd", "masters, when they run Calico's etcd", func(p cluster, m machine) bool { return p.CalicoEtcd.Has(m) }},

	{"master/control-plane", "masters", master},
	{"master/static-pods", "masters, unless self-hosted", func(p cluster, m machine) bool { return m.IsMaster() && !p.SelfHosted() }},
	{"master/bootstrap", "masters", master},
	{"master/self-hosted", "self-hosted masters", func(p cluster, m machine) bool { return m.IsMaster() && p.SelfHosted() }},
	{"master/ca-key", "masters, unless Vault signs", signer},
	{"master/approver", "masters, unless Vault signs", signer},

	{"network/networkd", "Flatcar nodes with a link", on(config.Flatcar, ownLink)},
	{"network/network-manager", "Fedora CoreOS nodes with a link", on(config.FCOS, ownLink)},
	{"network/calico", "Calico under systemd", func(p cluster, m machine) bool { return m.HasKubelet() && p.CalicoIsUnit() }},
	{"network/calico-etcd-client", "Calico's etcd datastore", func(p cluster, m machine) bool { return m.HasKubelet() && p.CalicoUsesEtcd() }},
	{"network/firewall", "network.firewall", func(p cluster, _ machine) bool { return p.Network.Firewall }},
}

// InstallerBuiltins lists the fragments of the config that installs a node to disk.
var InstallerBuiltins = []Builtin{
	{"base/ssh-keys", "ssh.authorizedKeys", hasSSHKeys},
	{"base/trusted-cas", "trustedCAs", hasCAs},
	{"base/proxy", "proxy", hasProxy},
	{"os/fcos", "Fedora CoreOS", on(config.FCOS, always)},
	{"install/install-flatcar", "Flatcar nodes with an installDisk", on(config.Flatcar, always)},
	{"install/install-fcos", "Fedora CoreOS nodes with an installDisk", on(config.FCOS, always)},
}
