apiVersion: v1
kind: ServiceAccount
metadata: {name: dns-autoscaler, namespace: kube-system}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: "dns-autoscaler"}
rules:
  - apiGroups: [""]
    resources: [nodes]
    verbs: [list, watch]
  - apiGroups: [""]
    resources: [configmaps]
    verbs: [get, create]
  - apiGroups: [apps]
    resources: [deployments/scale]
    resourceNames: [coredns]
    verbs: [get, update]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: "dns-autoscaler"}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: "dns-autoscaler"}
subjects:
  - {kind: ServiceAccount, name: dns-autoscaler, namespace: kube-system}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: dns-autoscaler, namespace: kube-system}
spec:
  selector:
    matchLabels: {k8s-app: dns-autoscaler}
  template:
    metadata:
      labels: {k8s-app: dns-autoscaler}
    spec:
      priorityClassName: system-cluster-critical
      serviceAccountName: dns-autoscaler
      tolerations:
        - {key: CriticalAddonsOnly, operator: Exists}
        - {key: node-role.kubernetes.io/control-plane, operator: Exists}
        - {key: node.cloudprovider.kubernetes.io/uninitialized, operator: Exists}
      securityContext:
        runAsNonRoot: true
        runAsUser: 65534
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: autoscaler
          image: !value image
          command:
            - /cluster-proportional-autoscaler
            - --namespace=kube-system
            - --configmap=dns-autoscaler
            - --target=Deployment/coredns
            - '--default-params={"linear":{"min":2,"coresPerReplica":256,"nodesPerReplica":16}}'
            - --logtostderr=true
          resources:
            requests: {cpu: 20m, memory: 10Mi}
