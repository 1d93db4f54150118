hostNetwork: true
priorityClassName: system-node-critical
securityContext: {runAsUser: 99}
containers:
  - name: haproxy
    image: !value image
    command: [haproxy, -db, -f, /etc/kubernetes/api-proxy/haproxy.cfg]
    env:
      - {name: FIRELAY_POD, value: !value marker}
    volumeMounts:
      - {name: config, mountPath: /etc/kubernetes/api-proxy, readOnly: true}
volumes:
  - {name: config, hostPath: {path: /etc/kubernetes/api-proxy}}
