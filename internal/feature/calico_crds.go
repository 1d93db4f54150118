package feature

import "strings"

// calicoKinds lists Calico's kinds, with the defaults in their specs that Calico relies on.
var calicoKinds = []struct {
	kind, plural       string
	namespaced, status bool
	defaults           object
}{
	{kind: "BGPConfiguration", plural: "bgpconfigurations", defaults: object{"logSeverityScreen": "Info", "serviceLoadBalancerAggregation": "Enabled"}},
	{kind: "BGPFilter", plural: "bgpfilters"},
	{kind: "BGPPeer", plural: "bgppeers"},
	{kind: "BlockAffinity", plural: "blockaffinities"},
	{kind: "CalicoNodeStatus", plural: "caliconodestatuses"},
	{kind: "ClusterInformation", plural: "clusterinformations"},
	{kind: "FelixConfiguration", plural: "felixconfigurations", defaults: object{"nftablesMode": "Auto"}},
	{kind: "GlobalNetworkPolicy", plural: "globalnetworkpolicies", defaults: object{"tier": "default"}},
	{kind: "GlobalNetworkSet", plural: "globalnetworksets"},
	{kind: "HostEndpoint", plural: "hostendpoints"},
	{kind: "IPAMBlock", plural: "ipamblocks", defaults: object{"sequenceNumber": 0}},
	{kind: "IPAMConfig", plural: "ipamconfigs"},
	{kind: "IPAMHandle", plural: "ipamhandles"},
	{kind: "IPPool", plural: "ippools", defaults: object{"assignmentMode": "Automatic"}},
	{kind: "IPReservation", plural: "ipreservations"},
	{kind: "KubeControllersConfiguration", plural: "kubecontrollersconfigurations", status: true, defaults: object{
		"healthChecks": "Enabled", "controllers": object{"loadBalancer": object{"assignIPs": "AllServices"}, "node": object{"leakGracePeriod": "15m0s"}},
	}},
	{kind: "NetworkPolicy", plural: "networkpolicies", namespaced: true, defaults: object{"tier": "default"}},
	{kind: "NetworkSet", plural: "networksets", namespaced: true},
	{kind: "StagedGlobalNetworkPolicy", plural: "stagedglobalnetworkpolicies", defaults: object{"stagedAction": "Set", "tier": "default"}},
	{kind: "StagedKubernetesNetworkPolicy", plural: "stagedkubernetesnetworkpolicies", namespaced: true, defaults: object{"stagedAction": "Set"}},
	{kind: "StagedNetworkPolicy", plural: "stagednetworkpolicies", namespaced: true, defaults: object{"stagedAction": "Set", "tier": "default"}},
	{kind: "Tier", plural: "tiers"},
	{kind: "ClusterNetworkPolicy", plural: "clusternetworkpolicies", status: true},
}

func calicoCRDs(*Assets) (docs documents) {
	for _, k := range calicoKinds {
		values := object{
			"group": calicoGroup, "version": "v1", "kind": k.kind, "plural": k.plural, "scope": "Cluster",
			"annotations": nil, "subresources": nil, "schema": openSchema(nil),
		}
		if strings.HasPrefix(k.kind, "ClusterNetwork") { // Kubernetes' own kind, which Calico watches.
			values["group"], values["version"] = "policy.networking.k8s.io", "v1alpha2"
			values["annotations"] = object{"api-approved.kubernetes.io": "https://github.com/kubernetes-sigs/network-policy-api/pull/347"}
		}
		if k.namespaced {
			values["scope"] = "Namespaced"
		}
		if k.status {
			values["subresources"] = object{"status": object{}}
		}
		if k.defaults != nil {
			values["schema"] = openSchema(object{"spec": k.defaults})
		}
		values["name"] = k.plural + "." + values["group"].(string)
		docs = append(docs, fill("calico-crd", values)...)
	}
	return docs
}

// openSchema accepts any object, and gives it the defaults.
func openSchema(defaults object) object {
	properties := object{}
	for name, value := range defaults {
		switch value := value.(type) {
		case object:
			properties[name] = openSchema(value)
		case int:
			properties[name] = object{"type": "integer", "default": value}
		default:
			properties[name] = object{"type": "string", "default": value}
		}
	}
	schema := object{"type": "object", "x-kubernetes-preserve-unknown-fields": true}
	if len(properties) > 0 {
		schema["properties"] = properties
	}
	return schema
}
