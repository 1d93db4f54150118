hostNetwork: true
priorityClassName: system-node-critical
securityContext: {runAsUser: 99}
containers:
  - name: haproxy
    image: !value image
    command:
      # haproxy's resolver knows no search domains, so a shell gives them to its config. An odd
      # one would stop it from starting.
      - !when {shortNames: sh}
      - !when {shortNames: -c}
      - !when
        shortNames: |
          search() { export SEARCH1="$1" SEARCH2="$2" SEARCH3="$3"; }
          while read -r key domains; do
            case $key/$domains in
              search/*[!\ a-zA-Z0-9._-]* | *[/\ .].*) ;;
              search/*) search $domains ;;
            esac
          done </etc/resolv.conf
          exec "$0" "$@"
      - haproxy
      - -W # Only so does it handle SIGTERM, which a process 1 has to do.
      - -db
      - -f
      - /etc/kubernetes/api-proxy/haproxy.cfg
    env:
      - {name: FIRELAY_POD, value: !value marker}
    volumeMounts:
      - {name: config, mountPath: /etc/kubernetes/api-proxy, readOnly: true}
volumes:
  - {name: config, hostPath: {path: /etc/kubernetes/api-proxy}}
