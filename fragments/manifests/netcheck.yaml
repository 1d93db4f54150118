# What `status --network` runs for a moment: a pod on each node that answers HTTP.
# It is CoreDNS, whose image a closed site already has, with only its health endpoint.
apiVersion: v1
kind: ConfigMap
metadata: {name: firelay-netcheck, namespace: kube-system, labels: {k8s-app: firelay-netcheck}}
data:
  Corefile: |
    .:1053 {
        health :8080
    }
---
apiVersion: v1
kind: Service
metadata: {name: firelay-netcheck, namespace: kube-system, labels: {k8s-app: firelay-netcheck}}
spec:
  ipFamilyPolicy: PreferDualStack
  selector: {k8s-app: firelay-netcheck}
  ports: [{port: 8080}]
---
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: firelay-netcheck, namespace: kube-system, labels: {k8s-app: firelay-netcheck}}
spec:
  selector:
    matchLabels: {k8s-app: firelay-netcheck}
  template:
    metadata:
      labels: {k8s-app: firelay-netcheck}
    spec:
      automountServiceAccountToken: false
      terminationGracePeriodSeconds: 1
      dnsPolicy: Default
      tolerations: [{operator: Exists}]
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: netcheck
          image: !value image
          args: [-conf, /etc/coredns/Corefile]
          env: [{name: FIRELAY_POD, value: netcheck}]
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL], add: [NET_BIND_SERVICE]}
          readinessProbe:
            httpGet: {port: 8080, path: /health}
            periodSeconds: 1
          volumeMounts:
            - {name: config, mountPath: /etc/coredns, readOnly: true}
      volumes:
        - {name: config, configMap: {name: firelay-netcheck}}
