apiVersion: apps/v1
kind: Deployment
metadata: {name: !value name, namespace: kube-system}
spec:
  replicas: !value replicas
  minReadySeconds: 15
  strategy:
    type: RollingUpdate
    rollingUpdate: {maxSurge: 1, maxUnavailable: 0}
  selector:
    matchLabels: {k8s-app: !value name}
  template:
    metadata:
      labels: {k8s-app: !value name, component: !value name}
    spec: !value spec
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: !value name, namespace: kube-system}
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {k8s-app: !value name}
