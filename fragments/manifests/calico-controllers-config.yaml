# Only what must be set, so that applying it keeps the operator's own settings.
apiVersion: crd.projectcalico.org/v1
kind: KubeControllersConfiguration
metadata: {name: default}
spec:
  controllers:
    node: {} # It takes the definition's leakGracePeriod, without which leaked addresses stay taken.
    policyMigration: {enabled: Disabled}
