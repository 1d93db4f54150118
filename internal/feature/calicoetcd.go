package feature

import "github.com/firelay-project/firelay/internal/plan"

// calicoEtcd runs an etcd of Calico's own on the masters.
func calicoEtcd(p *plan.Plan) Feature {
	cluster := p.CalicoEtcd
	member := memberPod(p, cluster, false)
	return Feature{
		On:        len(cluster.Members) > 0,
		Fragments: []Fragment{{File: "etcd/calico-etcd", When: "masters, when they run Calico's etcd", For: cluster.Has}},
		Own: Files{
			"calico-etcd/etcd.yaml":  func(_ *Assets, m *plan.Machine) []byte { return etcdConfig(cluster, m, nil) },
			"calico-etcd/member.env": func(_ *Assets, m *plan.Machine) []byte { return memberEnv(p, cluster, m, nil) },
		},
		Manifests: []Manifest{{Name: "50-calico-etcd", Make: member.daemonSet}},
		Images:    []Image{member.image.onMasters()},
		Ports:     []Port{tcp(cluster.Has, cluster.ClientPort, cluster.PeerPort)},
		Units:     []string{"calico-etcd-prepare.service"},
		Readers:   []Reader{memberUnit("calico-etcd-prepare.service", cluster), {Name: "pod/calico-etcd", Reads: []string{"/etc/calico-etcd"}}},
		Healthy:   Health{Servers: []Server{memberServer(cluster)}, Workloads: []Workload{{Kind: DaemonSet, Name: member.name}}},
	}
}
