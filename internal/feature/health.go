package feature

import "github.com/firelay-project/firelay/config"

// Health is how to tell that a feature works.
type Health struct {
	Servers   []Server
	Workloads []Workload
}

// Server is a program on a node that has to answer before another node may be stopped.
type Server struct {
	Name string
	// With is a file on the nodes that run it. The plan cannot say: a node may await a reinstall.
	With string
	// URL answers with success while it is healthy. A member of etcd has none, and is asked by its Name.
	URL config.URL
	// CA and Client are paths on the node, the second without .crt and .key. With none, nothing is verified.
	CA, Client string
}

// Workload is a DaemonSet or Deployment in kube-system that has to be rolled out.
type Workload struct {
	Kind WorkloadKind
	Name string
	// Vital is set for the control plane, without which a change has not succeeded.
	Vital bool
}

// WorkloadKind is the kind of a workload.
type WorkloadKind string

// The kinds of workloads.
const (
	DaemonSet  WorkloadKind = "DaemonSet"
	Deployment WorkloadKind = "Deployment"
)

func rolledOut(kind WorkloadKind, name string) Health {
	return Health{Workloads: []Workload{{Kind: kind, Name: name}}}
}
