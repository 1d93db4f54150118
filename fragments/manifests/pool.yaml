# A pool's token may ask for a node certificate. firelay-approver decides.
apiVersion: v1
kind: Secret
type: bootstrap.kubernetes.io/token
metadata: {name: !value secretName, namespace: kube-system}
stringData:
  token-id: !value id
  token-secret: !value secret
  expiration: !value expiration
  auth-extra-groups: !value group
  usage-bootstrap-authentication: "true"
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: !value bindingName}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: "system:node-bootstrapper"}
subjects:
  - {apiGroup: rbac.authorization.k8s.io, kind: Group, name: !value group}
