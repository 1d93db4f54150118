# The cloud controller manager has to label and taint every node, but never says which are masters.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: firelay-cloud-controller}
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - {apiGroups: [""], apiVersions: ["*"], operations: [UPDATE], resources: [nodes, nodes/status]}
  matchConditions:
    - name: cloud-controller
      expression: request.userInfo.username == 'system:serviceaccount:kube-system:cloud-controller-manager'
  variables:
    - name: before
      expression: oldObject.metadata.?labels.orValue({})
    - name: after
      expression: object.metadata.?labels.orValue({})
  validations:
    - message: the cloud controller manager may not change a node's role labels or restricted labels
      expression: >-
        [variables.before, variables.after].all(labels, labels.all(name,
        !name.matches('(^|[.])node-(role|restriction)[.]kubernetes[.]io/') || variables.before[?name] == variables.after[?name]))
    - message: the cloud controller manager may not change a node's role taints
      expression: >-
        object.spec.?taints.orValue([]).filter(t, t.key.startsWith('node-role.kubernetes.io/')) ==
        oldObject.spec.?taints.orValue([]).filter(t, t.key.startsWith('node-role.kubernetes.io/'))
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: firelay-cloud-controller}
spec:
  policyName: firelay-cloud-controller
  validationActions: [Deny]
