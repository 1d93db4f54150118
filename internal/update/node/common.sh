#!/bin/bash
# The start of every script that `firelay update` runs on a node, as root.
# Results go to stdout, with fields parted by tabs, and messages to stderr.
# shellcheck disable=SC2034 # The other parts use these variables.
set -uo pipefail
patience=$1
verb=$2
root=${FIRELAY_ROOT:-} # Tests keep a node in a folder.
txn=/var/lib/firelay/update
PATH=$PATH:/opt/bin

# What a login printed ends here, with or without a newline.
printf '\nfirelay-begins\n'
exec 3>&1

# tick tells the caller that we are not hung. Nothing between two ticks outlasts the patience.
tick() { echo >&3 2>/dev/null || true; }

fields() { IFS=$'\t' read -r "$@"; }
systemctl() { tick && timeout "$patience" systemctl "$@" </dev/null; }
has_unit() { systemctl is-enabled --quiet -- "$1" 2>/dev/null; }
get() { curl -fsSg --noproxy '*' --max-time 5 "$@"; }

# own_api PATH asks this master's API server.
own_api() {
  local pki=/etc/kubernetes/pki
  get --cacert $pki/ca.crt --cert $pki/scheduler.crt --key $pki/scheduler.key "https://127.0.0.1:6443/$1"
}

within() {
  local deadline=$((SECONDS + $1)) output
  until output=$("${@:2}" 2>&1); do
    if ((SECONDS >= deadline)); then
      echo "${*:2}: ${output:-failed}" >&2
      return 1
    fi
    tick
    sleep 1
  done
}

idle() { [[ ! -d $txn ]] || flock -sn $txn true || { echo "an earlier update is still at work here" && return 1; }; }

# shellcheck source=/dev/null
source /etc/firelay/node.env || exit
