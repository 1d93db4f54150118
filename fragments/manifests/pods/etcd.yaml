# A member of the self-hosted etcd or of Calico's. Its identity is on the master's disk.
hostNetwork: true
priorityClassName: system-node-critical
automountServiceAccountToken: false
nodeSelector: !when {hosted: {node-role.kubernetes.io/control-plane: ""}}
tolerations: !when {hosted: [{operator: Exists}]}
securityContext:
  runAsNonRoot: true
  runAsUser: 232
  runAsGroup: 232
  seccompProfile: {type: RuntimeDefault}
initContainers:
  - !when
    gated: # Waits until firelay-keeper signals that it is this member's turn.
      name: gate
      image: !value gateImage
      env:
        - {name: FIRELAY_POD, value: gate/etcd}
containers:
  - name: etcd
    image: !value image
    command: [etcd, !splice flags]
    env:
      - {name: FIRELAY_POD, value: !value marker}
    resources:
      requests: {cpu: 100m, memory: 100Mi}
    securityContext:
      allowPrivilegeEscalation: false
      capabilities: {drop: [ALL]}
    readinessProbe:
      httpGet: {host: 127.0.0.1, port: !value port, path: /readyz}
      periodSeconds: 2
      timeoutSeconds: 15
    volumeMounts:
      - {name: keys, mountPath: !value keyFolder, readOnly: true}
      - {name: config, mountPath: !value configFolder, readOnly: true}
      - {name: data, mountPath: !value dataFolder}
volumes:
  - {name: keys, hostPath: {path: !value keyFolder, type: Directory}}
  - {name: config, hostPath: {path: !value configFolder, type: Directory}}
  - {name: data, hostPath: {path: !value dataFolder, type: Directory}}
