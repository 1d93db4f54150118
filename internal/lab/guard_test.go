//go:build e2e

package lab

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"
)

// nodeGuards gives a cluster the admission policies of the other networks and of
// OpenStack. It writes to nodes with the tokens that their pods on w1 would have.
func nodeGuards(t *testing.T, c *cluster) {
	for _, name := range []string{"20-network-guard.yaml", "20-cloud-guard.yaml"} {
		for _, dir := range must(renderedMatrix())(t) {
			if files := must(filepath.Glob(dir + "/out/assets/manifests/" + name))(t); len(files) > 0 {
				must(c.kubectl("apply", "-f", files[0]))(t)
				break
			}
		}
	}
	const flannel, calico, plugin, cloud, unbound = "flannel", "calico-node", "calico-cni-plugin", "cloud-controller-manager", "unbound"
	system := func(args ...string) string {
		return strings.TrimSpace(must(c.kubectl(append([]string{"-n", "kube-system"}, args...)...))(t))
	}
	tokens := map[string]string{}
	system("create", "clusterrole", "node-writer", "--verb=get,update,patch", "--resource=nodes,nodes/status")
	for _, account := range []string{flannel, calico, plugin, cloud} {
		system("create", "serviceaccount", account)
		system("create", "clusterrolebinding", "writer-"+account, "--clusterrole=node-writer", "--serviceaccount=kube-system:"+account)
		system("run", account, "--image="+workloadImage, "--restart=Never", fmt.Sprintf(`--overrides={"spec": {"nodeName": "w1", "serviceAccountName": %q}}`, account), "--command", "--", "busybox", "true")
		tokens[account] = system("create", "token", account, "--bound-object-kind=Pod", "--bound-object-name="+account)
	}
	tokens[unbound] = system("create", "token", flannel)
	as := func(account, input string, args ...string) (string, error) {
		return c.kubectlWith(input, append(args, "--kubeconfig=/dev/null", "--certificate-authority=out/assets/tls/ca.crt", "--token="+tokens[account])...)
	}
	patch := func(account, node, body string) (string, error) {
		return as(account, "", "patch", "node", node, "--subresource=status", "--dry-run=server", "-p", body)
	}

	const (
		master      = `{"metadata": {"labels": {"node-role.kubernetes.io/control-plane": ""}}}`
		zone        = `{"metadata": {"labels": {"topology.kubernetes.io/zone": "a"}}}`
		addresses   = `{"status": {"addresses": [{"type": "InternalIP", "address": "10.77.0.99"}]}}`
		networkUp   = `{"status": {"conditions": [{"type": "NetworkUnavailable", "status": "False", "reason": "IsUp", "lastHeartbeatTime": "2026-01-01T00:00:00Z"}]}}`
		flannelData = `{"metadata": {"annotations": {"flannel.alpha.coreos.com/backend-data": "{}", "flannel.alpha.coreos.com/public-ip": "10.77.0.21"}}}`
		calicoData  = `{"metadata": {"annotations": {"projectcalico.org/IPv4Address": null, "projectcalico.org/Interfaces": "[]"}}}`
	)
	for _, account := range []string{flannel, cloud} {
		eventually(t, "the policy for "+account, func() error { return refused(patch(account, "w1", master))("firelay-") })
	}
	for _, write := range []struct{ account, node, body, refusal string }{
		{flannel, "w1", flannelData, ""},
		{flannel, "w1", networkUp, ""},
		{calico, "w1", calicoData, ""},
		{calico, "w1", networkUp, ""},
		{cloud, "m1", zone, ""},
		{cloud, "m1", addresses, ""},
		{flannel, "m1", flannelData, "its own node"},
		{calico, "m1", networkUp, "its own node"},
		{unbound, "w1", flannelData, "its own node"},
		{calico, "w1", master, "labels"},
		{plugin, "w1", master, "labels"},
		{flannel, "w1", zone, "labels"},
		{flannel, "w1", `{"metadata": {"labels": null}}`, "labels"},
		{flannel, "w1", `{"metadata": {"finalizers": ["example.com/keep"]}}`, "finalizers"},
		{flannel, "w1", `{"metadata": {"ownerReferences": [{"apiVersion": "v1", "kind": "Node", "name": "gone", "uid": "1"}]}}`, "owners"},
		{flannel, "w1", calicoData, "annotations"},
		{calico, "w1", flannelData, "annotations"},
		{calico, "w1", `{"metadata": {"annotations": null}}`, "annotations"},
		{calico, "w1", `{"status": {"conditions": [{"type": "Ready", "status": "False"}]}}`, "NetworkUnavailable"},
		{calico, "w1", addresses, "kubelet"},
		{calico, "w1", `{"status": {"allocatable": {"pods": "1"}}}`, "kubelet"},
		{calico, "w1", `{"status": {"daemonEndpoints": {"kubeletEndpoint": {"Port": 1}}}}`, "kubelet"},
		{calico, "w1", `{"status": {"nodeInfo": {"kubeletVersion": "v1.0.0"}}}`, "kubelet"},
		{cloud, "m1", `{"metadata": {"labels": {"node-role.kubernetes.io/control-plane": null}}}`, "role"},
	} {
		output, err := patch(write.account, write.node, write.body)
		if write.refusal != "" {
			err = refused(output, err)("firelay-", write.refusal)
		}
		if err != nil {
			t.Errorf("%s writes %s to %s: %v", write.account, write.body, write.node, err)
		}
	}
	check(t, refused(as(calico, "", "patch", "node", "w1", "-p", `{"spec": {"unschedulable": true}}`))("firelay-"))
	check(t, refused(as(cloud, "", "taint", "node", "w1", "node-role.kubernetes.io/control-plane:NoSchedule"))("firelay-"))
	must(as(cloud, "", "patch", "node", "m1", "--dry-run=server", "-p", `{"spec": {"providerID": "openstack:///m1"}}`))(t)

	// Calico puts the whole node back, and tries again if the kubelet came between.
	eventually(t, "Calico's update", func() error {
		node := strings.Replace(system("get", "node", "w1", "-o", "json"), `"annotations": {`, `"annotations": {"projectcalico.org/ASNumber": "64600",`, 1)
		return gives(as(calico, node, "replace", "--raw=/api/v1/nodes/w1/status", "-f", "-"))("64600")
	})
	// Under systemd Calico acts as the node, which NodeRestriction holds to the same.
	for name, refusal := range map[string]string{"w1": "not allowed to modify labels", "m1": "not allowed to modify node"} {
		node := strings.Replace(system("get", "node", name, "-o", "json"), `"labels": {`, `"labels": {"node-role.kubernetes.io/lab": "",`, 1)
		check(t, refused(c.kubectlWith(node, "--as=system:node:w1", "--as-group=system:nodes", "replace", "--raw=/api/v1/nodes/"+name+"/status", "-f", "-"))(refusal))
	}

	applyManifests(t, c)
	if left := system("get", "validatingadmissionpolicies,validatingadmissionpolicybindings", "-o", "name"); strings.Contains(left, "firelay") {
		t.Errorf("policies that this cluster does not ship are not pruned:\n%s", left)
	}
}
