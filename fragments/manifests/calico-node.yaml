apiVersion: v1
kind: ServiceAccount
metadata: {name: calico-node, namespace: kube-system}
---
apiVersion: v1
kind: ServiceAccount
metadata: {name: calico-cni-plugin, namespace: kube-system}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: calico-cni-token, namespace: kube-system}
rules:
  - apiGroups: [""]
    resources: [serviceaccounts/token]
    resourceNames: [calico-cni-plugin]
    verbs: [create]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: calico-cni-token, namespace: kube-system}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: calico-cni-token}
subjects:
  - {kind: ServiceAccount, name: calico-node, namespace: kube-system}
---
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: calico-node, namespace: kube-system}
spec:
  updateStrategy:
    type: RollingUpdate
    rollingUpdate: {maxUnavailable: 1}
  selector:
    matchLabels: {k8s-app: calico-node}
  template:
    metadata:
      labels: {k8s-app: calico-node}
    spec:
      hostNetwork: true
      priorityClassName: system-node-critical
      tolerations:
        - operator: Exists
      serviceAccountName: calico-node
      terminationGracePeriodSeconds: 5
      initContainers:
        - name: install-cni
          image: !value cniImage
          command: [/opt/cni/bin/install]
          env:
            - {name: SLEEP, value: "false"}
            - {name: CNI_CONF_NAME, value: 10-calico.conflist}
            - {name: CNI_NETWORK_CONFIG, value: !value cniConfig}
            - name: KUBERNETES_NODE_NAME
              valueFrom: {fieldRef: {fieldPath: spec.nodeName}}
          securityContext: {privileged: true}
          volumeMounts:
            - {name: cni-bin, mountPath: /host/opt/cni/bin}
            - {name: cni-config, mountPath: /host/etc/cni/net.d}
      containers:
        - name: calico-node
          image: !value image
          env:
            - name: NODENAME
              valueFrom: {fieldRef: {fieldPath: spec.nodeName}}
            - name: CALICO_K8S_NODE_REF
              valueFrom: {fieldRef: {fieldPath: spec.nodeName}}
            - !splice env
            - !when {etcd: {name: FIRELAY_POD, value: hosted/calico}}
          resources:
            requests: {cpu: 250m}
          securityContext: {privileged: true}
          lifecycle:
            preStop:
              exec: {command: [/bin/calico-node, -shutdown]}
          livenessProbe:
            exec: {command: [/bin/calico-node, -felix-live, !splice birdLive]}
            initialDelaySeconds: 10
            timeoutSeconds: 10
            failureThreshold: 6
          readinessProbe:
            exec: {command: [/bin/calico-node, -felix-ready, !splice birdReady]}
            timeoutSeconds: 10
          volumeMounts:
            - {name: cni-config, mountPath: /host/etc/cni/net.d}
            - {name: modules, mountPath: /lib/modules, readOnly: true}
            - {name: run, mountPath: /var/run/calico}
            - {name: state, mountPath: /var/lib/calico}
            - {name: cni-log, mountPath: /var/log/calico/cni, readOnly: true}
            - {name: xtables-lock, mountPath: /run/xtables.lock}
            - !when {etcd: {name: etcd-keys, mountPath: /etc/calico/pki, readOnly: true}}
            - !when {canal: {name: flannel-is-up, mountPath: /run/flannel/subnet.env, readOnly: true}}
      volumes:
        - {name: cni-bin, hostPath: {path: /opt/cni/bin, type: DirectoryOrCreate}}
        - {name: cni-config, hostPath: {path: /etc/cni/net.d, type: DirectoryOrCreate}}
        - {name: modules, hostPath: {path: /lib/modules}}
        - {name: run, hostPath: {path: /var/run/calico, type: DirectoryOrCreate}}
        - {name: state, hostPath: {path: /var/lib/calico, type: DirectoryOrCreate}}
        - {name: cni-log, hostPath: {path: /var/log/calico/cni, type: DirectoryOrCreate}}
        - {name: xtables-lock, hostPath: {path: /run/xtables.lock, type: FileOrCreate}}
        - !when {etcd: {name: etcd-keys, hostPath: {path: /etc/calico/pki, type: Directory}}}
        # The kubelet holds the pod until flannel has written this, so Felix finds the tunnel and its MTU.
        - !when {canal: {name: flannel-is-up, hostPath: {path: /run/flannel/subnet.env, type: File}}}
