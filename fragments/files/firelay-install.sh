#!/bin/bash
# The first stage of a network boot.
#   guard    fails if the disk already holds a firelay node
#   report   tells the boot server that the install is done
#   flatcar  guard, install, report, reboot; any failure leaves the machine up
set -euo pipefail
shopt -s nullglob
work=$(mktemp -d)
trap 'rm -f "$work/config.ign"; rmdir "$work/disk" "$work"' EXIT
mkdir "$work/disk"

holds_node() {
  local partitions partition label found=
  partitions=$(lsblk -nrpo NAME,LABEL "$INSTALL_DISK") || exit
  while read -r partition label; do
    [[ $label =~ ^(OEM|ROOT|boot|root)$ ]] || continue
    mount -o ro "$partition" "$work/disk" || continue
    # A config that waits for its first boot, or the files that it wrote.
    if grep -qsE '/etc/firelay/node.env|^NODE_ROLE=' "$work"/disk/{,ignition/}config.ign \
      "$work"/disk/{,ostree/deploy/*/deploy/*/}etc/firelay/node.env; then found=yes; fi
    umount "$work/disk"
  done <<<"$partitions"
  [[ -n $found ]]
}

# report succeeds if the server took note. matchbox has no such route.
report() { curl -fsSg --retry 10 --retry-connrefused --connect-timeout 10 -X POST -o /dev/null "$REPORT_URL"; }

guard() {
  if grep -qw firelay.reinstall=1 /proc/cmdline || ! holds_node; then return; fi
  echo "$INSTALL_DISK already holds a node and is left as it is. Boot from it, or wipe it to install again."
  if report; then systemctl reboot; fi
  exit 1
}

case $1 in
  guard) guard ;;
  report) report || true ;;
  flatcar)
    guard
    curl -fsSg --retry 30 --retry-connrefused --connect-timeout 10 -o "$work/config.ign" "$CONFIG_URL"
    # matchbox answers a config that it cannot read with an empty one.
    grep -qF /etc/firelay/node.env "$work/config.ign" || { echo "$CONFIG_URL is not this node's config" && exit 1; }
    flatcar-install -d "$INSTALL_DISK" -C "$OS_CHANNEL" -V "$OS_VERSION" -B "$OS_BOARD" -b "$OS_BASE_URL" -i "$work/config.ign"
    report || true
    systemctl reboot
    ;;
esac
