#!/bin/bash
# Notes how the node was before an update's first attempt, which decides what an undo can do.
# shellcheck disable=SC2154 # See common.sh.

data_format() {
  [[ ! -e /etc/firelay/$1.env ]] || firelay-etcd --cluster "$1" ctl endpoint status 2>/dev/null | cut -d, -f4 | grep -xE ' 3\.[0-9]+\.0' | tr -d ' '
} </dev/null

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
  local name was is
  for name in etcd calico-etcd; do
    tick
    was=$(recorded "$txn/before" $name) is=$(data_format $name)
    if [[ $was && $is && $was != "$is" ]]; then echo "$name's data has gone from format $was to $is" && return 0; fi
  done
  return 1
}
