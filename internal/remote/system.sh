#!/bin/bash
# Says which boot of which release this is, and what waits for the next.
# shellcheck source=/dev/null
release() { source /etc/os-release && echo "${OSTREE_VERSION:-${VERSION_ID:-}}"; }

# Flatcar and Debian leave a file.
is_staged() {
  [[ ! -e /run/reboot-required ]] || return 0
  command -v rpm-ostree >/dev/null || return
  rpm-ostree status --pending-exit-77 &>/dev/null </dev/null
  (($? == 77))
}

printf 'boot\t%s\n' "$(cat /proc/sys/kernel/random/boot_id)"
printf 'release\t%s\n' "$(release)"
! is_staged || printf 'waits\tstaged\n'
[[ ! -e /run/firelay/reboot-changed ]] || printf 'waits\tchanged\n'
