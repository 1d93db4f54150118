hostNetwork: true
priorityClassName: system-node-critical
securityContext: {runAsUser: 99}
containers:
  - name: haproxy
    image: !value image
    # haproxy's resolver knows no search domains, so the config is given them. An odd one would
    # stop it from starting. Only with -W does it handle SIGTERM, which a process 1 has to do.
    command:
      - sh
      - -c
      - |
        while read -r key domains; do
          case $key/$domains in
            search/*[!\ a-zA-Z0-9._-]* | *[/\ .].*) ;;
            search/*) set -- $domains ;;
          esac
        done </etc/resolv.conf
        export SEARCH1="$1" SEARCH2="$2" SEARCH3="$3"
        exec haproxy -W -db -f /etc/kubernetes/api-proxy/haproxy.cfg
    env:
      - {name: FIRELAY_POD, value: !value marker}
    volumeMounts:
      - {name: config, mountPath: /etc/kubernetes/api-proxy, readOnly: true}
volumes:
  - {name: config, hostPath: {path: /etc/kubernetes/api-proxy}}
