#!/bin/bash
# Runs calico-node in containerd, as the kubelet's own identity.
set -eu
ctr() { command ctr -n k8s.io "$@"; }
bind() { mounts+=(--mount "type=bind,src=$1,dst=${3:-$1},options=rbind:$2"); }
mounts=()

clean() {
  for container in calico-cni calico-node; do
    ctr tasks delete --force $container 2>/dev/null || true
    ctr containers delete $container 2>/dev/null || true
  done
}

# systemd signals ctr too, which passes that on. But calico-node takes no notice
# while it waits for the API, so it has five seconds.
stop() {
  for _ in {1..25}; do
    [[ $(jobs -r) ]] || break
    sleep 0.2
  done
  clean
  exit 0
}
trap stop TERM

case $1 in
  prepare)
    for image in "$CNI_IMAGE" "$NODE_IMAGE"; do
      ctr images check -q "name==$image" | grep -q . ||
        ctr images pull --hosts-dir /etc/containerd/certs.d "$image" >/dev/null
    done
    mkdir -p /opt/cni/bin /run/calico/cni /var/lib/calico /var/log/calico /lib/modules
    touch /run/xtables.lock
    clean
    bind /opt/cni/bin rw /host/opt/cni/bin
    # The installer always writes a CNI config. Ours is in place, so its own goes aside.
    bind /run/calico/cni rw /host/etc/cni/net.d
    ctr run --rm --net-host --env SLEEP=false "${mounts[@]}" "$CNI_IMAGE" calico-cni
    until [[ -s $KUBECONFIG && -s $KUBELET_CERT ]]; do sleep 1; done
    ;;
  run)
    name=$(uname -n)
    name=${NODENAME:-${name,,}}
    for path in /var/run/calico /var/lib/calico /var/log/calico /run/xtables.lock; do bind $path rw; done
    for path in /lib/modules /etc/calico/pki /etc/kubernetes/{kubelet,pki/ca.crt} /var/lib/kubelet/{kubeconfig,pki}; do
      if [[ -e $path ]]; then bind "$path" ro; fi
    done
    (exec ctr -n k8s.io run --rm --privileged --net-host --env-file /etc/firelay/calico.env \
      --env "NODENAME=$name" --env "CALICO_K8S_NODE_REF=$name" "${mounts[@]}" "$NODE_IMAGE" calico-node) &
    wait $!
    ;;
  clean) clean ;;
esac
