#!/bin/bash
# Probes the network from this node's own namespace and from that of its netcheck pod, all at once.
# Reads a line for each probe: its number, host or pod, and its kind with an address. Prints those that fail.
# The function pods is firelay-pods, and $1 is a DNS query in base64.
# shellcheck disable=SC2154 # fields sets it.
query=$1
pod=$(pods netcheck | head -n 1)

from() { if [[ $1 == pod ]]; then nsenter -t "$pod" -n "${@:2}"; else "${@:2}"; fi; }
http() { from "$1" curl -sSg --noproxy '*' --max-time 3 -o /dev/null "${@:3}" "http://$2/health"; }

# This request fills several packets, even jumbo ones.
large() { http "$1" "$2" -H "X-Padding: $(printf '%030000d' 0)"; }

dns() {
  # shellcheck disable=SC2016 # The inner shell expands them.
  from "$1" timeout 3 bash -c 'exec 4<>"/dev/udp/$1/53" && base64 -d <<<"$2" >&4 && dd bs=512 count=1 status=none <&4' - "$2" "$query" |
    od -An -j2 -N6 -tx1 | grep -qE '^ [89a-f]. .0 00 01 00 0?[^0]'
} 2>/dev/null

# A Service's rules take a moment to arrive.
probe() {
  for _ in 1 2; do "$3" "$2" "$4" 2>/dev/null && return; sleep 1; done
  "$3" "$2" "$4" 2>/dev/null || printf 'failed\t%s\n' "$1"
}

while fields -a line; do probe "${line[@]}" </dev/null & done
wait
