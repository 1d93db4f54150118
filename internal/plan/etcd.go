package plan

import (
	"slices"

	"github.com/firelay-project/firelay/config"
)

// Etcd is one etcd cluster: Kubernetes' or Calico's.
type Etcd struct {
	Name                             string // Of its folders, pods and files.
	ClientPort, PeerPort, HealthPort uint16
	Members                          []*Machine
	URLs                             []config.URL // Where clients reach it.
}

func (p *Plan) planEtcd() {
	p.KubernetesEtcd = Etcd{Name: "etcd", ClientPort: 2379, PeerPort: 2380, HealthPort: 2381}
	if external := p.Etcd.External; external != nil {
		p.KubernetesEtcd.URLs = external.Endpoints
	} else {
		p.KubernetesEtcd.runOn(p.withRole(p.EtcdRole()))
	}
	p.CalicoEtcd = Etcd{Name: "calico-etcd", ClientPort: 6666, PeerPort: 6667, HealthPort: 6668, URLs: p.Network.Calico.EtcdEndpoints}
	if p.CalicoUsesEtcd() && len(p.CalicoEtcd.URLs) == 0 {
		p.CalicoEtcd.runOn(p.Masters)
	}
}

func (e *Etcd) runOn(members []*Machine) {
	e.Members = members
	for _, m := range members {
		e.URLs = append(e.URLs, config.URL(m.At(e.ClientPort).URL()))
	}
}

// Has reports whether the machine is a member.
func (e Etcd) Has(m *Machine) bool { return slices.Contains(e.Members, m) }

// PeerName is the common name of the members' peer certificates. No other may join.
func (e Etcd) PeerName() string { return e.Name + ":peer" }

// Etcds returns both etcd clusters. One that is external or unused has no members.
func (p *Plan) Etcds() []Etcd { return []Etcd{p.KubernetesEtcd, p.CalicoEtcd} }

// EtcdIsPod reports whether Kubernetes' etcd runs in pods.
func (p *Plan) EtcdIsPod() bool { return p.Etcd.Deployment == config.EtcdSelfHosted }
