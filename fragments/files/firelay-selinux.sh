#!/bin/sh
# Lets systemd run our programs, and confined pods use the host folders that our manifests mount.
# An update runs this again when anything changes in a folder that is named here.
set -eu
[ -e /sys/fs/selinux/enforce ] || exit 0

# On a running node, a file may vanish during the first walk.
label() { chcon -R -t "$@" || chcon -R -t "$@"; }

label bin_t /opt/bin
mkdir -p /opt/cni/bin /etc/cni/net.d /run/flannel
touch /run/xtables.lock
for path in /etc/kubernetes /var/log/kubernetes /etc/etcd /etc/calico-etcd /etc/calico \
  /opt/cni/bin /etc/cni/net.d /run/flannel /run/xtables.lock; do
  if [ -e $path ]; then label container_file_t $path; fi
done

# Only masters have this folder. Their API server needs the system's CAs for OIDC and webhooks.
if [ -d /var/log/kubernetes ]; then setsebool container_read_certs true; fi
