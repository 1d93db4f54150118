# flannel and Calico record their addresses through nodes/status. RBAC grants that for every
# node or none, and it reaches labels too, such as the one that draws control-plane pods.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: firelay-network-agents}
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - {apiGroups: [""], apiVersions: ["*"], operations: [UPDATE], resources: [nodes, nodes/status]}
  matchConditions:
    - name: network-agent
      expression: request.userInfo.username.matches('^system:serviceaccount:kube-system:(flannel|calico-node|calico-cni-plugin)$')
  variables:
    - name: prefix
      expression: "request.userInfo.username.endsWith(':flannel') ? 'flannel.alpha.coreos.com/' : 'projectcalico.org/'"
    - name: before
      expression: oldObject.metadata.?annotations.orValue({})
    - name: after
      expression: object.metadata.?annotations.orValue({})
  validations:
    - message: a network agent may change only its own node, with its pod's token
      expression: request.userInfo.?extra[?'authentication.kubernetes.io/node-name'].orValue([]) == [object.metadata.name]
    - message: a network agent may not change a node's spec, labels, owners or finalizers
      expression: >-
        object.?spec == oldObject.?spec &&
        ['labels', 'ownerReferences', 'finalizers'].all(f, dyn(object.metadata)[?f] == dyn(oldObject.metadata)[?f])
    - message: a network agent may change only its own annotations
      expression: >-
        [variables.before, variables.after].all(annotations, annotations.all(name,
        name.startsWith(variables.prefix) || variables.before[?name] == variables.after[?name]))
    - message: a network agent may change no condition but NetworkUnavailable
      expression: >-
        object.status.?conditions.orValue([]).filter(c, c.type != 'NetworkUnavailable') ==
        oldObject.status.?conditions.orValue([]).filter(c, c.type != 'NetworkUnavailable')
    # The fields are named, since Calico puts the whole status back without those that are newer than its client.
    - message: a network agent may not change what the kubelet reports
      expression: >-
        ['addresses', 'allocatable', 'capacity', 'daemonEndpoints', 'images', 'volumesAttached', 'volumesInUse'].all(f,
        dyn(object.status)[?f] == dyn(oldObject.status)[?f]) &&
        object.status.?nodeInfo.?kubeletVersion == oldObject.status.?nodeInfo.?kubeletVersion
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: firelay-network-agents}
spec:
  policyName: firelay-network-agents
  validationActions: [Deny]
