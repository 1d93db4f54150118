package status

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strconv"
	"time"

	"github.com/firelay-project/firelay/internal/plan"
	"github.com/firelay-project/firelay/internal/remote"
)

const netcheck = "firelay-netcheck"

// The master keeps the pods for as long as we keep it waiting, so they go even if we are killed.
const netcheckScript = `trap '' HUP PIPE
clean() { timeout 90 firelay-kubectl -n kube-system delete daemonset,service,configmap -l k8s-app=firelay-netcheck --cascade=foreground --timeout=20s; }
clean &>/dev/null
said=$(head -c "$1" | firelay-kubectl apply -f - 2>&1) && ask
made=$?
clean &>/dev/null
kubectl delete pods -l k8s-app=firelay-netcheck --force --wait=false &>/dev/null # Those of a node that is down.
((made == 0)) || { echo "$said" >&2 && false; }`

// CheckNetwork runs a pod on each node, has some nodes call them, and adds what fails to a report.
func (e *Examiner) CheckNetwork(ctx context.Context, chosen []*plan.Machine, report *Report) error {
	api := remote.API{Runner: e.Runner}
	var sources []*plan.Machine
	for _, m := range e.Plan.Machines {
		isDown := func(n *Node) bool { return n.Name == m.Name && n.Reachable != nil && !*n.Reachable }
		if own := e.Object(m); own == nil || slices.ContainsFunc(report.Nodes, isDown) {
			continue
		} else if own.IsReady() && slices.Contains(chosen, m) {
			sources = append(sources, m)
		}
		if m.IsMaster() {
			api.Masters = append(api.Masters, m)
		}
	}
	var found []Finding
	var failure error
	manifest := e.Features.NetworkCheck()
	_, err := api.Run(ctx, remote.Command{
		Name: "netcheck", Script: netcheckScript, Args: []string{strconv.Itoa(len(manifest))}, Input: manifest, Grace: 2 * time.Minute,
		Answer: func(ctx context.Context, _ []string) bool {
			found, failure = e.probeAll(ctx, api, sources)
			return true
		},
	})
	if err := errors.Join(err, failure); err != nil {
		found = append(found, Finding{"network", "it could not be checked: " + brief(err.Error()), "firelay status"})
	}
	report.Problems = append(report.Problems, found...)
	report.Healthy = len(report.Problems) == 0
	return context.Cause(ctx)
}

// awaitPods returns the pods by the order of their nodes, and names each Ready node that has none in time.
func (e *Examiner) awaitPods(ctx context.Context, api remote.API) (ready []remote.Pod, found []Finding, err error) {
	objects, _ := e.Objects()
	for deadline := time.Now().Add(4 * e.Patience); ; time.Sleep(time.Second) {
		pods, err := api.Pods(ctx, map[string]string{"k8s-app": netcheck})
		if err != nil {
			return nil, nil, err
		}
		ready, found = nil, nil
		for _, name := range slices.Sorted(maps.Keys(objects)) {
			pod := remote.Pod{State: "it was not made"}
			if i := slices.IndexFunc(pods, func(p remote.Pod) bool { return p.Node == name && !p.Leaving }); i >= 0 {
				pod = pods[i]
			}
			if pod.Ready {
				ready = append(ready, pod)
			} else if objects[name].IsReady() {
				found = append(found, Finding{string(name), "a new pod does not get ready there: " + brief(pod.State+" "+pod.Why), "kubectl get events -n kube-system"})
			}
		}
		if len(found) == 0 || time.Now().After(deadline) {
			return ready, found, nil
		}
	}
}
