hostNetwork: true
priorityClassName: system-node-critical
automountServiceAccountToken: false
nodeSelector: !when {hosted: {node-role.kubernetes.io/control-plane: ""}}
tolerations: !when {hosted: [{operator: Exists}]}
securityContext:
  seccompProfile: {type: RuntimeDefault}
containers:
  - name: kube-apiserver
    image: !value image
    command: [kube-apiserver, !splice flags]
    env:
      - {name: FIRELAY_POD, value: !value marker}
      - name: HOST_IP
        valueFrom: {fieldRef: {fieldPath: status.hostIP}}
    resources:
      requests: {cpu: 250m}
    startupProbe:
      httpGet: !when {anonymous: {host: 127.0.0.1, port: 6443, path: /livez, scheme: HTTPS}}
      tcpSocket: &port !when {portOnly: {host: 127.0.0.1, port: 6443}}
      periodSeconds: 2
      timeoutSeconds: 15
      failureThreshold: 150
    livenessProbe:
      httpGet: !when {anonymous: {host: 127.0.0.1, port: 6443, path: "/livez?exclude=etcd", scheme: HTTPS}}
      tcpSocket: *port
      timeoutSeconds: 15
      failureThreshold: 8
    readinessProbe:
      httpGet: !when {anonymous: {host: 127.0.0.1, port: 6443, path: /readyz, scheme: HTTPS}}
      tcpSocket: *port
      periodSeconds: 2
      timeoutSeconds: 15
    volumeMounts:
      - {name: config, mountPath: /etc/kubernetes, readOnly: true}
      - {name: audit, mountPath: /var/log/kubernetes}
      - !splice trustMounts
volumes:
  - {name: config, hostPath: {path: /etc/kubernetes, type: Directory}}
  - {name: audit, hostPath: {path: /var/log/kubernetes, type: DirectoryOrCreate}}
  - !splice trustVolumes
