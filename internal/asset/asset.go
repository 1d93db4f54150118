// Package asset generates the files that fragments name with local:. A plan and
// its keys go in; bytes come out. Every value passes through an encoder for its
// format, so a user's text stays text.
package asset

import (
	"fmt"
	"strings"
	"sync"

	"github.com/firelay-project/firelay/config"
	"github.com/firelay-project/firelay/fragments"
	"github.com/firelay-project/firelay/internal/pki"
	"github.com/firelay-project/firelay/internal/plan"
)

// File is a generated file.
type File struct {
	Data   []byte
	Secret bool // In a tree, it gets mode 0600.
}

// Tree is a generated folder, by relative path.
type Tree map[string]File

// Set generates the files of one cluster. It is safe for concurrent use.
type Set struct {
	*plan.Plan
	keys      *pki.Result
	checksums map[config.URL]string
	images    map[string]config.Image

	// Manifests returns what bootstrap.service applies.
	Manifests func() Tree
}

// New returns the set for a plan. The checksums are those of firelay.lock.
func New(p *plan.Plan, keys *pki.Result, checksums map[config.URL]string) *Set {
	s := &Set{Plan: p, keys: keys, checksums: checksums, images: p.NeededImages()}
	s.Manifests = sync.OnceValue(s.manifests)
	return s
}

type generator func(*Set, *plan.Machine) []byte

// shared files are the same for all machines of one plan.Kind.
var shared = map[string]generator{
	"ssh/authorized_keys":    (*Set).authorizedKeys,
	"downloads":              (*Set).downloads,
	"sysctl.conf":            (*Set).sysctls,
	"trusted-cas.pem":        func(s *Set, _ *plan.Machine) []byte { return s.TrustedPEM },
	"containerd/config.toml": (*Set).containerdConfig,
	"firewall-rules.nft":     (*Set).firewallRules,
	"kubelet/kubeconfig":     (*Set).kubeletKubeconfig,
	"kubelet/config.yaml":    (*Set).kubeletConfig,
	"calico/calicoctl.cfg":   (*Set).calicoctlConfig,
	"api-proxy/haproxy.cfg":  func(s *Set, m *plan.Machine) []byte { return s.HAProxy(s.API(m).String()) },
	"pods/api-proxy.yaml":    staticPod("api-proxy"),

	"pods/kube-controller-manager.yaml":    staticPod("kube-controller-manager"),
	"pods/kube-scheduler.yaml":             staticPod("kube-scheduler"),
	"pods/etcd.yaml":                       staticPod("etcd"),
	"master/encryption.yaml":               (*Set).encryptionConfig,
	"master/scheduler.yaml":                (*Set).schedulerConfig,
	"master/bootstrap.env":                 (*Set).bootstrapEnv,
	"master/approver.env":                  (*Set).approverEnv,
	"master/bootstrap.kubeconfig":          masterKubeconfig("bootstrap"),
	"master/controller-manager.kubeconfig": masterKubeconfig("controller-manager"),
	"master/scheduler.kubeconfig":          masterKubeconfig("scheduler"),
}

// own files differ from machine to machine.
var own = map[string]generator{
	"node.env":                  (*Set).nodeEnv,
	"hostname":                  func(_ *Set, m *plan.Machine) []byte { return []byte(m.Name + "\n") },
	"ssh/host.key":              func(s *Set, m *plan.Machine) []byte { return []byte(s.keys.Bundle.HostKeys[m.Name].Private) },
	"ssh/host.pub":              func(s *Set, m *plan.Machine) []byte { return []byte(s.keys.Bundle.HostKeys[m.Name].Public) },
	"proxy.env":                 (*Set).proxyEnv,
	"install.env":               (*Set).installEnv,
	"kubelet/kubelet.env":       (*Set).kubeletEnv,
	"kubelet/register.env":      (*Set).registerEnv,
	"calico/calico.env":         (*Set).calicoUnitEnv,
	"calico/10-calico.conflist": (*Set).calicoUnitCNI,
	"pods/kube-apiserver.yaml":  staticPod("kube-apiserver"),
	"etcd/etcd.yaml":            func(s *Set, m *plan.Machine) []byte { return etcdConfig(s.KubernetesEtcd, m, s.etcdSettings()) },
	"etcd/member.env":           func(s *Set, m *plan.Machine) []byte { return s.memberEnv(s.KubernetesEtcd, m, s.Etcd.Config) },
	"calico-etcd/etcd.yaml":     func(s *Set, m *plan.Machine) []byte { return etcdConfig(s.CalicoEtcd, m, nil) },
	"calico-etcd/member.env":    func(s *Set, m *plan.Machine) []byte { return s.memberEnv(s.CalicoEtcd, m, nil) },
}

// IsOwn reports whether a file may differ between machines of one kind.
func IsOwn(name string) bool {
	if tlsName, isTLS := strings.CutPrefix(name, "tls/"); isTLS {
		return clusterTLS[tlsName] == nil
	}
	return own[name] != nil
}

// File returns a machine's file. Only built-in fragments name files, so an
// unknown name is a bug.
func (s *Set) File(m *plan.Machine, name string) []byte {
	switch folder, rest, _ := strings.Cut(name, "/"); {
	case shared[name] != nil:
		return shared[name](s, m)
	case own[name] != nil:
		return own[name](s, m)
	case folder == "tls":
		return s.tlsFile(m, rest)
	}
	return must(fragments.FS.ReadFile(name))
}

// Tree returns a machine's folder, and whether it may differ between machines of one kind.
func (s *Set) Tree(m *plan.Machine, name string) (tree Tree, isOwn bool) {
	switch name {
	case "manifests":
		return s.Manifests(), false
	case "containerd/certs.d":
		return s.registryHosts(), false
	case "networkd":
		return networkdFiles(m), true
	case "network-manager":
		return networkManagerFiles(m), true
	}
	panic(fmt.Sprintf("asset: no tree %q", name))
}

// must is for encoders and embedded files, which no valid input can make fail.
func must[T any](value T, err error) T {
	if err != nil {
		panic("asset: " + err.Error())
	}
	return value
}
