package config

import (
	"slices"
	"strings"
)

// validate checks what no single value shows.
func (r *report) validate() {
	if r.Version != FormatVersion {
		r.errorf("version", "this firelay reads format %d; write \"version: %d\", or upgrade firelay", FormatVersion, FormatVersion)
	}
	r.validateOS(r.OS, "os")
	r.validateKubernetes()
	r.validateEtcd()
	r.validateNetwork()
	r.validateCalico()
	r.validateDNS()
	r.validateMachines()
	r.validatePKI()
	r.validateSite()
	r.validateOpenStack()
}

// refuse reports each of the fields that the file sets, since it would do nothing.
func (r *report) refuse(reason string, fields ...string) {
	for _, field := range fields {
		if r.IsSet(field) {
			r.errorf(field, "has no effect %s; remove it", reason)
		}
	}
}

var channels = map[OSName][]string{
	Flatcar: {"stable", "beta", "alpha", "lts"},
	FCOS:    {"stable", "testing", "next"},
}

func (r *report) validateOS(os OS, field string) {
	switch {
	case os.Name == CloudInit:
		r.refuse("with cloud-init, where you choose the image", field+".channel", field+".version")
	case channels[os.Name] == nil:
	case !slices.Contains(channels[os.Name], string(os.Channel)):
		r.errorf(field+".channel", "%s has no channel %q; %s", os.Name, os.Channel, Suggest(string(os.Channel), channels[os.Name]))
	case os.Name == FCOS && strings.Count(string(os.Version), ".") != 3:
		r.errorf(field+".version", "Fedora CoreOS needs an exact release; write one such as %s", stableRelease[FCOS])
	case os.Name == Flatcar && strings.Count(string(os.Version), ".") == 3:
		r.errorf(field+".version", "%s is no Flatcar release; write one such as %s", os.Version, stableRelease[Flatcar])
	case os.Version == "current" && r.Boot.LocalAssets:
		r.errorf(field+".version", "boot.localAssets needs an exact release; write one such as %s", stableRelease[Flatcar])
	case os.Name == Flatcar:
		r.checkContainerd(os.Version, field+".version")
	}
}

// flatcarContainerd gives the containerd of Flatcar's major releases, and the
// last minor release of Kubernetes for which containerd's makers list it.
var flatcarContainerd = map[string]struct {
	version   string
	lastMinor int
}{"4081": {"1.7", 35}, "4459": {"2.0", 34}, "4593": {"2.1", 35}, "4790": {"2.2", 36}}

// advisedContainerd is the first containerd 2 that is listed for a minor release of Kubernetes.
var advisedContainerd = map[int]string{35: "2.1.5", 36: "2.2", 37: "2.3"}

func (r *report) checkContainerd(flatcar OSVersion, field string) {
	major, _, _ := strings.Cut(string(flatcar), ".")
	minor := r.Kubernetes.Version.Minor
	if has, known := flatcarContainerd[major]; known && minor > has.lastMinor && minor <= NewestMinor {
		r.warnf(field, "Flatcar %s has containerd %s, which is not listed for Kubernetes 1.%d; choose a release with containerd %s or later",
			flatcar, has.version, minor, advisedContainerd[minor])
	}
}

func (r *report) validateEtcd() {
	if external := r.Etcd.External; external != nil {
		r.refuse("with an external etcd", "etcd.deployment", "etcd.config", "etcd.keepSnapshots", "pki.etcdCA", "pki.vault.mounts.etcd")
		r.validateEtcdURLs("etcd.external.endpoints", external.Endpoints)
		if r.Count(RoleEtcd) > 0 {
			r.errorf("etcd.external", "there are also nodes with the etcd role; use one or the other")
		}
		return
	}
	if r.Etcd.KeepSnapshots < 1 {
		r.errorf("etcd.keepSnapshots", "must be at least 1; to take none, put etcd-snapshots under disable")
	}
	r.refuse("because firelay sets it for each member", "etcd.config.name", "etcd.config.data-dir", "etcd.config.initial-cluster", "etcd.config.initial-cluster-state")
	if members := r.Count(r.EtcdRole()); members > 0 && members%2 == 0 {
		r.warnf("nodes", "%d etcd members survive no more failures than %d do; use an odd number", members, members-1)
	}
	switch {
	case r.Etcd.Deployment != EtcdSelfHosted:
	case r.ControlPlane.Mode != ModeSelfHosted:
		r.errorf("etcd.deployment", "self-hosted etcd needs controlPlane.mode: self-hosted; set that, or use systemd")
	case r.Count(RoleEtcd) > 0:
		r.errorf("etcd.deployment", "self-hosted etcd runs on the masters; remove the etcd nodes, or use systemd")
	default:
		r.warnf("etcd.deployment", "self-hosted etcd is experimental; use systemd for data that you cannot lose")
	}
}

func (r *report) validateEtcdURLs(field string, urls []URL) {
	if len(urls) == 0 {
		r.errorf(field, "is empty; list at least one URL")
	}
	for i, u := range urls {
		if parsed := u.Parsed(); parsed.Scheme != "https" || parsed.Port() == "" || parsed.Path != "" || parsed.User != nil {
			r.errorf(index(field, i), "etcd is reached over TLS at a host and port; write a URL such as https://etcd1.example.com:2379")
		}
	}
}

func (r *report) validatePKI() {
	if !r.CalicoUsesEtcd() {
		r.refuse("unless Calico's datastore is etcd", "pki.calicoCA", "pki.vault.mounts.calico")
	}
	vault := r.PKI.Vault
	if vault == nil {
		return
	}
	r.refuse("when Vault signs", "pki.ca", "pki.etcdCA", "pki.calicoCA")
	used := map[VaultPath]string{}
	for _, mount := range []struct {
		key    string
		path   VaultPath
		needed bool
	}{
		{"kubernetes", vault.Mounts.Kubernetes, true}, {"frontProxy", vault.Mounts.FrontProxy, true},
		{"etcd", vault.Mounts.Etcd, r.Etcd.External == nil}, {"calico", vault.Mounts.Calico, r.CalicoUsesEtcd()},
	} {
		field := "pki.vault.mounts." + mount.key
		if mount.path == "" && mount.needed {
			r.errorf(field, "is required; name the PKI mount of this CA")
		} else if other := used[mount.path]; other != "" && mount.path != "" {
			r.errorf(field, "is also the mount of %s, so its certificates would open both; give each CA its own", other)
		}
		used[mount.path] = mount.key
	}
	const noKey = "with Vault, masters hold no CA key and cannot sign for kubelets"
	if len(r.Pools) > 0 {
		r.errorf("pools", "%s, so a pool's nodes could not join; list them under nodes", noKey)
	}
	for _, setting := range []string{"rotateCertificates", "serverTLSBootstrap"} {
		if r.Kubernetes.Kubelet.Config[setting] == true {
			r.errorf("kubernetes.kubelet.config."+setting, "%s; remove it, and renew with `firelay certs renew`", noKey)
		}
	}
	for i, n := range r.Nodes {
		if n.Role != RoleEtcd && len(n.IP) == 0 && slices.ContainsFunc(r.Nodes, func(n Node) bool { return n.Role != RoleEtcd && len(n.IP) > 0 }) {
			r.errorf(index("nodes", i)+".ip", "%s, so all are reached by address or all by name; give every node an ip, or none", noKey)
			break
		}
	}
}
