package testremote

import (
	"encoding/json"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"
	"sync"

	"github.com/firelay-project/firelay/internal/remote"
)

// Kubernetes is an API with nodes and pods. An evicted pod is gone at once.
type Kubernetes struct {
	sync.Mutex
	Nodes map[string]*NodeObject
	Pods  []Pod
	Down  bool
}

// NodeObject is a Node.
type NodeObject struct {
	CordonedBy string
	NotReady   bool
	Taint      string // A key that repels pods.
	Kubelet    string
}

// Pod is one in the namespace default.
type Pod struct {
	Name, Node string
	Owner      string // The kind of its controller.
	Guarded    bool   // A disruption budget keeps it.
}

// Answer returns what a command would print, if it is one for the API.
func (k *Kubernetes) Answer(c remote.Command) (results string, isAPI bool, err error) {
	k.Lock()
	defer k.Unlock()
	var items []string
	switch {
	case !slices.Contains([]string{"nodes", "node", "patch", "pods-on", "evict"}, c.Name):
		return "", false, nil
	case k.Down:
		return "", true, Failure("connection refused")
	case c.Name == "node":
		return k.node(path.Base(c.Args[0])), true, nil
	case c.Name == "patch":
		return "", true, k.patch(k.Nodes[c.Args[0]], c.Args[1], c.Args[2])
	case c.Name == "evict":
		return k.evict(string(c.Input)), true, nil
	case c.Name == "nodes":
		for _, name := range slices.Sorted(maps.Keys(k.Nodes)) {
			items = append(items, k.node(name))
		}
	default:
		for _, p := range k.Pods {
			if strings.HasSuffix(c.Args[0], "%3D"+p.Node) {
				items = append(items, fmt.Sprintf(`{"metadata":{"namespace":"default","name":%q,"uid":%[1]q,"ownerReferences":[{"kind":%q,"controller":%t}]}}`, p.Name, p.Owner, p.Owner != ""))
			}
		}
	}
	return `{"items":[` + strings.Join(items, ",") + "]}", true, nil
}

func (k *Kubernetes) node(name string) string {
	n, ready, taints := k.Nodes[name], "True", ""
	if n == nil {
		return ""
	} else if n.NotReady {
		ready = "Unknown"
	}
	if n.Taint != "" {
		taints = fmt.Sprintf(`{"key":%q,"effect":"NoSchedule"}`, n.Taint)
	}
	return fmt.Sprintf(`{"metadata":{"name":%q,"managedFields":[{"manager":%q,"fieldsV1":{"f:spec":{"f:unschedulable":{}}}},{"manager":"kubelet","fieldsV1":{"f:spec":{}}}]},
		"spec":{"unschedulable":%t,"taints":[%s]},"status":{"conditions":[{"type":"Ready","status":%q}],"nodeInfo":{"kubeletVersion":%q}}}`,
		name, n.CordonedBy, n.CordonedBy != "", taints, ready, n.Kubelet)
}

// A field changes hands only when its value does.
func (k *Kubernetes) patch(n *NodeObject, by, text string) error {
	var patch struct{ Spec struct{ Unschedulable bool } }
	err := json.Unmarshal([]byte(text), &patch)
	if !patch.Spec.Unschedulable {
		n.CordonedBy = ""
	} else if n.CordonedBy == "" {
		n.CordonedBy = by
	}
	return err
}

func (k *Kubernetes) evict(asked string) (refusals string) {
	for _, f := range remote.Records(asked) {
		i := slices.IndexFunc(k.Pods, func(p Pod) bool { return p.Name == f[0] })
		if k.Pods[i].Guarded {
			refusals += f[0] + "\tCannot evict pod as it would violate the pod's disruption budget.\n"
		} else {
			k.Pods = slices.Delete(k.Pods, i, i+1)
		}
	}
	return refusals
}
