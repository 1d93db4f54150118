#!/bin/bash
# Judges whether this node works.
# shellcheck disable=SC2154 # See common.sh.

kubectl() { tick && timeout 20 firelay-kubectl -n kube-system "$@"; }

# as_kubelet PATH asks the API as the kubelet does.
as_kubelet() {
  local cert=/var/lib/kubelet/pki/kubelet-client-current.pem key server
  key=$cert
  grep -q bootstrap-kubeconfig /etc/firelay/kubelet.env || { cert=/etc/kubernetes/kubelet/client.crt && key=${cert%crt}key; }
  server=$(sed -n 's/^ *server: //p' /etc/kubernetes/kubelet/kubeconfig)
  get --cacert /etc/kubernetes/pki/ca.crt --cert "$cert" --key "$key" "$server/$1" | tr -d ' \n'
}
heartbeat() { as_kubelet "apis/coordination.k8s.io/v1/namespaces/kube-node-lease/leases/$NODE_NAME" | grep -o '"renewTime":"[^"]*"'; }
new_heartbeat() {
  local now
  now=$(heartbeat) && [[ $now != "$1" ]]
}
ready_is() { as_kubelet "api/v1/nodes/$NODE_NAME" | grep -F "\"type\":\"Ready\",\"status\":\"$1\"" >/dev/null; }
node_ready() { ready_is True; }

servers_answer() {
  local cluster port
  for cluster in etcd calico-etcd; do
    [[ ! -e /etc/firelay/$cluster.env ]] || firelay-etcd --cluster $cluster ctl endpoint health || return
  done
  [[ $NODE_ROLE == master ]] || return 0
  own_api readyz || return
  # When self-hosted, these two need not run on every master.
  has_unit firelay-keeper.service || for port in 10257 10259; do get -k https://127.0.0.1:$port/healthz || return; done
}

is_down() { [[ $(systemctl is-active -- "$1") =~ failed|activating ]]; }

units_run() {
  local reader
  while read -r reader; do
    [[ $reader == pod/* ]] || excused "$reader" || ! is_down "$reader" || { echo "$reader is not running" && return 1; }
  done <"$txn/restarts"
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

# recovered checks a node whose readers have restarted.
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
  if has_unit firelay-keeper.service && grep -qx bootstrap.service "$txn/restarts"; then within $((3 * patience)) rolled_out || return; fi
  within "$patience" units_run && within "$patience" servers_answer
}

# A node that an update is changing may be about to restart its servers.
steady() { idle && servers_answer; }
health() { within $((patience < 60 ? patience : 60)) steady; }
