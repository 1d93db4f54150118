package asset

import (
	"fmt"
	"maps"
	"slices"

	"github.com/firelay-project/firelay/internal/encode"
	"github.com/firelay-project/firelay/internal/plan"
)

// podSpec defines a component once. For a machine it is a static pod's spec;
// for nil, that of a workload on all masters.
func (s *Set) podSpec(name string, m *plan.Machine) documents {
	hosted := m == nil
	values := object{"name": name, "image": s.images[name], "hosted": hosted, "marker": "static/" + name}
	if hosted {
		values["marker"] = "hosted/" + name
	}
	template := name
	switch name {
	case "kube-apiserver":
		values["flags"], values["anonymous"], values["portOnly"] = s.apiServerFlags(m), s.allowsAnonymous(), !s.allowsAnonymous()
		maps.Copy(values, s.trustVolumes())
	case "kube-controller-manager":
		template, values["port"], values["flags"] = "elected", 10257, s.controllerManagerFlags()
	case "kube-scheduler":
		template, values["port"], values["flags"] = "elected", 10259, s.schedulerFlags()
	case "api-proxy":
		values["image"], values["shortNames"] = s.images["haproxy"], slices.ContainsFunc(s.Masters, needsSearchDomain)
	case s.KubernetesEtcd.Name:
		maps.Copy(values, s.etcdPodValues(s.KubernetesEtcd, hosted))
	case s.CalicoEtcd.Name:
		template = "etcd"
		maps.Copy(values, s.etcdPodValues(s.CalicoEtcd, false))
	}
	return fill("pods/"+template, values)
}

func (s *Set) etcdPodValues(etcd plan.Etcd, gated bool) object {
	return object{
		"image": s.images["etcd"], "port": etcd.HealthPort, "gated": gated, "gateImage": s.images["pause"],
		"flags":     []string{"--config-file=/run/" + etcd.Name + "/etcd.yaml"},
		"keyFolder": "/etc/" + etcd.Name + "/pki", "configFolder": "/run/" + etcd.Name, "dataFolder": "/var/lib/" + etcd.Name,
	}
}

func (s *Set) trustVolumes() object {
	var mounts, volumes []object
	for i, folder := range s.TrustFolders() {
		name := fmt.Sprintf("system-cas-%d", i)
		mounts = append(mounts, object{"name": name, "mountPath": folder, "readOnly": true})
		volumes = append(volumes, object{"name": name, "hostPath": object{"path": folder}})
	}
	return object{"trustMounts": mounts, "trustVolumes": volumes}
}

func staticPod(name string) generator {
	return func(s *Set, m *plan.Machine) []byte {
		return encode.YAML(fill("static-pod", object{"name": name, "spec": s.podSpec(name, m)})...)
	}
}

func (s *Set) masterDaemonSet(name string) documents {
	rolling := object{"maxUnavailable": 1}
	if name == "kube-apiserver" && len(s.Masters) == 1 { // Nothing could start the new pod once the only one is gone.
		rolling = object{"maxUnavailable": 0, "maxSurge": 1}
	}
	return fill("master-daemonset", object{"name": name, "rollingUpdate": rolling, "spec": s.podSpec(name, nil)})
}

func (s *Set) masterDeployment(name string) documents {
	return fill("master-deployment", object{"name": name, "replicas": len(s.Masters), "spec": s.podSpec(name, nil)})
}
