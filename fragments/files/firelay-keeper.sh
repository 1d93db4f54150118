#!/bin/bash
# Keeps a self-hosted control plane alive. "run" moves each component from state
# to state, and "wait" returns when all are hosted.
#
# After a power cut the API's pod status is stale, so what runs here is read
# from the processes, which carry FIRELAY_POD=static|hosted|gate/COMPONENT.
set -uo pipefail
spare=/etc/kubernetes/bootstrap-manifests
live=/etc/kubernetes/manifests
api_patience=15   # seconds without an API
lease_patience=30 # seconds without a renewed lease
trial=15          # seconds that a replacement must stay up
declare -A value since
api_seen=$SECONDS
api_up=   # Set if the API answered at the last look.
watched=0 # Seconds with an API. Without one no lease can be renewed, so only these count.
next_clearing=0
PATH=/opt/bin:$PATH

kubectl() { /opt/bin/firelay-kubectl --request-timeout=5s -n kube-system "$@" 2>/dev/null; }
pid() { firelay-pods "$1" | head -n 1; }

# Two etcds cannot share a data folder. So the DaemonSet's pod waits in an init
# container, the gate, until that is signalled, and then for the folder's lock.
state() {
  if [[ ! -e $live/$1.yaml || ! -e $spare/$1.yaml ]]; then echo hosted
  elif [[ $1 == etcd && $(pid hosted/etcd) ]]; then echo queued
  elif [[ $1 == etcd && $(pid gate/etcd) ]]; then echo gated
  else echo bootstrap; fi
}
is() { [[ $(state "$1") == "$2" ]]; }

# observe KEY VALUE notes when a value last changed; unchanged KEY SECONDS asks.
observe() { [[ ${value[$1]-unset} == "$2" ]] || { value[$1]=$2 && since[$1]=$watched; }; }
unchanged() { ((watched - since[$1] >= $2)); }

within() {
  local deadline=$((SECONDS + $1))
  until "${@:2}"; do
    ((SECONDS < deadline)) || return
    sleep 1
  done
}

put_back() {
  cmp -s "$spare/$1.yaml" "$live/$1.yaml" && return
  echo "starting the bootstrap $1"
  cp "$spare/$1.yaml" "$live/.$1" && sync "$live/.$1" && mv "$live/.$1" "$live/$1.yaml"
}

take_away() {
  echo "handing $1 over"
  rm -f "$live/$1.yaml"
}

# ready COMPONENT NODE: a replacement on that node is ready and not being deleted.
ready() {
  kubectl get pods -l "k8s-app=$1" --field-selector "spec.nodeName=$2" \
    -o 'jsonpath={range .items[*]}{.metadata.deletionTimestamp}{.status.conditions[?(@.type=="Ready")].status}{"\n"}{end}' |
    grep -x True >/dev/null
}

replaced_here() {
  observe "pid/$1" "$(pid "hosted/$1")"
  [[ -n ${value[pid/$1]} ]] && unchanged "pid/$1" $trial && ready "$1" "$NODE_NAME"
}

keep_elected() {
  local component=$1 renewed holder before
  read -r _ renewed holder < <(grep "^$component " <<<"$leases")
  before=${value[lease/$component]-$renewed} # A first look shows no renewal.
  observe "lease/$component" "$renewed"
  holder=${holder%_*}
  if is "$component" hosted; then
    if unchanged "lease/$component" $lease_patience; then put_back "$component"; fi
  elif replaced_here "$component" ||
    { [[ -n $holder && $holder != "$NODE_NAME" && $renewed != "$before" ]] && ready "$component" "$holder"; }; then
    take_away "$component"
    since[lease/$component]=$watched
  fi
}

# A lone master's new API server starts beside the old one. The controller manager can lose
# its timer for removing the old one, and then waits until the DaemonSet is touched.
end_surge() {
  observe servers "$(firelay-pods hosted/kube-apiserver)"
  [[ ${value[servers]} == *$'\n'* ]] && unchanged servers $((2 * trial)) || return
  kubectl annotate --overwrite daemonset kube-apiserver "firelay-keeper=$EPOCHSECONDS"
  since[servers]=$watched
}

# A kubelet fails the pods that arrive before it has seen its node's label, and more follow at once.
# Kubernetes can take hours to delete them, and until then the API server's DaemonSet does not roll.
clear_failed() {
  local labels='k8s-app in (kube-apiserver,kube-controller-manager,kube-scheduler)'
  local fields=spec.nodeName=$NODE_NAME,status.phase=Failed failed
  ((watched >= next_clearing)) || return
  next_clearing=$((watched + trial))
  failed=$(kubectl get pods -l "$labels" --field-selector "$fields" \
    -o 'jsonpath={range .items[*]}{.metadata.labels.k8s-app} {.status.reason}{"\n"}{end}')
  [[ $failed ]] || return
  echo "deleting failed pods:" && sort <<<"$failed" | uniq -c
  kubectl delete --raw "/api/v1/namespaces/kube-system/pods?labelSelector=${labels// /+}&fieldSelector=$fields" >/dev/null ||
    echo "could not delete them all"
}

open_gate() { gate=$(pid gate/etcd); [[ $gate ]] && kill "$gate"; }

stays_queued() {
  local waiting
  waiting=$(pid hosted/etcd)
  [[ -n $waiting ]] && sleep 2 && [[ $(pid hosted/etcd) == "$waiting" ]]
}

static_etcd_gone() { [[ -z $(pid static/etcd) ]]; }

# The swap needs no API, which a lone etcd takes away.
swap_etcd() {
  take_away etcd
  within 90 static_etcd_gone
  within 90 member_healthy || [[ -n $(pid hosted/etcd) ]] || put_back etcd
  api_seen=$SECONDS api_up=
}

# take_turn lets one master at a time hand its member over.
take_turn() {
  local turn
  kubectl create configmap etcd-hand-over --from-literal="node=$NODE_NAME" >/dev/null && return
  turn=$(kubectl get configmap etcd-hand-over -o 'jsonpath={.data.node} {.metadata.uid}') || return
  [[ ${turn% *} == "$NODE_NAME" ]] && return
  observe turn "$turn"
  # Its holder died part-way. The caller has seen every member healthy.
  if unchanged turn 60; then end_turn; fi
  return 1
}

end_turn() { kubectl delete configmap etcd-hand-over --ignore-not-found >/dev/null; }
all_members_healthy() { firelay-etcd ctl endpoint health --cluster &>/dev/null; }
member_healthy() { firelay-etcd ctl endpoint health &>/dev/null; }

hand_etcd_over() {
  all_members_healthy && take_turn || return
  if all_members_healthy && open_gate && within 45 stays_queued; then swap_etcd; fi
  within 30 end_turn
}

recover() {
  ((SECONDS - api_seen >= api_patience)) || return
  echo "no API for $((SECONDS - api_seen)) seconds"
  if [[ -e $spare/etcd.yaml && -z $(pid hosted/etcd) ]]; then put_back etcd; fi
  for component in kube-apiserver kube-controller-manager kube-scheduler; do put_back $component; done
  api_seen=$SECONDS
}

components() { basename -s .yaml "$spare"/*.yaml; }

see_api() {
  leases=$(kubectl get leases -o 'jsonpath={range .items[*]}{.metadata.name} {.spec.renewTime} {.spec.holderIdentity}{"\n"}{end}') ||
    { api_up= && return 1; }
  if [[ -n $api_up ]]; then watched=$((watched + SECONDS - api_seen)); fi
  api_seen=$SECONDS api_up=yes
}

step() {
  local component
  for component in $(components); do is "$component" hosted || put_back "$component"; done # Follow `firelay update`.
  case $(state etcd) in
    hosted) open_gate ;;
    queued) stays_queued && swap_etcd ;;
  esac
  see_api || { recover; return; }
  keep_elected kube-controller-manager
  keep_elected kube-scheduler
  end_surge
  clear_failed
  if is kube-apiserver bootstrap && replaced_here kube-apiserver; then take_away kube-apiserver; fi
  if is etcd gated; then hand_etcd_over; fi
}

handed_over() { for component in $(components); do is "$component" hosted || return; done; }

case $1 in
  run) while true; do step; sleep 4; done ;;
  wait) until handed_over; do sleep 2; done ;;
esac
