package asset

import (
	"github.com/firelay-project/firelay/internal/pki"
	"github.com/firelay-project/firelay/internal/plan"
)

// Folder returns out/assets, in bootkube's layout. Where bootkube had one file
// for all masters, this has the first master's, or the first etcd member's.
func (s *Set) Folder() map[string][]byte {
	first, name := s.Masters[0], string(s.Name)
	files := map[string][]byte{
		"auth/kubeconfig":          s.adminKubeconfig("default", "admin"),
		"auth/" + name + "-config": s.adminKubeconfig(name, name+"-admin"),

		"bootstrap-manifests/bootstrap-apiserver.yaml":          s.File(first, "pods/kube-apiserver.yaml"),
		"bootstrap-manifests/bootstrap-controller-manager.yaml": s.File(first, "pods/kube-controller-manager.yaml"),
		"bootstrap-manifests/bootstrap-scheduler.yaml":          s.File(first, "pods/kube-scheduler.yaml"),
	}
	if s.EtcdIsPod() {
		files["bootstrap-manifests/bootstrap-etcd.yaml"] = s.File(first, "pods/etcd.yaml")
	}
	for name, file := range s.Manifests() {
		files["manifests/"+name] = file.Data
	}
	for name, generate := range clusterTLS {
		if text := generate(s); text != "" {
			files["tls/"+name] = []byte(text)
		}
	}
	add := func(holder *plan.Machine, leaves ...string) {
		for _, leaf := range leaves {
			pair := s.keys.Bundle.Leaves[pki.ID(holder, leaf)]
			files["tls/"+leaf+".crt"], files["tls/"+leaf+".key"] = []byte(pair.Cert), []byte(pair.Key)
		}
	}
	add(nil, "admin")
	add(first, "apiserver", "apiserver-kubelet-client", "front-proxy-client")
	if members := s.KubernetesEtcd.Members; len(members) > 0 {
		add(first, "etcd-client")
		add(members[0], "etcd/server", "etcd/peer")
	}
	return files
}
