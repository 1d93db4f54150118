#!/bin/bash
# This server's part of the lock on the cluster. $1 is take, seize, renew or release.
# Reads: token, seconds, holder.
# Its time is the node's uptime, so no clocks need agree. A released lock keeps its
# token, so that an operator who was away learns that another has been here.
verb=$1
lock_file=/run/firelay/lock

lock() {
  local token seconds holder now has_token='' ends=0 has_holder
  fields token seconds holder && read -r now _ </proc/uptime || return
  now=${now%.*}
  mkdir -p "${lock_file%/*}" && exec 8>>$lock_file.guard && flock 8 || return
  [[ ! -e $lock_file ]] || fields has_token ends has_holder <$lock_file
  if [[ $has_token && $has_token != "$token" ]]; then
    [[ $verb != release ]] || return 0
    if [[ $verb == renew ]] || { [[ $verb == take ]] && ((ends > now)); }; then
      printf 'held\t%s\t%s\n' $((ends - now)) "$has_holder"
      return 0
    fi
  elif [[ $verb == renew && $has_token && $ends == 0 ]]; then
    return 0 # It was overtaken by its own release.
  fi
  ends=$((now + seconds))
  [[ $verb != release ]] || ends=0
  printf '%s\t%s\t%s\n' "$token" $ends "$holder" >$lock_file.next && mv -f $lock_file.next $lock_file
}

lock
