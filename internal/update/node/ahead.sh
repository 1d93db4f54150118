#!/bin/bash
# Fetches the images in $@, and the programs of a new config, and starts none of them.
# Reads a tar with that config's list of downloads, its mirrors and its proxy. The function fetch is firelay-fetch.

ahead() {
  local image
  hold && new=$(mktemp -d) || return
  trap 'rm -rf "$new"' EXIT
  tar -xC "$new" || return
  # shellcheck source=/dev/null
  [[ ! -e $new/firelay/proxy.env ]] || { set -a && source "$new/firelay/proxy.env" && set +a; }
  fetch "$new/firelay/downloads" --ahead || return
  for image; do
    [[ $(ctr -n k8s.io images check -q "name==$image") ]] ||
      ctr -n k8s.io images pull --hosts-dir "$new/containerd/certs.d" "$image" >/dev/null || return
  done
}
