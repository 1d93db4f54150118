package remote

import (
	"context"
	"time"
)

// asKubelet asks the API as the node's kubelet does, since only masters have kubectl.
const asKubelet = `cert=/var/lib/kubelet/pki/kubelet-client-current.pem
key=$cert
grep -q bootstrap-kubeconfig /etc/firelay/kubelet.env || { cert=/etc/kubernetes/kubelet/client.crt && key=${cert%crt}key; }
server=$(sed -n 's/^ *server: //p' /etc/kubernetes/kubelet/kubeconfig)
get --cacert /etc/kubernetes/pki/ca.crt --cert "$cert" --key "$key" "$server/$1"`

// ReachesAPI fails if the kubelet's way to the API, or its certificate, does.
func (n Node) ReachesAPI(ctx context.Context) error {
	_, err := n.run(ctx, "reach", asKubelet, "version")
	return err
}

// Condition is one of a Kubernetes object's.
type Condition struct {
	Type    string
	Status  ConditionStatus
	Message string
}

// ConditionStatus is whether a condition holds.
type ConditionStatus string

// Two of the statuses. A node's are Unknown once its kubelet has been silent for long.
const (
	True    ConditionStatus = "True"
	Unknown ConditionStatus = "Unknown"
)

type conditions []Condition

func (all conditions) ready() Condition {
	for _, c := range all {
		if c.Type == "Ready" {
			return c
		}
	}
	return Condition{}
}

// Heartbeat returns when the kubelet last renewed its lease, by its own clock.
func (n Node) Heartbeat(ctx context.Context) (time.Time, error) {
	type lease struct{ Spec struct{ RenewTime time.Time } }
	l, err := decode[lease](ctx, n, "heartbeat", asKubelet, "apis/coordination.k8s.io/v1/namespaces/kube-node-lease/leases/"+string(n.Machine.Name))
	return l.Spec.RenewTime, err
}

// Ready returns the node's condition of that name.
func (n Node) Ready(ctx context.Context) (Condition, error) {
	type node struct {
		Status struct{ Conditions conditions }
	}
	own, err := decode[node](ctx, n, "ready", asKubelet, "api/v1/nodes/"+string(n.Machine.Name))
	return own.Status.Conditions.ready(), err
}
