# Under systemd, calico-node and the CNI plugin act as the node; in a DaemonSet, as service accounts.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: "calico-node"}
rules:
  - apiGroups: [""]
    resources: [endpoints, namespaces, nodes, pods, serviceaccounts, services]
    verbs: [get, list, watch]
  - apiGroups: [""]
    resources: [nodes/status]
    verbs: [patch, update]
  - apiGroups: [""]
    resources: [pods/status]
    verbs: [patch]
  - apiGroups: [discovery.k8s.io]
    resources: [endpointslices]
    verbs: [list, watch]
  - apiGroups: [networking.k8s.io]
    resources: [networkpolicies]
    verbs: [list, watch]
  - apiGroups: [policy.networking.k8s.io]
    resources: [clusternetworkpolicies]
    verbs: [list, watch]
  - apiGroups: [apps]
    resources: [daemonsets]
    verbs: [get]
  - apiGroups: [kubevirt.io]
    resources: [virtualmachineinstancemigrations]
    verbs: [get, list, watch]
  - apiGroups: [crd.projectcalico.org]
    resources: ["*"]
    verbs: [get, list, watch]
  - apiGroups: [crd.projectcalico.org]
    resources: [bgpconfigurations, clusterinformations, felixconfigurations, ippools]
    verbs: [create, update]
  - apiGroups: [crd.projectcalico.org]
    resources: [tiers, ipamconfigs]
    verbs: [create]
  - apiGroups: [crd.projectcalico.org]
    resources: [caliconodestatuses]
    verbs: [update]
  - apiGroups: [crd.projectcalico.org]
    resources: [blockaffinities, ipamblocks, ipamhandles]
    verbs: [create, update, delete]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: "calico-cni-plugin"}
rules:
  - apiGroups: [""]
    resources: [namespaces, nodes, pods]
    verbs: [get]
  - apiGroups: [""]
    resources: [pods/status]
    verbs: [patch]
  - apiGroups: [kubevirt.io]
    resources: [virtualmachineinstances, virtualmachines]
    verbs: [get]
  - apiGroups: [crd.projectcalico.org]
    resources: [clusterinformations, ippools, ipreservations]
    verbs: [get, list]
  - apiGroups: [crd.projectcalico.org]
    resources: [blockaffinities, ipamblocks, ipamhandles, ipamconfigs]
    verbs: [get, list, create, update, delete]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: "calico-node"}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: "calico-node"}
subjects:
  - !value nodeSubject
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: "calico-cni-plugin"}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: "calico-cni-plugin"}
subjects:
  - !value pluginSubject
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: "calico-tier-getter"}
rules:
  - apiGroups: [projectcalico.org]
    resources: [tiers]
    verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: "calico-tier-getter"}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: "calico-tier-getter"}
subjects:
  - {apiGroup: rbac.authorization.k8s.io, kind: User, name: "system:kube-controller-manager"}
