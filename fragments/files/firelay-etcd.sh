#!/bin/bash
# Looks after this node's etcd member.
usage='usage: firelay-etcd [--cluster calico-etcd] ctl ARGS... | snapshot | stop | restore FILE [TOKEN] | prepare | promote'
set -euo pipefail
cluster=etcd
if [[ ${1:-} == --cluster ]]; then
  cluster=$2
  shift 2
fi
# shellcheck source=/dev/null
source "/etc/firelay/$cluster.env"
data=/var/lib/$cluster
wal=${WAL_DIR:-$data/member/wal}
snapshots=/var/lib/$cluster-snapshots
pki=/etc/$cluster/pki
learner=/var/lib/firelay/$cluster-learner # Exists from a join until the promotion.
owner=232

ctl_at() { /opt/bin/etcdctl --endpoints="$1" --cacert="$pki/ca.crt" --cert="$pki/peer.crt" --key="$pki/peer.key" "${@:2}"; }
others() { ctl_at "${OTHER_ENDPOINTS:?}" --dial-timeout=2s --command-timeout=5s "$@"; }
has_log() { compgen -G "$wal/*.wal" >/dev/null; }
has_data() { [[ -d $data/member ]] && has_log; }
is_unit() { [[ -e /etc/systemd/system/$cluster.service ]]; }
wait_for() { [[ $1 == "${reason:-}" ]] || echo "waiting: $1"; reason=$1 && sleep 1; }

# set_aside keeps what a member had, beside the snapshots.
set_aside() {
  local replaced
  install -d -m 0700 "$snapshots"
  replaced=$snapshots/replaced-$(date -u +%Y%m%dT%H%M%S.%NZ)
  if [[ -e $data/member ]]; then mv "$data/member" "$replaced"; fi
  if has_log; then mkdir -p "$replaced/wal" && mv "$wal"/*.wal "$replaced/wal"; fi
}

# A blank disk starts etcd in one of two ways. If another member has data, it joins.
# If every other member shows that it is blank too, they found the cluster together.
# Silence shows neither, so it waits.
members=$(tr , '\n' <<<"$INITIAL_CLUSTER" | LC_ALL=C sort)
blank_name=blank-$(sha256sum <<<"$members" | cut -c-16)

# show_blank answers the others on the peer port, with a scratch etcd whose name says so.
show_blank() {
  scratch=/var/lib/firelay/$cluster-blank
  rm -rf "$scratch" && install -d -m 0700 "$scratch"
  env -C "$scratch" -u NOTIFY_SOCKET /opt/bin/etcd --name="$blank_name" --data-dir=data --log-level=fatal \
    --listen-peer-urls=unix://peer:1 --initial-advertise-peer-urls=unix://peer:1 --initial-cluster="$blank_name=unix://peer:1" \
    --listen-client-urls="$LISTEN_PEER_URL" --advertise-client-urls="$PEER_URL" \
    --cert-file="$pki/peer.crt" --key-file="$pki/peer.key" --trusted-ca-file="$pki/ca.crt" --client-cert-auth &
  shown=$!
}

hide_blank() {
  [[ -n ${shown:-} ]] || return 0
  kill -KILL "$shown" 2>/dev/null || true
  wait "$shown" 2>/dev/null || true
  rm -rf "$scratch"
  shown=
}

# state_of PEER_URL asks a member in a way that needs no quorum.
state_of() {
  local answer status=0
  answer=$(curl -fsg --http1.1 --noproxy '*' --max-time 3 --cacert "$pki/ca.crt" --cert "$pki/peer.crt" --key "$pki/peer.key" "$1/members") || status=$?
  if ((status == 22)) && answer=$(ctl_at "$1" --command-timeout=3s member list 2>/dev/null); then
    if [[ $answer == *", $blank_name,"* ]]; then echo "is blank"; else echo "has another list of members"; fi
  elif ((status)); then
    echo "does not answer"
  elif [[ $answer == *clientURLs* || $answer == *'"name":"restored:'* ]]; then
    echo "has data"
  elif [[ $(tr '{' '\n' <<<"$answer" | sed -n 's/.*"peerURLs":\["\([^"]*\)"\],"name":"\([^"]*\)".*/\2=\1/p' | LC_ALL=C sort) == "$members" ]]; then
    echo "is blank" # It is founding this cluster, and has had no quorum yet.
  else
    echo "has another list of members"
  fi
}

survey() {
  local name url
  while IFS='=' read -r name url; do
    [[ $name == "$MEMBER_NAME" ]] || echo "$name $(state_of "$url")"
  done <<<"$members"
}

# A cluster that has grown since a lone member's config was made calls it ten times a second.
alone() {
  local heard status=0
  heard=$(timeout 2 openssl s_server -www -accept "${LISTEN_PEER_URL#*//}" -cert "$pki/peer.crt" -key "$pki/peer.key" \
    -CAfile "$pki/ca.crt" -Verify 1 -verify_return_error 2>&1) || status=$?
  if [[ $heard =~ CN\ ?=\ ?$cluster:peer ]]; then
    wait_for "other members call this one, so its config is out of date; run 'firelay update --force $MEMBER_NAME'"
  elif ((status != 124)); then
    wait_for "cannot listen for other members: $heard"
  else
    return 0
  fi
  return 1
}

# join takes the place of any member with this one's name or address, and prints the new list.
# A learner has no vote, so a join that is cut short costs no quorum.
join() {
  local list id name peer
  list=$(others member list) || return
  while IFS=, read -r id _ name peer _; do
    if [[ $name == "$MEMBER_NAME" || $peer == "$PEER_URL" ]]; then others member remove "$id" || return; fi
  done <<<"${list// /}"
  mkdir -p "${learner%/*}" && touch "$learner" && sync -f "$learner" &&
    others member add "$MEMBER_NAME" --learner --peer-urls="$PEER_URL"
}

# find_place sets the state and the list of members that a blank disk starts with.
find_place() {
  local states said
  trap hide_blank EXIT
  until has_data; do # A restore may end the wait.
    if [[ -z $OTHER_ENDPOINTS ]]; then
      if alone; then state=new list=$INITIAL_CLUSTER && break; fi
      continue
    fi
    kill -0 "${shown:-}" 2>/dev/null || show_blank
    states=$(survey)
    if [[ $states == *"has data"* ]]; then
      if said=$(join 2>&1); then
        list=$(sed -n 's/^ETCD_INITIAL_CLUSTER="\(.*\)"/\1/p' <<<"$said")
        rm -rf "$data/member" "$wal"/*.wal
        echo "joining as a learner" && break
      fi
      [[ $said != *"unhealthy cluster"* ]] || said+="; remove any member that is gone for good"
      wait_for "${states//$'\n'/, }, and the cluster takes no member now: ${said##*Error: }"
    elif grep -qv ' is blank$' <<<"$states"; then
      wait_for "${states//$'\n'/, }; a new cluster needs every member, with the same list"
    else
      is_unit || sleep 4 # A pod is slow to start, so let the others see this one first.
      state=new list=$INITIAL_CLUSTER && break
    fi
  done
  hide_blank
  [[ $state == new ]] || return 0
  if has_log && ! has_data; then set_aside; fi # It lies elsewhere, and has outlived its data.
  echo "founding a new cluster" && rm -f "$learner"
}

# write_config [STATE LIST] writes what etcd starts from. With neither, it can start only from data:
# the kubelet restarts a pod with no prepare, even if the data has gone.
write_config() {
  mkdir -p "/run/$cluster"
  {
    grep -v '^initial-cluster\(-state\)\?:' "/etc/$cluster/etcd.yaml"
    printf "initial-cluster-state: %s\ninitial-cluster: '%s'\n" "${1:-existing}" "${2:-$MEMBER_NAME=$PEER_URL}"
  } >"/run/$cluster/next.yaml"
  mv -f "/run/$cluster/next.yaml" "/run/$cluster/etcd.yaml"
}

prepare() {
  local state='' list=''
  install -d -m 0700 -o $owner -g $owner "$data"
  find_place
  write_config "$state" "$list"
  # Under SELinux, a pod needs the label that its keys have.
  chcon -R --reference="/etc/$cluster" "$data" "/run/$cluster" 2>/dev/null || true
}

peer_urls() { grep -oE "https://[^,' ]+:${PEER_URL##*:}" | LC_ALL=C sort; }

list_is_stale() {
  local now
  now=$(others member list 2>/dev/null) && [[ $(peer_urls <<<"$now") != "$(grep ^initial-cluster: "/run/$cluster/etcd.yaml" | peer_urls)" ]]
}

# promote ends a first start. It gives a learner its vote, which etcd refuses until it has caught up.
promote() {
  local id is_learner said
  until has_data; do
    # A pod may start long after the join. Its unit then prepares again.
    if [[ -e $learner ]] && list_is_stale; then echo "the members have changed since this one joined" && return 1; fi
    wait_for "etcd has no data yet"
  done
  write_config
  while [[ -e $learner ]]; do
    IFS=, read -r id _ _ _ _ is_learner < <(others member list 2>/dev/null | tr -d ' ' | grep -F ",$PEER_URL,") || true
    if [[ $is_learner == false ]] || said=$(others member promote "${id:-unlisted}" 2>&1); then
      rm "$learner"
    else
      wait_for "this learner has no vote yet: ${said##*Error: }"
    fi
  done
}

snapshot() {
  install -d -m 0700 "$snapshots"
  ctl_at "$LOCAL_ENDPOINT" snapshot save "$snapshots/$(date -u +%Y%m%dT%H%M%S.%NZ).db"
  printf '%s\n' "$snapshots"/[0-9]*Z.db | head -n "-$KEEP_SNAPSHOTS" | xargs -r rm
}

pod_pids() { "${0%/*}/firelay-pods" "(static|hosted)/$cluster"; }

stop() {
  if is_unit; then
    systemctl stop "$cluster.service"
  else
    systemctl stop kubelet.service "$cluster-prepare.service"
    for pid in $(pod_pids); do kill "$pid"; done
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
  # The token makes a new cluster of it, which a member with the old data cannot enter.
  # The names last until a member has a quorum, and tell a blank one that there is data.
  /opt/bin/etcdutl snapshot restore "$file" --data-dir="$data/restored" --name="restored:$MEMBER_NAME" \
    --initial-cluster="restored:${INITIAL_CLUSTER//,/,restored:}" --initial-advertise-peer-urls="$PEER_URL" \
    --initial-cluster-token="${2:-$(sha256sum <"$file")}" --bump-revision=1000000000 --mark-compacted
  chown -R $owner:$owner "$data"
  set_aside
  mv "$data/restored/member" "$data/member"
  if [[ ! $wal -ef $data/member/wal ]]; then install -d -m 0700 -o $owner -g $owner "$wal" && mv "$data/member/wal"/*.wal "$wal"; fi
  rmdir "$data/restored"
  rm -f "$learner"
  if is_unit; then
    systemctl start --no-block "$cluster.service"
  else
    systemctl start --no-block kubelet.service "$cluster-prepare.service"
  fi
}

case ${1:-} in
  ctl) ctl_at "$LOCAL_ENDPOINT" "${@:2}" ;;
  prepare) prepare ;;
  promote) promote ;;
  snapshot) snapshot ;;
  stop) stop ;;
  restore) restore "${@:2}" ;;
  *) echo "$usage" >&2 && exit 2 ;;
esac
