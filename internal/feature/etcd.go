package feature

import (
	"github.com/firelay-project/firelay/config"
	"github.com/firelay-project/firelay/internal/encode"
	"github.com/firelay-project/firelay/internal/plan"
)

// etcd holds Kubernetes' data. Its members run as units, unless selfHostedEtcd runs them.
func etcd(p *plan.Plan) Feature {
	cluster := p.KubernetesEtcd
	members := Machines(cluster.Has)
	units := members.provided(!p.EtcdIsPod())
	anyMember := func(m *plan.Machine) bool { return cluster.Has(m) || p.CalicoEtcd.Has(m) }
	notFlatcar := func(m *plan.Machine) bool { return m.OS.Name != config.Flatcar }
	version := "v" + release(p).etcd
	publisher := config.URL("https://github.com/etcd-io/etcd/releases/download/" + version)
	return Feature{
		On: true,
		Fragments: []Fragment{
			{File: "etcd/etcd-tools", When: "members of either etcd", For: anyMember},
			{File: "etcd/etcd-member", When: "etcd members", For: members},
			{File: "etcd/etcd", When: "etcd members, unless self-hosted", For: units},
			{File: "etcd/etcd-account", When: "the same, outside Flatcar", For: units.and(notFlatcar)},
			{File: "etcd/etcd-pod", When: "self-hosted etcd members", For: members.provided(p.EtcdIsPod())},
			{File: "etcd/etcd-snapshots", When: "etcd members", For: members},
		},
		Own: Files{
			"etcd/etcd.yaml":  func(_ *Assets, m *plan.Machine) []byte { return etcdConfig(cluster, m, etcdSettings(p)) },
			"etcd/member.env": func(_ *Assets, m *plan.Machine) []byte { return memberEnv(p, cluster, m, p.Etcd.Config) },
		},
		Downloads: []Download{{
			Name: "etcd", URL: publisher + config.URL("/etcd-"+version+"-linux-{arch}.tar.gz"), ChecksumURL: publisher + "/SHA256SUMS",
			Folder: "/opt/bin", Members: []string{"etcd", "etcdctl", "etcdutl"}, For: anyMember,
		}},
		Ports: []Port{tcp(members, cluster.ClientPort, cluster.PeerPort)},
		APIFlags: func() config.Args {
			return config.Args{
				"etcd-servers": encode.Join(cluster.URLs, ","), "etcd-cafile": pkiDir + "etcd-ca.crt",
				"etcd-certfile": pkiDir + "etcd-client.crt", "etcd-keyfile": pkiDir + "etcd-client.key",
			}
		},
		Units:   []string{"etcd-prepare.service", "etcd.service", "etcd-snapshot.timer"},
		Readers: []Reader{memberUnit("etcd-prepare.service", cluster), memberUnit("etcd.service", cluster)},
		Healthy: Health{Servers: []Server{memberServer(cluster)}},
	}
}

func memberFiles(etcd plan.Etcd) []string {
	folder := "/etc/" + etcd.Name
	return append(pairs(folder+"/pki/server", folder+"/pki/peer"), folder+"/pki/ca.crt", folder+"/etcd.yaml")
}

func memberUnit(name string, etcd plan.Etcd) Reader {
	return unit(name, append(memberFiles(etcd), "/opt/bin/firelay-etcd")...).runs("etcd").early()
}

func memberServer(etcd plan.Etcd) Server {
	return Server{Name: etcd.Name, With: "/etc/firelay/" + etcd.Name + ".env"}
}

// memberPod runs a member of either etcd. A gated one waits for the keeper once it is hosted.
func memberPod(p *plan.Plan, etcd plan.Etcd, gated bool) pod {
	return pod{etcd.Name, "etcd", newImage(p, "etcd", kubernetesRegistry+"etcd:"+release(p).etcd+"-0"), func(_ *Assets, m *plan.Machine) object {
		return object{
			"port": etcd.HealthPort, "gated": gated && m == nil, "gateImage": pauseImage(p).Reference,
			"flags":     []string{"--config-file=/run/" + etcd.Name + "/etcd.yaml"},
			"keyFolder": "/etc/" + etcd.Name + "/pki", "configFolder": "/run/" + etcd.Name, "dataFolder": "/var/lib/" + etcd.Name,
		}
	}}
}
