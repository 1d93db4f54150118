apiVersion: v1
kind: ConfigMap
metadata: {name: node-local-dns, namespace: kube-system}
data:
  Corefile: !value config
---
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: node-local-dns, namespace: kube-system}
spec:
  updateStrategy:
    type: RollingUpdate
    rollingUpdate: {maxUnavailable: 1}
  selector:
    matchLabels: {k8s-app: node-local-dns}
  template:
    metadata:
      labels: {k8s-app: node-local-dns}
      annotations: {firelay/config: !value digest}
    spec:
      hostNetwork: true
      priorityClassName: system-node-critical
      tolerations:
        - operator: Exists
      automountServiceAccountToken: false
      dnsPolicy: Default
      containers:
        - name: node-cache
          image: !value image
          args: [-localip, !value address, -conf, /etc/coredns/Corefile, -upstreamsvc, kube-dns]
          resources:
            requests: {cpu: 25m, memory: 30Mi}
          securityContext:
            capabilities: {add: [NET_ADMIN]}
          livenessProbe:
            httpGet: {host: !value address, port: 9254, path: /health}
            initialDelaySeconds: 60
            timeoutSeconds: 5
          volumeMounts:
            - {name: config, mountPath: /etc/coredns}
            - {name: xtables-lock, mountPath: /run/xtables.lock}
      volumes:
        - {name: config, configMap: {name: node-local-dns}}
        - {name: xtables-lock, hostPath: {path: /run/xtables.lock, type: FileOrCreate}}
