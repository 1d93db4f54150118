#!/bin/bash
# Applies the manifests in $1, then those in $1/user, and labels this master.
# Manifests that the cluster has had are not applied again, so a reboot does not
# undo what an operator changed with kubectl. `firelay update` has only the last master
# apply them, and says so in the others' stamps.
set -euo pipefail
folder=$1
stamp=/var/lib/firelay/manifests-applied

kubectl() { /opt/bin/firelay-kubectl --request-timeout=30s "$@"; }
retry() { until "$@"; do sleep 3; done; }

record() {
  kubectl create configmap firelay-manifests -n kube-system --from-literal="digest=$1" --dry-run=client -o yaml |
    kubectl apply --server-side --force-conflicts -f -
}

label() {
  retry kubectl label node "$NODE_NAME" --overwrite node-role.kubernetes.io/control-plane=
}

retry kubectl get --raw /readyz >/dev/null
digest=$(find "$folder" -type f ! -name '*.firelay-old' -print0 | LC_ALL=C sort -z | xargs -0r sha256sum | sha256sum | cut -d' ' -f1)
applied=$(retry kubectl get configmap firelay-manifests -n kube-system --ignore-not-found -o 'jsonpath={.data.digest}')

if [[ $applied == "$digest" ]] || { [[ -n $applied ]] && grep -qsx -e "$digest" -e "by another master" $stamp; }; then
  label
else
  # From here on the cluster has neither the old manifests nor these. An undo must know that.
  mkdir -p "${stamp%/*}" && touch /var/lib/firelay/manifests-touched && rm -f $stamp && sync "${stamp%/*}"
  retry record partial
  read -ra prune <<<"$PRUNE_ARGS"
  # A first pass may fail on objects whose definitions it has just created.
  retry kubectl apply -f "$folder"
  label
  retry kubectl apply -f "$folder" --prune --selector app.kubernetes.io/managed-by=firelay "${prune[@]}" | { grep pruned || true; }
  if compgen -G "$folder/user/*" >/dev/null; then
    retry kubectl apply --server-side --force-conflicts -f "$folder/user"
  fi
  retry record "$digest"
fi
echo "$digest" >$stamp
