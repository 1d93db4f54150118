# With Canal, Calico's plugin takes the place of the init containers.
apiVersion: v1
kind: ServiceAccount
metadata: {name: flannel, namespace: kube-system}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: "flannel"}
rules:
  - apiGroups: [""]
    resources: [pods]
    verbs: [get]
  - apiGroups: [""]
    resources: [nodes]
    verbs: [get, list, watch]
  - apiGroups: [""]
    resources: [nodes/status]
    verbs: [patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: "flannel"}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: "flannel"}
subjects:
  - {kind: ServiceAccount, name: flannel, namespace: kube-system}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: flannel, namespace: kube-system}
data:
  net-conf.json: !value config
  cni-conf.json: !value cniConfig
---
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: flannel, namespace: kube-system}
spec:
  updateStrategy:
    type: RollingUpdate
    rollingUpdate: {maxUnavailable: 1}
  selector:
    matchLabels: {k8s-app: flannel}
  template:
    metadata:
      labels: {k8s-app: flannel}
      annotations: {firelay/config: !value digest}
    spec:
      hostNetwork: true
      priorityClassName: system-node-critical
      tolerations:
        - operator: Exists
      serviceAccountName: flannel
      initContainers:
        - !when
          ownCNI:
            name: install-plugin
            image: !value pluginImage
            command: [cp, -f, /flannel, /opt/cni/bin/flannel]
            volumeMounts:
              - {name: cni-bin, mountPath: /opt/cni/bin}
        - !when
          ownCNI:
            name: install-config
            image: !value image
            command: [/opt/bin/install-conf, /etc/kube-flannel/cni-conf.json, /etc/cni/net.d/10-flannel.conflist]
            volumeMounts:
              - {name: cni-config, mountPath: /etc/cni/net.d}
              - {name: config, mountPath: /etc/kube-flannel}
      containers:
        - name: flannel
          image: !value image
          command: [/opt/bin/flanneld, --ip-masq, --kube-subnet-mgr, --iface=$(HOST_IP), --healthz-ip=127.0.0.1, --healthz-port=8081]
          env:
            - name: POD_NAME
              valueFrom: {fieldRef: {fieldPath: metadata.name}}
            - name: POD_NAMESPACE
              valueFrom: {fieldRef: {fieldPath: metadata.namespace}}
            - name: HOST_IP
              valueFrom: {fieldRef: {fieldPath: status.hostIP}}
          resources:
            requests: {cpu: 100m, memory: 50Mi}
          securityContext:
            capabilities: {add: [NET_ADMIN, NET_RAW]}
          readinessProbe:
            httpGet: {host: 127.0.0.1, port: 8081, path: /readyz}
          volumeMounts:
            - {name: config, mountPath: /etc/kube-flannel}
            - {name: run, mountPath: /run/flannel}
            - {name: xtables-lock, mountPath: /run/xtables.lock}
      volumes:
        - {name: config, configMap: {name: flannel}}
        - {name: run, hostPath: {path: /run/flannel, type: DirectoryOrCreate}}
        - {name: cni-bin, hostPath: {path: /opt/cni/bin, type: DirectoryOrCreate}}
        - {name: cni-config, hostPath: {path: /etc/cni/net.d, type: DirectoryOrCreate}}
        - {name: xtables-lock, hostPath: {path: /run/xtables.lock, type: FileOrCreate}}
