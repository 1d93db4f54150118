#!/bin/bash
# Restarts the units and pods that $txn/restarts names. The function pods is firelay-pods.
# shellcheck disable=SC2154 # See prelude.sh, journal.sh and apply.sh.
declare -A running

note_running() {
  local reader
  while read -r reader; do
    [[ $reader != pod/* ]] || running[${reader#pod/}]=$(pods "(static|hosted)/${reader#pod/}")
  done <"$txn/restarts"
}

gone() { ! kill -0 "$@" 2>/dev/null; }

restart_pod() {
  local old=${running[$1]} manifest=/etc/kubernetes/manifests/$1.yaml
  [[ $old ]] || return 0
  # shellcheck disable=SC2086 # A here-string may need free space.
  set -- "$1" $old
  # The kubelet replaces a pod whose manifest changed. Others it restarts once they end.
  if [[ ${changed[$manifest]:-} ]] && within 90 gone "${@:2}" 2>/dev/null; then return; fi
  kill "${@:2}" 2>/dev/null
  within 40 gone "${@:2}" 2>/dev/null || kill -KILL "${@:2}" 2>/dev/null
  return 0
}

# A unit at rest stays so, unless it is new, or one that an undo stops.
should_run() {
  [[ $(systemctl is-active -- "$1") != inactive ]] ||
    { has_unit "$1" && [[ $(recorded "$txn/units" "$1") == disable || " ${writers[*]} " == *" $1 "* ]]; }
}

restart_unit() {
  local how=restart
  should_run "$1" || return 0
  ! grep -qxF -- "$1" "$txn/reloads" || how=reload-or-restart
  systemctl $how ${forced:+--no-block} -- "$1" || { echo "$1 did not start" && return 1; }
}

kubelet_has_its_pods() { kubectl get --raw "/api/v1/nodes/$NODE_NAME/proxy/pods" | grep -F hosted/ >/dev/null; }

# A self-hosted pod comes back only if the kubelet has learnt of it from the API. So each
# restart waits for the last, or the keeper would have to start the bootstrap pods.
settle() {
  [[ ! $forced && $1 =~ ^(kubelet.service|pod/etcd)$ ]] && has_unit firelay-keeper.service || return 0
  within 60 kubelet_has_its_pods 2>/dev/null || true # Health is judged at the end.
}

restart() {
  if [[ $1 == pod/* ]]; then restart_pod "${1#pod/}"; else restart_unit "$1"; fi && settle "$1"
} </dev/null
