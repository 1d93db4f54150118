#!/bin/sh
# Lets confined pods use the host folders that our manifests mount.
set -eu
mkdir -p /opt/cni/bin /etc/cni/net.d /run/flannel
touch /run/xtables.lock
for path in /etc/kubernetes /var/log/kubernetes /etc/etcd /etc/calico-etcd /etc/calico \
  /opt/cni/bin /etc/cni/net.d /run/flannel /run/xtables.lock; do
  if [ -e $path ]; then chcon -R -t container_file_t $path; fi
done
