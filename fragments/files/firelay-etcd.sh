#!/bin/bash
# Looks after this node's etcd member.
usage='usage: firelay-etcd [--cluster calico-etcd] ctl ARGS... | snapshot | stop | restore FILE | prepare'
set -euo pipefail
cluster=etcd
if [[ ${1:-} == --cluster ]]; then
  cluster=$2
  shift 2
fi
# shellcheck source=/dev/null
source "/etc/firelay/$cluster.env"
data=/var/lib/$cluster
snapshots=/var/lib/$cluster-snapshots
owner=232

ctl_at() {
  /opt/bin/etcdctl --endpoints="$1" --cacert="/etc/$cluster/pki/ca.crt" \
    --cert="/etc/$cluster/pki/peer.crt" --key="/etc/$cluster/pki/peer.key" "${@:2}"
}

others() { ctl_at "${OTHER_ENDPOINTS:?}" --dial-timeout=2s --command-timeout=3s "$@"; }

# join runs on a blank disk. If the other members are already a cluster, this one
# takes its own former place, or a new one, and starts as an existing member.
join() {
  local members id name peer client
  [[ -n $OTHER_ENDPOINTS ]] && members=$(others member list --consistency=s 2>/dev/null) || return 0
  IFS=, read -r id _ name peer client _ < <(tr -d ' ' <<<"$members" | grep -F -e ",$PEER_URL," -e ",$MEMBER_NAME,") || true
  if [[ -n $name && -z $client ]]; then
    return 0 # A founder that has never started.
  fi
  if [[ -n $client ]]; then
    echo "replacing the member that had this node's place"
    others member remove "$id"
  fi
  if [[ -z $id || -n $client ]]; then
    members=$(others member add "$MEMBER_NAME" --peer-urls="$PEER_URL" | sed -n 's/^ETCD_INITIAL_CLUSTER="\(.*\)"/\1/p')
  else # Added by an earlier try.
    members=$(tr -d ' ' <<<"$members" | while IFS=, read -r id _ name peer _; do
      [[ $peer != "$PEER_URL" ]] || name=$MEMBER_NAME
      echo "${name:-$id}=$peer"
    done | paste -sd,)
  fi
  rm -rf "$data/member"
  config=$(grep -v '^initial-cluster\(-state\)\?:' <<<"$config")
  config+=$'\n'"initial-cluster-state: existing"$'\n'"initial-cluster: '$members'"
}

# prepare writes the config that etcd starts from to /run.
prepare() {
  config=$(<"/etc/$cluster/etcd.yaml")
  install -d -m 0700 -o $owner -g $owner "$data"
  [[ -d $data/member/wal ]] || join
  mkdir -p "/run/$cluster"
  echo "$config" >"/run/$cluster/etcd.yaml"
  # Under SELinux, a pod needs the label that its keys have.
  chcon -R --reference="/etc/$cluster" "$data" "/run/$cluster" 2>/dev/null || true
}

snapshot() {
  install -d -m 0700 "$snapshots"
  ctl_at "$LOCAL_ENDPOINT" snapshot save "$snapshots/$(date -u +%Y%m%dT%H%M%S.%NZ).db"
  printf '%s\n' "$snapshots"/[0-9]*Z.db | head -n "-$KEEP_SNAPSHOTS" | xargs -r rm
}

pod_pids() { /opt/bin/firelay-pods "(static|hosted)/$cluster"; }
is_unit() { [[ -e /etc/systemd/system/$cluster.service ]]; }

stop() {
  if is_unit; then
    systemctl stop "$cluster.service"
  else
    systemctl stop kubelet.service
    pod_pids | xargs -r kill
    while [[ -n $(pod_pids) ]]; do sleep 1; done
  fi
}

restore() {
  local file=${1:?$usage}
  if [[ -n $(pod_pids) ]] || systemctl is-active --quiet "$cluster.service"; then
    echo "etcd is running; first run 'firelay-etcd stop' on every member" >&2
    exit 1
  fi
  rm -rf "$data/restored"
  # The jump in revision makes the API servers' clients drop what they have cached.
  /opt/bin/etcdutl snapshot restore "$file" --data-dir="$data/restored" --name="$MEMBER_NAME" \
    --initial-cluster="$INITIAL_CLUSTER" --initial-advertise-peer-urls="$PEER_URL" \
    --bump-revision=1000000000 --mark-compacted
  install -d -m 0700 "$snapshots"
  if [[ -e $data/member ]]; then mv "$data/member" "$snapshots/replaced-$(date -u +%Y%m%dT%H%M%SZ)"; fi
  mv "$data/restored/member" "$data/member"
  rmdir "$data/restored"
  chown -R $owner:$owner "$data"
  if is_unit; then systemctl start --no-block "$cluster.service"; else systemctl start --no-block kubelet.service; fi
}

case ${1:-} in
  ctl) ctl_at "$LOCAL_ENDPOINT" "${@:2}" ;;
  prepare) prepare ;;
  snapshot) snapshot ;;
  stop) stop ;;
  restore) restore "${2:-}" ;;
  *) echo "$usage" >&2 && exit 2 ;;
esac
