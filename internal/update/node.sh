#!/bin/bash
# What `firelay update` runs on a node, as root. Fields are parted by tabs.
#   inspect        reads wanted paths and units, and prints the node's state
#   health SECS    succeeds once this node's servers answer
#   apply SECS     reads a tar of files and steps; applies it, checks the node's
#                  health, and puts everything back if that fails
#   force SECS     the same with no check, for a cluster that is already down
#
# apply finishes by itself if the connection drops. If the node dies part-way, the
# journal in $txn lets the next run go on, and still undo it all.
set -uo pipefail
txn=/var/lib/firelay/update
# shellcheck source=/dev/null
source /etc/firelay/node.env || exit

fields() { IFS=$'\t' read -r "$@"; }
pids() { grep -lszxE "FIRELAY_POD=(static|hosted)/$1" /proc/[0-9]*/environ | cut -d/ -f3; }
has_unit() { systemctl is-enabled --quiet "$1" 2>/dev/null; }
kubectl() { timeout 20 /opt/bin/firelay-kubectl -n kube-system "$@"; }
get() { curl -fsSg --noproxy '*' --max-time 5 "$@"; }

within() {
  local deadline=$((SECONDS + $1)) output
  until output=$("${@:2}" 2>&1); do
    if ((SECONDS >= deadline)); then
      echo "${*:2}: ${output:-failed}"
      return 1
    fi
    sleep 1
  done
}

inspect() {
  local kind name
  [[ ! -d $txn ]] || flock $txn true # Wait for a run that lost its connection.
  sed 's/^/inventory\t/' /etc/firelay/inventory
  while fields kind name; do
    if [[ $kind == unit ]]; then
      printf 'unit\t%s\t%s\n' "$name" "$(systemctl is-enabled -- "$name" 2>/dev/null)"
    elif [[ $kind == identity ]]; then
      [[ ! -e $name ]] || sed 's/^/identity\t/' "$name"
    elif [[ -L $name ]]; then
      printf 'entry\t%s\tlink\t%s\n' "$name" "$(readlink "$name")"
    elif [[ -d $name ]]; then
      printf 'entry\t%s\tfolder\t\t%s\n' "$name" "$(stat -c $'%a\t%u\t%U\t%g\t%G' "$name")"
    elif [[ -e $name ]]; then
      printf 'entry\t%s\tfile\t%s\t%s\n' "$name" "$(sha256sum <"$name" | cut -d' ' -f1)" "$(stat -c $'%a\t%u\t%U\t%g\t%G' "$name")"
    fi
  done
  printf 'version\t%s\n' "$(/opt/bin/kubelet --version 2>/dev/null)"
  sed 's/^/unfinished\t/' $txn/restarts 2>/dev/null || true
}

# own PATH asks the API as the kubelet does.
own() {
  local cert=/var/lib/kubelet/pki/kubelet-client-current.pem key server
  key=$cert
  grep -q bootstrap-kubeconfig /etc/firelay/kubelet.env || { cert=/etc/kubernetes/kubelet/client.crt && key=${cert%crt}key; }
  server=$(sed -n 's/^ *server: //p' /etc/kubernetes/kubelet/kubeconfig)
  get --cacert /etc/kubernetes/pki/ca.crt --cert "$cert" --key "$key" "$server/$1" | tr -d ' \n'
}
heartbeat() { own "apis/coordination.k8s.io/v1/namespaces/kube-node-lease/leases/$NODE_NAME" | grep -o '"renewTime":"[^"]*"'; }
new_heartbeat() {
  local now
  now=$(heartbeat) && [[ $now != "$1" ]]
}
ready_is() { own "api/v1/nodes/$NODE_NAME" | grep -F "\"type\":\"Ready\",\"status\":\"$1\"" >/dev/null; }
node_ready() { ready_is True; }

servers_answer() {
  local cluster port pki=/etc/kubernetes/pki
  for cluster in etcd calico-etcd; do
    [[ ! -e /etc/firelay/$cluster.env ]] || /opt/bin/firelay-etcd --cluster $cluster ctl endpoint health || return
  done
  [[ $NODE_ROLE == master ]] || return 0
  get --cacert $pki/ca.crt --cert $pki/scheduler.crt --key $pki/scheduler.key https://127.0.0.1:6443/readyz || return
  # When self-hosted, these two need not run on every master.
  has_unit firelay-keeper.service || for port in 10257 10259; do get -k https://127.0.0.1:$port/healthz || return; done
}

units_run() {
  local reader
  while read -r reader; do
    [[ $reader == pod/* || ! $(systemctl is-active -- "$reader") =~ failed|activating ]] || { echo "$reader is not running" && return 1; }
  done <$txn/restarts
}

rolled_out() {
  local workload
  for workload in daemonset/kube-apiserver deployment/kube-{controller-manager,scheduler} \
    $([[ ! -e /etc/kubernetes/bootstrap-manifests/etcd.yaml ]] || echo daemonset/etcd); do
    kubectl rollout status "$workload" --timeout=10s && continue
    kubectl get pods -l "k8s-app=${workload#*/}" -o wide
    return 1
  done
}

recovered() {
  local last
  within "$patience" servers_answer || return
  if has_unit kubelet.service; then
    within "$patience" heartbeat && last=$(heartbeat) && within "$patience" new_heartbeat "$last" || return
    # A kubelet that long had no API can take minutes to notice that its node was given up.
    if ready_is Unknown 2>/dev/null; then systemctl restart kubelet.service; fi
    within "$patience" node_ready || return
  else
    sleep 3 # Long enough for a unit to fail.
  fi
  if has_unit firelay-keeper.service && grep -qx bootstrap.service $txn/restarts; then within $((3 * patience)) rolled_out || return; fi
  within "$patience" units_run && within "$patience" servers_answer
}

gone() { ! kill -0 "$@" 2>/dev/null; }

restart_pod() {
  local old
  read -ra old <<<"${running[$1]}"
  ((${#old[@]})) || return 0
  # The kubelet replaces a pod whose manifest changed. Others it restarts once they end.
  if [[ ${changed[/etc/kubernetes/manifests/$1.yaml]:-} ]] && within 90 gone "${old[@]}" >/dev/null; then return; fi
  kill "${old[@]}" 2>/dev/null
  within 40 gone "${old[@]}" >/dev/null || kill -KILL "${old[@]}" 2>/dev/null
}

kubelet_has_its_pods() { kubectl get --raw "/api/v1/nodes/$NODE_NAME/proxy/pods" | grep -F hosted/ >/dev/null; }

# A self-hosted pod comes back only if the kubelet has learnt of it from the API. So each
# restart waits for the last, or the keeper would have to start the bootstrap pods.
settle() {
  [[ ! $forced && $1 =~ ^(kubelet.service|pod/etcd)$ ]] && has_unit firelay-keeper.service || return 0
  within 60 kubelet_has_its_pods >/dev/null || true # Health is judged at the end.
}

restart_readers() {
  local reader verb
  systemctl daemon-reload
  while read -r reader; do
    if [[ $reader == pod/* ]]; then
      restart_pod "${reader#pod/}"
    elif [[ $(systemctl is-active -- "$reader") != inactive ]] || { has_unit "$reader" && grep -qxF -- "disable	$reader" $txn/units; }; then
      verb=restart
      [[ $reader != firelay-firewall.service ]] || verb=reload-or-restart # With no moment unguarded.
      timeout "$patience" systemctl $verb ${forced:+--no-block} -- "$reader" </dev/null || { echo "$reader did not start" && return 1; }
    fi
    settle "$reader" </dev/null
  done <$txn/restarts
}

note_running() {
  local reader
  while read -r reader; do [[ $reader != pod/* ]] || running[${reader#pod/}]=$(pids "${reader#pod/}" | xargs); done <$txn/restarts
}

# keep saves an entry as it was before the first attempt.
keep() {
  grep -qxF -- "$1" $txn/touched && return
  if [[ -e $1 || -L $1 ]]; then mkdir -p "$txn/old${1%/*}" && cp -aT -- "$1" "$txn/old$1" || return; fi
  sync -f $txn && echo "$1" >>$txn/touched && sync $txn/touched
}

# place moves a new file or link over a path in one step. The kubelet ignores names with a leading dot.
place() {
  local aside=${1%/*}/.firelay-new
  mkdir -p "${1%/*}/" && rm -f "$aside" && "${@:2}" "$aside" && sync -f "${1%/*}/" && mv -fT "$aside" "$1" || return
  changed[$1]=yes
  [[ $1 == /home/core/.ssh/authorized_keys.d/ignition ]] || return 0
  if command -v update-ssh-keys >/dev/null; then
    update-ssh-keys -u core
  elif [[ -e /opt/bin/firelay-debian ]]; then
    cp -p "$1" /home/core/.ssh/authorized_keys
  fi
}

switch_unit() {
  local undo=disable
  if has_unit "$2"; then undo=enable; fi
  cut -f2 $txn/units | grep -qxF -- "$2" || printf '%s\t%s\n' $undo "$2" >>$txn/units
  if [[ $1 == enable ]]; then
    systemctl daemon-reload && systemctl enable --quiet -- "$2"
  else
    systemctl disable --quiet --now -- "$2" || true # It may be gone already.
  fi
}

take_steps() {
  local step name mode user group source
  while fields step name mode user group source; do
    case $step in
      file) keep "$name" && place "$name" install -m "$mode" -o "$user" -g "$group" "$txn/new/$source" ;;
      link) keep "$name" && place "$name" ln -s -- "$source" ;;
      folder) install -d -m "$mode" -o "$user" -g "$group" "$name" ;;
      remove) keep "$name" && rm -f -- "$name" ;;
      enable | disable) switch_unit "$step" "$name" ;;
    esac </dev/null || return
  done <$txn/new/steps
}

put_back() {
  local step name
  note_running
  while fields step name; do [[ $step != disable ]] || systemctl disable --quiet --now -- "$name"; done <$txn/units
  while IFS= read -r name; do
    if [[ -e $txn/old$name || -L $txn/old$name ]]; then place "$name" cp -a "$txn/old$name"; else rm -f -- "$name"; fi </dev/null
  done <$txn/touched
  systemctl daemon-reload
  while fields step name; do [[ $step != enable ]] || systemctl enable --quiet --now --no-block -- "$name"; done <$txn/units
  restart_readers && recovered
}

apply() {
  local -A running changed
  local status=0
  trap '' HUP PIPE
  install -d -m 0700 $txn $txn/old && exec 9<$txn && flock 9 || return
  rm -rf $txn/new && mkdir $txn/new && tar -xC $txn/new || return
  touch $txn/touched $txn/units && cp $txn/new/restarts $txn/restarts || return
  note_running
  {
    if ! { take_steps && restart_readers && { [[ $forced ]] || recovered; }; }; then
      status=3
      put_back || status=4
    fi
  } >$txn/log 2>&1 9<&-
  cat $txn/log
  sync -f $txn && rm -rf $txn
  return $status
}

patience=${2:-}
forced=
case $1 in
  inspect) inspect ;;
  health) within "$patience" servers_answer ;;
  apply) apply ;;
  force) forced=yes && apply ;;
esac
