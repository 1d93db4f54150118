apiVersion: apps/v1
kind: DaemonSet
metadata: {name: !value name, namespace: kube-system}
spec:
  minReadySeconds: 15
  updateStrategy:
    type: RollingUpdate
    rollingUpdate: !value rollingUpdate
  selector:
    matchLabels: {k8s-app: !value name}
  template:
    metadata:
      labels: {k8s-app: !value name, component: !value name}
    spec: !value spec
