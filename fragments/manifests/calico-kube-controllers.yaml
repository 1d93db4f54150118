# With the etcd datastore it runs on a master, with that master's certificate.
apiVersion: v1
kind: ServiceAccount
metadata: {name: calico-kube-controllers, namespace: kube-system}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: "calico-kube-controllers"}
rules:
  - apiGroups: [""]
    resources: [namespaces, nodes, pods, serviceaccounts]
    verbs: [get, list, watch]
  - apiGroups: [""]
    resources: [services, services/status]
    verbs: [get, list, watch, update]
  - apiGroups: [networking.k8s.io]
    resources: [networkpolicies]
    verbs: [get, list, watch]
  - apiGroups: [apps]
    resources: [daemonsets, deployments]
    verbs: [get, list, watch]
  - apiGroups: [apiextensions.k8s.io]
    resources: [customresourcedefinitions]
    verbs: [get, list, watch]
  - apiGroups: [migration.projectcalico.org]
    resources: [datastoremigrations]
    verbs: [get, list, watch]
  - apiGroups: [kubevirt.io]
    resources: [virtualmachineinstances, virtualmachines]
    verbs: [get, list, watch]
  - apiGroups: [crd.projectcalico.org]
    resources: ["*"]
    verbs: [get, list, watch]
  - apiGroups: [crd.projectcalico.org]
    resources: [blockaffinities, ipamblocks, ipamhandles, ipamconfigs, hostendpoints, tiers]
    verbs: [create, update, delete]
  - apiGroups: [crd.projectcalico.org]
    resources: [globalnetworkpolicies, networkpolicies, stagedglobalnetworkpolicies, stagednetworkpolicies]
    verbs: [create, update, delete]
  - apiGroups: [crd.projectcalico.org]
    resources: [clusterinformations, kubecontrollersconfigurations, kubecontrollersconfigurations/status]
    verbs: [create, update]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: "calico-kube-controllers"}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: "calico-kube-controllers"}
subjects:
  - {kind: ServiceAccount, name: calico-kube-controllers, namespace: kube-system}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: calico-kube-controllers, namespace: kube-system}
spec:
  replicas: 1
  strategy: {type: Recreate}
  selector:
    matchLabels: {k8s-app: calico-kube-controllers}
  template:
    metadata:
      labels: {k8s-app: calico-kube-controllers}
    spec:
      priorityClassName: system-cluster-critical
      serviceAccountName: calico-kube-controllers
      tolerations:
        - {key: CriticalAddonsOnly, operator: Exists}
        - {key: node-role.kubernetes.io/control-plane, operator: Exists}
        - {key: node.cloudprovider.kubernetes.io/uninitialized, operator: Exists}
        - !when {etcd: {key: node.kubernetes.io/not-ready, operator: Exists, effect: NoSchedule}}
      hostNetwork: !value etcd
      nodeSelector: !when {etcd: {node-role.kubernetes.io/control-plane: ""}}
      securityContext:
        runAsUser: !when {etcd: 0}
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: calico-kube-controllers
          image: !value image
          env:
            - !splice env
            - !when {etcd: {name: FIRELAY_POD, value: hosted/calico}}
          livenessProbe:
            exec: {command: [/usr/bin/check-status, -l]}
            initialDelaySeconds: 10
            timeoutSeconds: 10
            failureThreshold: 6
          readinessProbe:
            exec: {command: [/usr/bin/check-status, -r]}
          volumeMounts:
            - !when {etcd: {name: etcd-keys, mountPath: /etc/calico/pki, readOnly: true}}
      volumes:
        - !when {etcd: {name: etcd-keys, hostPath: {path: /etc/calico/pki, type: Directory}}}
