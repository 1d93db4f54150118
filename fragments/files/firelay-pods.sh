#!/bin/bash
# Prints the process of each of our containers whose FIRELAY_POD matches the pattern in $1.
# Any pod can set that variable, so containerd's own record must place it in kube-system.
state=$(sed -n "s/^state = ['\"]\(.*\)['\"]/\1/p" /etc/containerd/config.toml 2>/dev/null)
grep -lsE '[{,]"io\.kubernetes\.cri\.sandbox-namespace":"kube-system"' "${state:-/run/containerd}"/io.containerd.runtime.v2.task/k8s.io/*/config.json |
  while read -r record; do
    pid=$(cat "${record%/*}/init.pid" 2>/dev/null) || continue
    if grep -qszxE "FIRELAY_POD=($1)" "/proc/$pid/environ"; then echo "$pid"; fi
  done || true
