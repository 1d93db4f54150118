apiVersion: v1
kind: Pod
metadata:
  name: !value name
  namespace: kube-system
  labels: {component: !value name}
spec: !value spec
