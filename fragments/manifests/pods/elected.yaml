# The controller manager and the scheduler. Each runs as the user with its port's number.
hostNetwork: true
priorityClassName: system-node-critical
automountServiceAccountToken: false
nodeSelector: !when {hosted: {node-role.kubernetes.io/control-plane: ""}}
tolerations: !when {hosted: [{operator: Exists, effect: NoSchedule}]}
affinity: !when
  hosted: # One on each master. A new revision may start beside the old one.
    podAntiAffinity:
      requiredDuringSchedulingIgnoredDuringExecution:
        - topologyKey: kubernetes.io/hostname
          labelSelector: {matchLabels: {k8s-app: !value name}}
          matchLabelKeys: [pod-template-hash]
securityContext:
  runAsNonRoot: true
  runAsUser: !value port
  runAsGroup: !value port
  seccompProfile: {type: RuntimeDefault}
containers:
  - name: !value name
    image: !value image
    command: [!value name, !splice flags]
    env:
      - {name: FIRELAY_POD, value: !value marker}
    resources:
      requests: {cpu: 100m}
    securityContext:
      allowPrivilegeEscalation: false
      readOnlyRootFilesystem: true
      capabilities: {drop: [ALL]}
    startupProbe:
      httpGet: &health {host: 127.0.0.1, port: !value port, path: /healthz, scheme: HTTPS}
      periodSeconds: 2
      timeoutSeconds: 15
      failureThreshold: 150
    livenessProbe:
      httpGet: *health
      timeoutSeconds: 15
      failureThreshold: 8
    volumeMounts:
      - {name: config, mountPath: /etc/kubernetes, readOnly: true}
volumes:
  - {name: config, hostPath: {path: /etc/kubernetes, type: Directory}}
