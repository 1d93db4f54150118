#!/bin/bash
# Reads a tar of $1 bytes with files and steps, takes the steps, restarts their readers, and asks
# whether the node has recovered. It puts everything back if any of that fails, or if nobody
# answers. With force as $2 it does not ask.
#
# It goes on by itself if the connection drops. While $txn/restarts exists, the node is
# unfinished: the next run goes on from there, and can still undo it all.
# shellcheck disable=SC2154 # See prelude.sh and common.sh.
size=$1 forced='' undoing=''
touched=yes # Empty until a first attempt has taken a step.
[[ $2 != force ]] || forced=yes
downloads=/var/lib/firelay/downloads
manifests_applied=/var/lib/firelay/manifests-applied
manifests_touched=/var/lib/firelay/manifests-touched
writers=(firelay-fetch.service bootstrap.service) # They change things for as long as they run.

switch_unit() {
  local undo=disable
  if has_unit "$2"; then undo=enable; fi
  [[ $(recorded "$txn/units" "$2") ]] || record "$txn/units" $undo "$2" || return
  if [[ $1 == enable ]]; then
    systemctl daemon-reload && systemctl enable --quiet -- "$2"
  else
    disable_unit "$2"
  fi
}

disable_unit() {
  systemctl disable --quiet --now -- "$1" || ! has_unit "$1" || return # It may be gone already.
  systemctl reset-failed -- "$1" 2>/dev/null || true
}

take_steps() {
  local step name mode user group source
  while fields step name mode user group source; do
    case $step in
      file) place "$root$name" install -m "$mode" -o "$user" -g "$group" "$txn/new/$source" ;;
      link) place "$root$name" ln -s -- "$source" ;;
      folder) make_folder "$root$name" && keep "$root$name" && install -d -m "$mode" -o "$user" -g "$group" "$root$name" && sync "$root$name" ;;
      remove) keep "$root$name" && remove "$root$name" ;;
      enable | disable) switch_unit "$step" "$name" ;;
    esac </dev/null || { echo "cannot take the step: $step $name" && return 1; }
    touched=yes
  done <"$txn/new/steps"
}

# keep_programs saves what firelay-fetch may replace, with its notes of what it has fetched.
keep_programs() {
  local name folder path
  [[ -e /etc/firelay/downloads ]] || return 0
  while read -r name _ _ folder _; do
    for path in "$downloads/$name" "$root$folder"/*; do
      [[ ! -f $path && $path != "$downloads/$name" ]] || keep "$path" made || return
    done
  done </etc/firelay/downloads
}

# With no trustedCAs there is no unit, so the last ones are taken out of the system's store here.
distrust() { [[ -e /etc/firelay/trusted-cas.pem ]] || trust /dev/null </dev/null; }

# An undo cannot mend a unit that was down before the update.
excused() { [[ $undoing ]] && was_down "$1"; }

# recovered has the caller judge the node, and names the units that have to run.
recovered() {
  local reader units=()
  while read -r reader; do
    [[ $reader == pod/* ]] || excused "$reader" || units+=("$reader")
  done <"$txn/restarts"
  ask "${units[@]}"
}

go_forward() {
  local reader
  note_running
  # If the node dies once the list of downloads has changed, its next boot fetches them.
  ! grep -qxF firelay-fetch.service "$txn/restarts" || keep_programs || return
  mark_etcd_data && take_steps && distrust && systemctl daemon-reload || return
  while read -r reader; do
    case $reader in
      firelay-fetch.service) keep_programs ;;
      bootstrap.service) keep $manifests_applied made && rm -f $manifests_applied ;; # So that it compares with the cluster.
    esac </dev/null && restart "$reader" || return
  done <"$txn/restarts"
  [[ $forced ]] || recovered
}

stop_writers() {
  local name status=0
  for name in "${writers[@]}"; do
    if grep -qxF "$name" "$txn/restarts" && [[ $(systemctl is-active "$name") == activating ]]; then systemctl stop "$name" || status=1; fi
  done
  rm -rf $downloads/tmp
  return $status
}

put_back() {
  local step name status=0
  note_running
  [[ ! $touched ]] || stop_writers || status=1
  rm -rf "$txn/new"
  while fields step name; do [[ $step != disable ]] || disable_unit "$name" || status=1; done <"$txn/units"
  put_files_back && distrust || status=1
  # The cluster has had some of the new manifests, so it must get the old ones again.
  [[ ! -e $manifests_touched ]] || rm -f $manifests_applied || status=1
  systemctl daemon-reload || status=1
  while fields step name; do [[ $step != enable ]] || systemctl enable --quiet --now --no-block -- "$name" || status=1; done <"$txn/units"
  return $status
}

# go_back restarts every reader, even after one has failed, so that none keeps the new files.
go_back() {
  local reader status=3 undoing=yes
  # Manifests go on rolling by themselves, so only a verdict may turn them round.
  if [[ $alone && -e $manifests_touched ]]; then echo "it keeps its new files, since the cluster has its manifests" && return 7; fi
  ! past_return || return 6
  put_back || status=5
  while [[ $touched ]] && read -r reader; do
    if excused "$reader"; then
      forced=yes restart "$reader"
      echo "$reader was not running before either"
    elif ! restart "$reader"; then
      status=$((status == 5 ? 5 : 4))
    elif [[ $reader == bootstrap.service && ! $forced ]] && ((status != 5)); then
      rm -f $manifests_touched # The cluster has the old ones again.
    fi
  done <"$txn/restarts"
  if ((status != 3)) || [[ $forced ]] || recovered; then return $status; fi
  [[ ! $alone ]] || { echo "its files were put back" && return 7; }
  return 4
}

receive() {
  drop_old_files && rm -rf "$txn/new" && mkdir "$txn/new" && head -c "$size" | tar -xC "$txn/new" || return
  mv -f "$txn/new/reloads" "$txn" || return
  if [[ ! -e "$txn/restarts" ]]; then
    touched=
    rm -f $manifests_touched "$txn/units" && describe <"$txn/new/restarts" >"$txn/before" || return
  fi
  touch "$txn"/{journal,units,before} && sync "$txn/before" "$txn/new/restarts" && mv -f "$txn/new/restarts" "$txn/restarts"
}

flush() { tick && sync -f "$1"; }

# finish ends the journal once all else is on the disk. systemctl and the OS's tools sync nothing.
finish() {
  sync "$txn" && drop_old_files && copy_ssh_keys && flush /etc && flush /home && flush "$txn" &&
    find "$txn" -mindepth 1 -depth ! -name restarts -delete && remove "$txn/restarts"
}

change() {
  local status=0
  # The rename is the moment after which there is no way back.
  if ! { go_forward && mv -f "$txn/journal" "$txn/done"; }; then
    go_back
    status=$?
  fi
  if ((status == 0 || status == 3)); then
    finish || status=$((status ? status : 1))
  fi
  return $status
}

apply() {
  local log status
  trap '' HUP PIPE
  install -d -m 0700 "$txn" && exec 9<"$txn" && within "$patience" flock -n 9 || return 1
  receive || { rm -rf "$txn/new"; return 1; }
  log=$(change 2>&1) # In memory, since the connection may be gone and the disk full.
  status=$?
  echo "$log" >&2
  return $status
}
