#!/bin/bash
# Approves the two kinds of request that Kubernetes leaves to us:
#  - a pool node's first client certificate, unless the name is a named node's;
#  - a kubelet's serving certificate, for its own addresses and none of the API's.
# Anything else stays pending. Every field of a request is untrusted.
set -fuo pipefail
export LC_ALL=C
declare -A explained

kubectl() { /opt/bin/firelay-kubectl --request-timeout=10s "$@"; }
refuse() { reason=$1; return 1; }
is_master() { [[ " $MASTERS " == *" $1 "* ]]; }

# The signer reads a request with Go, and openssl can find other names in the same bytes. So a
# request is walked here, in hex, and must be laid out exactly as a kubelet lays it out.
#   skip HEX   passes these bytes at the start of $rest
#   take TAG   moves the first DER value, whose length must be in its shortest form, to $value
#   enter TAG  goes into a value that nothing follows
skip() { [[ $rest == "$1"* ]] && rest=${rest:${#1}}; }
take() {
  local start length
  [[ ${rest:0:8} =~ ^$1(([0-7].)|81([89a-f].)|82(0[^0]..|[^0]...)) ]] || return
  start=${#BASH_REMATCH[0]} length=$((2 * 16#${BASH_REMATCH[2]}${BASH_REMATCH[3]}${BASH_REMATCH[4]}))
  value=${rest:start:length} rest=${rest:start+length}
  ((${#value} == length))
}
enter() { take "$1" && [[ -z $rest ]] && rest=$value; }

# as_text turns $value into text, if it has only letters, digits, "-", "." and ":".
as_text() {
  local escaped='' i
  [[ $value =~ ^(2[de]|[357][0-9a]|[46][1-9a-f])+$ ]] || return
  for ((i = 0; i < ${#value}; i += 2)); do escaped+=\\x${value:i:2}; done
  printf -v value %b "$escaped"
}

# as_address does the same for an IP address. One of IPv6 that starts with 0 could stand for one of IPv4.
as_address() {
  case ${#value}/$value in
    8/*) printf -v value %d.%d.%d.%d "0x${value:0:2}" "0x${value:2:2}" "0x${value:4:2}" "0x${value:6:2}" ;;
    32/0000*) return 1 ;;
    32/*) printf -v value %x:%x:%x:%x:%x:%x:%x:%x "0x${value:0:4}" "0x${value:4:4}" "0x${value:8:4}" "0x${value:12:4}" \
      "0x${value:16:4}" "0x${value:20:4}" "0x${value:24:4}" "0x${value:28:4}" ;;
    *) return 1 ;;
  esac
}

# read_subject takes O=system:nodes and a common name, which goes into $subject.
read_subject() {
  local rest=$1
  skip 31153013060355040a130c73797374656d3a6e6f646573 &&
    enter 31 && enter 30 && skip 0603550403 && enter 13 && value=$rest && as_text && subject=$value
}

# read_names takes one extensionRequest with one subjectAltName, and fills $names.
read_names() {
  local rest=$1
  enter 30 && skip 06092a864886f70d01090e && enter 31 && enter 30 &&
    enter 30 && skip 0603551d11 && enter 04 && enter 30 && [[ -n $rest ]] || return
  while [[ $rest == 82* ]]; do take 82 && as_text && [[ $value != *:* ]] && names+=("${value,,}") || return; done
  while [[ -n $rest ]]; do take 87 && as_address && names+=("$value") || return; done
}

# read_request takes a request in base64, and leaves its attributes in $attributes.
read_request() {
  local body rest info p256=3059301306072a8648ce3d020106082a8648ce3d03010703420004 ecdsa_sha256=300a06082a8648ce3d040302
  ((${#1} <= 32768)) || return
  body=$(base64 -d <<<"$1" | tail -n +2 | head -n -1 | base64 -d | base64 -w 64)
  # Written afresh, it must come out the same. That leaves no room for a second block, or for text.
  [[ $(printf '%s\n' '-----BEGIN CERTIFICATE REQUEST-----' "$body" '-----END CERTIFICATE REQUEST-----' | base64 -w 0) == "$1" ]] || return
  rest=$(base64 -d <<<"$body" | od -An -v -tx1 | tr -d ' \n')
  enter 30 && take 30 && info=$value && skip $ecdsa_sha256 && enter 03 && skip 00 || return
  rest=$info
  skip 020100 && take 30 && read_subject "$value" && skip $p256 && rest=${rest:128} && enter a0 && attributes=$rest &&
    [[ $(base64 -d <<<"$1" | openssl req -noout -verify 2>&1) == *"verify OK"* ]]
}

# spell rewrites $entry as as_address would: IPv6 with all eight groups.
spell() {
  local zeros=:0 colons=${entry//[^:]/} i
  [[ $entry == *::* ]] || return 0
  for ((i = ${#colons}; i < 7; i++)); do zeros+=:0; done
  entry=${entry/::/$zeros:}
  entry=${entry/#:/0:}
  entry=${entry/%:/:0}
}

# listed reports whether a host is in a list, where *.domain covers its names.
listed() {
  local host=$1 entry
  for entry in ${2,,}; do
    spell
    [[ $host == "$entry" || ($entry == \*.* && $host == *"${entry#\*}") ]] && return
  done
  return 1
}

check_client() {
  local found
  [[ $user == system:bootstrap:* ]] || refuse "renewals are for the controller manager to approve" || return
  [[ -z $attributes ]] || refuse "no kubelet wrote it" || return
  found=$(kubectl get node "$node" --ignore-not-found -o 'jsonpath={.metadata.name}/{.metadata.labels.node\.kubernetes\.io/pool}') || return
  if is_master "$node" || [[ $found == "$node/" ]]; then refuse "$node is a named node"; fi
}

check_serving() {
  local addresses names=() name
  [[ $user == "system:node:$node" ]] || refuse "$user asks for another node" || return
  read_names "$attributes" || refuse "no kubelet wrote it" || return
  addresses=$(kubectl get node "$node" -o 'jsonpath={.status.addresses[*].address}') || return
  for name in "${names[@]}"; do
    [[ $name != [.-]* && $name != *[.-] && $name. != *.svc.* ]] || refuse "it has an odd name" || return
    listed "$name" "${addresses//\*/}" || refuse "$name is not an address of $node" || return
    is_master "$node" || ! listed "$name" "$API_HOSTS" || refuse "$name belongs to the API" || return
  done
}

check() {
  local signer pem user value subject attributes node
  read -r version signer pem user < <(kubectl get csr "$1" \
    -o 'jsonpath={.metadata.resourceVersion} {.spec.signerName} {.spec.request} {.spec.username}{"\n"}') || return
  [[ $signer =~ ^kubernetes\.io/(kube-apiserver-client-kubelet|kubelet-serving)$ ]] || refuse "it is for another signer" || return
  read_request "$pem" 2>/dev/null || refuse "no kubelet wrote it" || return
  [[ $subject =~ ^system:node:([a-z0-9][a-z0-9.-]*)$ ]] || refuse "it is not for a node" || return
  node=${BASH_REMATCH[1]}
  if [[ $signer == */kubelet-serving ]]; then check_serving; else check_client; fi
}

# approve names the version that was checked. `kubectl certificate approve` would take whatever has the name by now.
approve() {
  local request='{"apiVersion": "certificates.k8s.io/v1", "kind": "CertificateSigningRequest"'
  request+=', "metadata": {"name": "'$1'", "resourceVersion": "'$version'"}'
  request+=', "status": {"conditions": [{"type": "Approved", "status": "True", "reason": "FirelayApprove"}]}}'
  kubectl replace --raw "/apis/certificates.k8s.io/v1/certificatesigningrequests/$1/approval" -f - <<<"$request" >/dev/null ||
    refuse "it changed, or the API is away"
}

decide() {
  local version reason="it could not be read"
  if check "$1" && approve "$1"; then
    echo "$1 is approved"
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
