package plan

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/firelay-project/firelay/config"
)

// companions are the versions that go with a minor release of Kubernetes. etcd,
// CoreDNS and pause are kubeadm's, except that etcd must reach 3.6.11 before 3.7.
var companions = map[int]struct{ etcd, coreDNS, pause, openStack string }{
	34: {"3.6.5", "v1.12.1", "3.10.1", "v1.34.1"},
	35: {"3.6.6", "v1.13.1", "3.10.1", "v1.35.0"},
	36: {"3.6.11", "v1.14.2", "3.10.2", "v1.36.0"},
	37: {"3.7.0", "v1.14.6", "3.10.2", "v1.36.0"},
}

const (
	calicoVersion     = "v3.32.1"
	cniPluginsVersion = "v1.9.1"
)

type image struct {
	reference string
	needed    bool
}

func (p *Plan) images() map[string]image {
	const k8s = "registry.k8s.io/"
	version, with := p.Kubernetes.Version.String(), companions[p.Kubernetes.Version.Minor]
	return map[string]image{
		"kube-apiserver":           {k8s + "kube-apiserver:" + version, true},
		"kube-controller-manager":  {k8s + "kube-controller-manager:" + version, true},
		"kube-scheduler":           {k8s + "kube-scheduler:" + version, true},
		"kube-proxy":               {k8s + "kube-proxy:" + version, p.Kubernetes.KubeProxy.Enabled},
		"pause":                    {k8s + "pause:" + with.pause, true},
		"etcd":                     {k8s + "etcd:" + with.etcd + "-0", p.EtcdIsPod() || len(p.CalicoEtcd.Members) > 0},
		"coredns":                  {k8s + "coredns/coredns:" + with.coreDNS, p.DNS.CoreDNS},
		"node-local-dns":           {k8s + "dns/k8s-dns-node-cache:1.26.8", p.DNS.NodeCache},
		"dns-autoscaler":           {k8s + "cpa/cluster-proportional-autoscaler:v1.10.3", p.DNS.Autoscaler},
		"metrics-server":           {k8s + "metrics-server/metrics-server:v0.9.0", p.Kubernetes.MetricsServer},
		"cloud-controller-manager": {k8s + "provider-os/openstack-cloud-controller-manager:" + with.openStack, p.OpenStack != nil},
		"haproxy":                  {"docker.io/library/haproxy:3.2.19-alpine", len(p.Masters) > 1 && slices.ContainsFunc(p.Machines, p.RunsAPIProxy)},
		"calico-node":              {"quay.io/calico/node:" + calicoVersion, p.UsesCalico()},
		"calico-cni":               {"quay.io/calico/cni:" + calicoVersion, p.UsesCalico()},
		"calico-kube-controllers":  {"quay.io/calico/kube-controllers:" + calicoVersion, p.UsesCalico()},
		"flannel":                  {"ghcr.io/flannel-io/flannel:v0.28.9", p.UsesFlannel()},
		"flannel-cni-plugin":       {"ghcr.io/flannel-io/flannel-cni-plugin:v1.9.1-flannel3", p.Network.Plugin == config.PluginFlannel},
	}
}

// NeededImages returns the images that this cluster runs, by name, with the user's replacements.
func (p *Plan) NeededImages() map[string]config.Image {
	needed := map[string]config.Image{}
	for name, image := range p.images() {
		if replacement, ok := p.Images[name]; ok {
			image.reference = string(replacement)
		}
		if image.needed {
			needed[name] = config.Image(image.reference)
		}
	}
	return needed
}

func (p *Plan) checkImageNames() (problems config.Problems) {
	known := p.images()
	for name := range p.Images {
		if _, ok := known[name]; !ok {
			problems = append(problems, p.Errorf("images."+name, "no image has this name; %s", config.Suggest(name, slices.Sorted(maps.Keys(known)))))
		}
	}
	return problems
}

// Download is a program or archive that a node fetches from its publisher.
type Download struct {
	Name        string
	URL         config.URL
	ChecksumURL config.URL
	Folder      string
	Members     []string // The programs to take from an archive; nil takes all.
}

// Downloads lists what a machine fetches.
func (p *Plan) Downloads(m *Machine) (list []Download) {
	for _, program := range []struct {
		name   string
		needed bool
	}{{"kubelet", m.HasKubelet()}, {"kubectl", m.IsMaster()}} {
		if program.needed {
			u := config.URL(fmt.Sprintf("https://dl.k8s.io/release/%s/bin/linux/%s/%s", p.Kubernetes.Version, m.Arch, program.name))
			list = append(list, Download{Name: program.name, URL: u, ChecksumURL: u + ".sha256", Folder: "/opt/bin"})
		}
	}
	if m.HasKubelet() {
		u := config.URL(fmt.Sprintf("https://github.com/containernetworking/plugins/releases/download/%s/cni-plugins-linux-%s-%[1]s.tgz", cniPluginsVersion, m.Arch))
		list = append(list, Download{Name: "cni-plugins", URL: u, ChecksumURL: u + ".sha256", Folder: "/opt/cni/bin"})
	}
	if p.KubernetesEtcd.Has(m) || p.CalicoEtcd.Has(m) {
		version := "v" + companions[p.Kubernetes.Version.Minor].etcd
		release := config.URL("https://github.com/etcd-io/etcd/releases/download/" + version)
		list = append(list, Download{
			Name: "etcd", URL: release + config.URL(fmt.Sprintf("/etcd-%s-linux-%s.tar.gz", version, m.Arch)),
			ChecksumURL: release + "/SHA256SUMS", Folder: "/opt/bin", Members: []string{"etcd", "etcdctl", "etcdutl"},
		})
	}
	return list
}

// AllDownloads lists every machine's downloads, each once, by URL.
func (p *Plan) AllDownloads() []Download {
	byURL, seen := map[config.URL]Download{}, map[Kind]bool{}
	for _, m := range p.Machines {
		if !seen[m.Kind()] {
			seen[m.Kind()] = true
			for _, d := range p.Downloads(m) {
				byURL[d.URL] = d
			}
		}
	}
	return slices.SortedFunc(maps.Values(byURL), func(a, b Download) int { return strings.Compare(string(a.URL), string(b.URL)) })
}

// MirrorPath is where a publisher's file lies in a mirror: under its host's name.
func MirrorPath(u config.URL) string { return strings.TrimPrefix(string(u), "https://") }

// Source returns the URL from which nodes get a publisher's file.
func (p *Plan) Source(u config.URL) config.URL {
	if p.Mirrors.Files == "" {
		return u
	}
	return p.Mirrors.Files + "/" + config.URL(MirrorPath(u))
}
