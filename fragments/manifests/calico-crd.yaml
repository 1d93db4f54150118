# One of Calico's kinds. The schema holds only the defaults that Calico relies on.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: !value name
  annotations: !value annotations
spec:
  group: !value group
  scope: !value scope
  names: {kind: !value kind, plural: !value plural}
  versions:
    - name: !value version
      served: true
      storage: true
      subresources: !value subresources
      schema: {openAPIV3Schema: !value schema}
