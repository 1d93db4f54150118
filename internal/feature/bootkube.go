package feature

import (
	"encoding/base64"

	"github.com/firelay-project/firelay/internal/encode"
	"github.com/firelay-project/firelay/internal/pki"
	"github.com/firelay-project/firelay/internal/plan"
)

// Bootkube returns out/assets, in bootkube's layout. Where bootkube had one file
// for all masters, this has the first master's, or the first etcd member's.
func (a *Assets) Bootkube() map[string][]byte {
	p := a.plan
	first, name := p.Masters[0], string(p.Name)
	files := map[string][]byte{
		"auth/kubeconfig":          adminKubeconfig(a, "default", "admin"),
		"auth/" + name + "-config": adminKubeconfig(a, name, name+"-admin"),

		"bootstrap-manifests/bootstrap-apiserver.yaml":          a.File(first, "pods/kube-apiserver.yaml"),
		"bootstrap-manifests/bootstrap-controller-manager.yaml": a.File(first, "pods/kube-controller-manager.yaml"),
		"bootstrap-manifests/bootstrap-scheduler.yaml":          a.File(first, "pods/kube-scheduler.yaml"),
	}
	if p.EtcdIsPod() {
		files["bootstrap-manifests/bootstrap-etcd.yaml"] = a.File(first, "pods/etcd.yaml")
	}
	for name, file := range a.Manifests() {
		files["manifests/"+name] = file.Data
	}
	for name, generate := range clusterTLS {
		if text := generate(a); text != "" {
			files["tls/"+name] = []byte(text)
		}
	}
	add := func(holder *plan.Machine, leaves ...string) {
		for _, leaf := range leaves {
			pair := a.keys.Bundle.Leaves[pki.ID(holder, leaf)]
			files["tls/"+leaf+".crt"], files["tls/"+leaf+".key"] = []byte(pair.Cert), []byte(pair.Key)
		}
	}
	add(nil, "admin")
	add(first, "apiserver", "apiserver-kubelet-client", "front-proxy-client")
	if members := p.KubernetesEtcd.Members; len(members) > 0 {
		add(first, "etcd-client")
		add(members[0], "etcd/server", "etcd/peer")
	}
	return files
}

func adminKubeconfig(a *Assets, name, userName string) []byte {
	encoded := func(file string) string { return base64.StdEncoding.EncodeToString(tlsFile(a, nil, file)) }
	return encode.Kubeconfig(name, userName,
		object{"server": a.plan.AdminAPI().URL(), "certificate-authority-data": encoded("ca.crt")},
		object{"client-certificate-data": encoded("admin.crt"), "client-key-data": encoded("admin.key")})
}
