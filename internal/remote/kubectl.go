package remote

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"
)

// Workload is how far a DaemonSet or Deployment has been rolled out.
type Workload struct {
	Selector map[string]string
	Observed bool // Its controller has seen its latest change.
	// Counts of pods. Old ones are a Deployment's that have yet to go.
	Wanted, Updated, Available, Old int
}

// Workload asks a master about one in kube-system.
func (n Node) Workload(ctx context.Context, kind, name string) (Workload, error) {
	type object struct {
		Metadata struct{ Generation int }
		Spec     struct {
			Replicas int
			Selector struct{ MatchLabels map[string]string }
		}
		Status struct {
			ObservedGeneration                                              int
			Replicas, UpdatedReplicas, AvailableReplicas                    int // A Deployment's.
			DesiredNumberScheduled, UpdatedNumberScheduled, NumberAvailable int // A DaemonSet's.
		}
	}
	o, err := decode[object](ctx, n, "workload", `kubectl get "$1" "$2" -o json`, kind, name)
	return Workload{
		Selector:  o.Spec.Selector.MatchLabels,
		Observed:  o.Status.ObservedGeneration >= max(o.Metadata.Generation, 1),
		Wanted:    cmp.Or(o.Spec.Replicas, o.Status.DesiredNumberScheduled),
		Updated:   cmp.Or(o.Status.UpdatedReplicas, o.Status.UpdatedNumberScheduled),
		Available: cmp.Or(o.Status.AvailableReplicas, o.Status.NumberAvailable),
		Old:       o.Status.Replicas - o.Status.UpdatedReplicas,
	}, err
}

// Pod is one of a workload's.
type Pod struct {
	Name, Node string
	Ready      bool
	Leaving    bool   // It is being deleted.
	State      string // Why the pod failed or a container waits, or else the pod's phase.
}

// Pods asks a master for those in kube-system that have some labels.
func (n Node) Pods(ctx context.Context, selector map[string]string) (pods []Pod, err error) {
	type container struct {
		State struct{ Waiting struct{ Reason string } }
	}
	type list struct {
		Items []struct {
			Metadata struct{ Name, DeletionTimestamp string }
			Spec     struct{ NodeName string }
			Status   struct {
				Phase, Reason                            string
				Conditions                               conditions
				InitContainerStatuses, ContainerStatuses []container
			}
		}
	}
	var labels []string
	for _, key := range slices.Sorted(maps.Keys(selector)) {
		labels = append(labels, key+"="+selector[key])
	}
	found, err := decode[list](ctx, n, "pods", `kubectl get pods -l "$1" -o json`, strings.Join(labels, ","))
	for _, p := range found.Items {
		var waits string
		for _, c := range slices.Concat(p.Status.InitContainerStatuses, p.Status.ContainerStatuses) {
			waits = cmp.Or(waits, c.State.Waiting.Reason)
		}
		pods = append(pods, Pod{p.Metadata.Name, p.Spec.NodeName, p.Status.Conditions.ready().Status == True, p.Metadata.DeletionTimestamp != "", cmp.Or(p.Status.Reason, waits, p.Status.Phase)})
	}
	return pods, err
}
