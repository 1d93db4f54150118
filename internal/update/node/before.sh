#!/bin/bash
# Notes how the node was before an update's first attempt, which decides what an undo can do.
# shellcheck disable=SC2154 # See prelude.sh.

etcd_says() { firelay-etcd --cluster "$1" ctl endpoint status 2>/dev/null | cut -d, -f"$2"; }

# data_format CLUSTER asks the member, or its file if it is down.
data_format() {
  [[ -e /etc/firelay/$1.env ]] || return 0
  { etcd_says "$1" 4 || timeout 20 etcdutl snapshot status "/var/lib/$1/member/snap/db" 2>/dev/null | cut -d, -f5; } |
    grep -xE ' 3\.[0-9]+\.0' | tr -d ' '
} </dev/null

is_down() { [[ $(systemctl is-active -- "$1") =~ failed|activating ]]; }

# describe reads the names of readers, and prints lines for $txn/before.
describe() {
  local name
  while read -r name; do
    if [[ $name != pod/* ]] && is_down "$name"; then printf 'down\t%s\n' "$name"; fi
  done
  for name in etcd calico-etcd; do tick && printf '%s\t%s\n' "$(data_format $name)" $name; done
}

was_down() { [[ $(recorded "$txn/before" "$1") == down ]]; }

# Once every member runs a new minor release, etcd moves its data to a format that the old one refuses.
past_return() {
  local name was is runs
  for name in etcd calico-etcd; do
    was=$(recorded "$txn/before" $name)
    [[ $was ]] || continue
    runs=$(etcd_says $name 3)
    [[ ${runs%.*} != " 3."* || ${runs%.*} == " ${was%.*}" ]] || { tick && sleep 15; } # etcd looks every four seconds.
    tick
    is=$(data_format $name)
    if [[ $is && $was != "$is" ]]; then echo "$name's data has gone from format $was to $is" && return 0; fi
  done
  return 1
}

# An undo may bring back a firelay-etcd of format 1, which takes a member with no such folder for blank.
mark_etcd_data() {
  [[ ! -d /var/lib/etcd/member ]] || ! grep -qs ^wal-dir: /etc/etcd/etcd.yaml || mkdir -p /var/lib/etcd/member/wal
}
