#!/bin/bash
# Answers questions about the node, and changes nothing.
# shellcheck disable=SC2154 # See prelude.sh and common.sh.

text() { printf 'text\t%s\t%s\n' "$1" "$(base64 -w0 <"$root$1")"; }

# entry PATH [CHECKSUM] describes a path. With a checksum, it adds the text of a file that has another.
entry() {
  local path=$root$1 sum attributes=$'%a\t%u\t%U\t%g\t%G'
  if [[ -L $path ]]; then
    printf 'entry\t%s\tlink\t%s\n' "$1" "$(readlink "$path")"
  elif [[ -d $path ]]; then
    printf 'entry\t%s\tfolder\t\t%s\n' "$1" "$(stat -c "$attributes" "$path")"
  elif [[ -e $path ]]; then
    sum=$(sha256sum <"$path")
    printf 'entry\t%s\tfile\t%s\t%s\n' "$1" "${sum%% *}" "$(stat -c "$attributes" "$path")"
    [[ -z $2 || $2 == "${sum%% *}" ]] || text "$1"
  fi
}

# provides KIND NAME DETAIL looks for something that only Ignition makes.
provides() {
  case $1 in
    user) getent passwd "$2" ;;
    group) getent group "$2" ;;
    format) [[ $(blkid -o value -s TYPE "$2") == "$3" ]] ;;
    mount) mountpoint -q "$root$2" && [[ $(readlink -f "$(findmnt -nvo SOURCE -M "$root$2" | tail -n 1)") == "$(readlink -f "$3")" ]] ;;
    path) [[ -e $root$2 && (-z $3 || $("${3%%-*}sum" <"$root$2") == "${3#*-}  -") ]] ;;
  esac &>/dev/null
}

inventory() {
  local path
  # What a run that was cut short has added is ours too.
  { cat /etc/firelay/inventory && sed -n "s,^added\t$root,,p" "$txn/journal"; } 2>/dev/null | while IFS= read -r path; do
    printf 'inventory\t%s\n' "$path"
    if [[ $path =~ \.(mount|swap)$ && -f $root$path ]]; then text "$path"; fi
  done
}

api_version() {
  local pki=/etc/kubernetes/pki
  get --cacert $pki/ca.crt --cert $pki/scheduler.crt --key $pki/scheduler.key https://127.0.0.1:6443/version | grep gitVersion
}

versions() {
  local cluster
  printf 'runs\tkubelet\t%s\n' "$(/opt/bin/kubelet --version)"
  [[ $NODE_ROLE != master ]] || printf 'runs\tkube-apiserver\t%s\n' "$(api_version)"
  for cluster in etcd calico-etcd; do
    tick
    [[ ! -e /etc/firelay/$cluster.env ]] ||
      printf 'runs\t%s\t%s\n' $cluster "$(firelay-etcd --cluster $cluster ctl endpoint status | cut -d, -f3)"
  done
} 2>/dev/null

idle() { ! is_busy || { echo "an earlier update is still at work here" && return 1; }; }

inspect() {
  local kind name detail
  within "$patience" idle || return
  inventory
  while fields kind name detail; do
    case $kind in
      entry) entry "$name" "$detail" ;;
      text) [[ ! -e $root$name ]] || text "$name" ;;
      unit) printf 'unit\t%s\t%s\n' "$name" "$(systemctl is-enabled -- "$name" 2>/dev/null)" ;;
      *) provides "$kind" "$name" "$detail" || printf 'lacks\t%s\t%s\t%s\n' "$kind" "$name" "$detail" ;;
    esac
  done
  versions
  printf 'client\t%s\n' "$client"
  [[ ! -e "$txn/restarts" ]] || printf 'unfinished\t%s\n' "$(paste -s "$txn/restarts")"
}
