#!/bin/bash
# Approves the two kinds of request that Kubernetes leaves to us:
#  - a pool node's first client certificate, unless the name is a named node's;
#  - a kubelet's serving certificate, for its own addresses and none of the API's.
# Anything else stays pending. Every field of a request is untrusted.
set -fuo pipefail
declare -A explained

kubectl() { /opt/bin/firelay-kubectl --request-timeout=10s "$@"; }
refuse() { reason=$1; return 1; }
is_master() { [[ " $MASTERS " == *" $1 "* ]]; }
request() { base64 -d <<<"$pem" | openssl req -noout "$@"; }

# spell writes an address as openssl does: IPv6 with all eight groups.
spell() {
  local host=${1,,} zeros=:0 colons
  if [[ $host == *::* ]]; then
    colons=${host//[^:]/}
    for ((i = ${#colons}; i < 7; i++)); do zeros+=:0; done
    host=${host/::/$zeros:}
    host=${host/#:/0:}
    host=${host/%:/:0}
  fi
  echo "$host"
}

# listed reports whether a host is in a list, where *.domain covers its names.
listed() {
  local host=$1 entry
  for entry in $2; do
    entry=$(spell "$entry")
    [[ $host == "$entry" || ($entry == \*.* && $host == *"${entry#\*}") ]] && return
  done
  return 1
}

check_client() {
  local found
  [[ $user == system:bootstrap:* ]] || refuse "renewals are for the controller manager to approve" || return
  found=$(kubectl get node "$node" --ignore-not-found -o 'jsonpath={.metadata.name}/{.metadata.labels.node\.kubernetes\.io/pool}') || return
  if is_master "$node" || [[ $found == "$node/" ]]; then refuse "$node is a named node"; fi
}

check_serving() {
  local addresses names name
  [[ $user == "system:node:$node" ]] || refuse "$user asks for another node" || return
  addresses=$(kubectl get node "$node" -o 'jsonpath={.status.addresses[*].address}') || return
  names=$(request -text -reqopt no_header,no_version,no_subject,no_pubkey,no_sigdump,no_signame |
    grep -vxE ' *(Attributes:|\(none\)|a0:00|Requested Extensions:|X509v3 Subject Alternative Name:) *') || return
  [[ $names != *$'\n'* ]] || refuse "it asks for more than names" || return
  names=${names//IP Address:/}
  names=${names//DNS:/}
  for name in ${names//,/ }; do
    name=${name,,}
    # An IPv6 address that starts with 0 could stand for an IPv4 one.
    [[ $name =~ ^[a-z0-9][a-z0-9.:-]*[a-z0-9]$ && $name != 0:* && $name. != *.svc.* ]] || refuse "it has an odd name" || return
    listed "$name" "${addresses//\*/}" || refuse "$name is not an address of $node" || return
    is_master "$node" || ! listed "$name" "$API_HOSTS" || refuse "$name belongs to the API" || return
  done
}

check() {
  local signer user pem node subject='^subject= ?CN=system:node:([a-z0-9][a-z0-9.-]*),O=system:nodes$'
  read -r signer pem user < <(kubectl get csr "$1" -o 'jsonpath={.spec.signerName} {.spec.request} {.spec.username}{"\n"}') || return
  [[ $(request -subject -nameopt RFC2253) =~ $subject ]] || refuse "it is not for a node" || return
  node=${BASH_REMATCH[1]}
  case $signer in
    kubernetes.io/kube-apiserver-client-kubelet) check_client ;;
    kubernetes.io/kubelet-serving) check_serving ;;
    *) refuse "it is for another signer" ;;
  esac
}

decide() {
  reason="it could not be read"
  if check "$1"; then
    kubectl certificate approve "$1"
  elif [[ ${explained[$1]:-} != "$reason" ]]; then
    explained[$1]=$reason
    echo "$1 stays pending: $reason"
  fi
}

# Each watch starts with all requests, so one that stayed pending is looked at again.
while sleep 5; do
  while read -r line; do
    if [[ $line =~ ^/([a-z][A-Za-z0-9_-]*)$ ]]; then decide "${BASH_REMATCH[1]}" </dev/null; fi
  done < <(kubectl get csr --watch --request-timeout=45s -o 'jsonpath={.status.conditions[0].type}/{.metadata.name}{"\n"}' 2>/dev/null)
done
