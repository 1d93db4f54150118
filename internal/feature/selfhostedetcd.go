package feature

import "github.com/firelay-project/firelay/internal/plan"

// selfHostedEtcd hands etcd's bootstrap pods to a DaemonSet. It restarts after the kubelet,
// since one that starts with no etcd cannot learn of the self-hosted pods.
func selfHostedEtcd(p *plan.Plan) Feature {
	member := memberPod(p, p.KubernetesEtcd, true)
	return Feature{
		On:        p.EtcdIsPod(),
		Shared:    Files{"pods/etcd.yaml": member.static},
		Manifests: []Manifest{{Name: "30-etcd", Make: member.daemonSet}},
		Images:    []Image{member.image.onMasters()},
		Readers:   []Reader{{Name: "pod/etcd", With: kubeDir + "bootstrap-manifests/etcd.yaml", Reads: memberFiles(p.KubernetesEtcd), Turn: Early}},
		Healthy:   Health{Workloads: []Workload{{Kind: DaemonSet, Name: member.name, Vital: true}}},
	}
}
