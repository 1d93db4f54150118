#!/bin/bash
# What inspecting and applying share. Both come after remote's prelude.sh.
# shellcheck disable=SC2034 # The other parts use it.
root=${FIRELAY_ROOT:-} # Tests keep a node in a folder.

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
