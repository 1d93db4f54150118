package upkeep

import (
	"context"
	"net/netip"
	"net/url"

	"github.com/firelay-project/firelay/config"
	"github.com/firelay-project/firelay/internal/feature"
	"github.com/firelay-project/firelay/internal/plan"
)

// Strangers returns the machines that are in the cluster and not in its file, as Kubernetes and etcd know them.
// Pool is set for a node of a pool.
func (r *Remover) Strangers(ctx context.Context) (map[config.Name]*plan.Machine, error) {
	strangers := map[config.Name]*plan.Machine{}
	add := func(name config.Name, role config.Role, addr netip.Addr) *plan.Machine {
		m := &plan.Machine{Node: config.Node{Name: name, Role: role}}
		if addr.IsValid() {
			m.IP = config.Addrs{addr}
		}
		if !r.Plan.Has(name) {
			strangers[name] = m
		}
		return m
	}
	r.ReadObjects(ctx, r.API())
	objects, err := r.Objects()
	if err != nil {
		return nil, err
	}
	for name, o := range objects {
		role := config.RoleWorker
		if _, isMaster := o.Labels[feature.ControlPlaneRole]; isMaster {
			role = config.RoleMaster
		}
		add(name, role, o.Address).Pool = o.Labels[feature.PoolLabel] != ""
	}
	if planned := r.Plan.KubernetesEtcd; len(planned.Members) > 0 {
		etcd, err := r.Etcd(ctx, planned, planned.Members)
		if err != nil {
			return nil, err
		}
		for _, member := range etcd.List {
			var name config.Name
			peer, err := url.Parse(member.PeerURLs[0])
			if err == nil && name.UnmarshalText([]byte(member.Name)) == nil && strangers[name] == nil {
				addr, _ := netip.ParseAddr(peer.Hostname()) // Without one, its name resolves.
				add(name, config.RoleEtcd, addr)
			}
		}
	}
	return strangers, nil
}
