package rollout

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/firelay-project/firelay/internal/plan"
)

// etcd 3.7 may only follow this release, or a later one.
var etcdBefore37 = Release{3, 6, 11}

func (s *State) move(c Component) (Move, bool) {
	i := slices.IndexFunc(s.Moves, func(m Move) bool { return m.Component == c })
	if i < 0 {
		return Move{}, false
	}
	return s.Moves[i], true
}

// checkVersions refuses what etcd or Kubernetes forbid. Servers go up one minor release at a time and never down.
// The nodes that stay as they are have no moves.
func (c *Cluster) checkVersions(nodes []*State) error {
	for _, n := range nodes {
		for _, m := range n.Moves {
			if err := c.checkMove(n, m, nodes); err != nil {
				return err
			}
		}
	}
	return c.checkKubelets(nodes)
}

func (c *Cluster) checkMove(n *State, m Move, all []*State) error {
	name := n.Machine.Name
	switch {
	case m.Component == Kubelet || !m.From.Known() || !m.To.Known():
		return nil
	case m.To.minor() < m.From.minor():
		return fmt.Errorf("%s runs %s %s, which cannot go back to %s; restore a snapshot onto new machines instead", name, m.Component, m.From, m.To)
	}
	for _, o := range c.objects {
		const mostBehind = 3
		if kubelet := ReleaseIn(" " + o.Kubelet); m.Component == APIServer && kubelet.Known() && m.IsMinor() && m.To.minor() > kubelet.minor()+mostBehind {
			return fmt.Errorf("the kubelet of %s is %s, which is too old for an API server of %s; update that node first, or remove it", o.Name, kubelet, m.To)
		}
	}
	for _, peer := range all {
		switch runs := peer.Runs[m.Component]; {
		case !runs.Known():
		case m.To.minor() > runs.minor()+1:
			return fmt.Errorf("%s runs %s %s, which cannot skip a minor release; update to %d.%d first", peer.Machine.Name, m.Component, runs, runs[0], runs.minor()+1)
		case m.Component != APIServer && m.To.minor() > etcdBefore37.minor() && runs.Before(etcdBefore37):
			return fmt.Errorf("%s runs %s %s, and %s may only follow %s or later; first render and update with Kubernetes 1.36, which brings that",
				peer.Machine.Name, m.Component, runs, m.To, etcdBefore37)
		}
	}
	return nil
}

// checkKubelets keeps each kubelet from getting ahead of an API server that it may reach:
// a master's own, or any of them for a worker.
func (c *Cluster) checkKubelets(nodes []*State) error {
	byMachine := map[*plan.Machine]*State{}
	for _, n := range nodes {
		byMachine[n.Machine] = n
	}
	for _, n := range nodes {
		kubelet, moves := n.move(Kubelet)
		if !moves || kubelet.To.minor() <= kubelet.From.minor() {
			continue
		}
		for _, m := range c.Plan.Masters {
			master := cmp.Or(byMachine[m], &State{Machine: m}) // Of one that does not answer, nothing is known.
			var err error
			reaches := !n.Machine.IsMaster() || m == n.Machine
			if master.Unfinished && !master.Pending && (reaches || c.Plan.SelfHosted()) { // There, an undo takes every API server back.
				err = fmt.Errorf("%s has an update that was cut short, whose undoing could take an API server back\nfinish that one first", m.Name)
			} else if reaches {
				err = master.admits(kubelet.To)
			}
			if err != nil {
				return fmt.Errorf("the kubelet of %s would be %s, and %w", n.Machine.Name, kubelet.To, err)
			}
		}
	}
	return nil
}

// admits reports whether, after its own step, a master's API server is new enough for a kubelet.
func (s *State) admits(kubelet Release) error {
	api := s.Runs[APIServer]
	move, moves := s.move(APIServer)
	switch {
	case moves && move.To.Known():
		api = move.To
	case moves && (!api.Known() || kubelet.minor() <= api.minor()+1): // Its tag does not say. The workers wait until it has.
		return nil
	}
	if api.minor() < kubelet.minor() {
		return fmt.Errorf("may not be newer than the API server of %s, at %s\n"+
			"update the masters first, reinstall any that needs it, and check what images pins", s.Machine.Name, api)
	}
	return nil
}
