package update

import (
	"fmt"
	"slices"
)

// etcd 3.7 may only follow this release, or a later one.
var etcdBefore37 = Release{3, 6, 11}

func (n *Node) move(c Component) (Move, bool) {
	i := slices.IndexFunc(n.Moves, func(m Move) bool { return m.Component == c })
	if i < 0 {
		return Move{}, false
	}
	return n.Moves[i], true
}

// checkVersions refuses what etcd or Kubernetes forbid. Servers go up one minor release at a time and never down.
// The nodes that stay as they are have no moves.
func (u *Updater) checkVersions(nodes []*Node) error {
	for _, n := range nodes {
		for _, m := range n.Moves {
			if err := checkMove(n, m, nodes); err != nil {
				return err
			}
		}
	}
	return u.checkKubelets(nodes)
}

func checkMove(n *Node, m Move, all []*Node) error {
	name := n.Machine.Name
	switch {
	case m.Component == Kubelet || !m.From.known() || !m.To.known():
		return nil
	case m.To.minor() < m.From.minor():
		return fmt.Errorf("%s runs %s %s, which cannot go back to %s; restore a snapshot onto new machines instead", name, m.Component, m.From, m.To)
	}
	for _, peer := range all {
		switch runs := peer.runs[m.Component]; {
		case !runs.known():
		case m.To.minor() > runs.minor()+1:
			return fmt.Errorf("%s runs %s %s, which cannot skip a minor release; update to %d.%d first", peer.Machine.Name, m.Component, runs, runs[0], runs.minor()+1)
		case m.Component != APIServer && m.To.minor() > etcdBefore37.minor() && runs.before(etcdBefore37):
			return fmt.Errorf("%s runs %s %s, and %s may only follow %s or later; first render and update with Kubernetes 1.36, which brings that",
				peer.Machine.Name, m.Component, runs, m.To, etcdBefore37)
		}
	}
	return nil
}

// checkKubelets keeps each kubelet from getting ahead of an API server that it may reach:
// a master's own, or any of them for a worker.
func (u *Updater) checkKubelets(nodes []*Node) error {
	masters := map[string]*Node{}
	for _, n := range nodes {
		if n.Machine.IsMaster() {
			masters[string(n.Machine.Name)] = n
		}
	}
	for _, n := range nodes {
		kubelet, moves := n.move(Kubelet)
		if !moves || kubelet.To.minor() <= kubelet.From.minor() {
			continue
		}
		for _, m := range u.Plan.Masters {
			if n.Machine.IsMaster() && m != n.Machine {
				continue
			}
			var api Release
			if master := masters[string(m.Name)]; master != nil {
				api = master.runs[APIServer]
				if move, moves := master.move(APIServer); moves && move.To.known() {
					api = move.To
				} else if moves && (!api.known() || kubelet.To.minor() <= api.minor()+1) { // Its tag does not say. The workers wait until it has.
					continue
				}
			}
			if api.minor() < kubelet.To.minor() {
				return fmt.Errorf("the kubelet of %s would be %s, and may not be newer than the API server of %s, at %s\n"+
					"update the masters first, reinstall any that needs it, and check what images pins", n.Machine.Name, kubelet.To, m.Name, api)
			}
		}
	}
	return nil
}
