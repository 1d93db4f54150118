package rollout

import (
	"fmt"
	"slices"
)

// Component is a program whose version is bound to the others'.
type Component string

// The components, in the order in which they move.
const (
	Etcd       Component = "etcd"
	CalicoEtcd Component = "calico-etcd"
	APIServer  Component = "kube-apiserver"
	Kubelet    Component = "kubelet"
)

// Release is a major, minor and patch number. Its zero value means not known.
type Release [3]int

// Known is false for the zero value.
func (r Release) Known() bool { return r != Release{} }

// Before reports whether it is older than another.
func (r Release) Before(other Release) bool { return slices.Compare(r[:], other[:]) < 0 }

func (r Release) minor() int { return r[1] }

func (r Release) String() string {
	if !r.Known() {
		return "an unknown version"
	}
	return fmt.Sprintf("v%d.%d.%d", r[0], r[1], r[2])
}

// Move is a change of a component's version on a node.
type Move struct {
	Component Component
	From, To  Release
}

func (m Move) String() string { return fmt.Sprintf("%s from %s to %s", m.Component, m.From, m.To) }
