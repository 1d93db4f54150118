#!/bin/bash
# Keeps etcd's snapshots in an S3 store, as TIME-HISTORY-MEMBER.db.
# Blank machines found an empty cluster with the same keys. Its snapshots must
# never push out the real ones, so each history counts only its own.
set -euo pipefail
export LC_ALL=C
# shellcheck source=/dev/null
source /etc/firelay/s3.env && source /etc/firelay/node.env
# shellcheck source=/dev/null
if [[ -e /etc/firelay/proxy.env ]]; then set -a && source /etc/firelay/proxy.env && set +a; fi

# s3 BODY ARGS... signs a request with the checksum of a file, which the store then verifies.
s3() {
  curl -fsSg --connect-timeout 10 -y 60 -Y 1 --config /etc/firelay/s3.curl -H "x-amz-content-sha256: $(sha256sum <"$1" | cut -c-64)" "${@:2}"
}

# An older curl signs a query as it stands, so its parts are sorted and escaped here.
list() {
  local page keys after=
  while true; do
    page=$(s3 /dev/null "$S3_BUCKET/?delimiter=%2F&list-type=2&prefix=${S3_FOLDER//\//%2F}${after:+&start-after=${after//\//%2F}}") || return
    keys=$(grep -oE "<Key>${S3_FOLDER}[0-9]{8}T[0-9]{6}Z-[0-9a-f]{8}-[a-z0-9.-]+\.db<" <<<"$page" | cut -c6- | tr -d '<') || return 0
    echo "${keys//"$S3_FOLDER"/}"
    [[ $page == *"<IsTruncated>true"* ]] || return 0
    after=${keys##*$'\n'}
  done
}

# A history is named after the UID of kube-system, which a restore keeps.
history() {
  local uid
  uid=$(/opt/bin/firelay-etcd ctl get /registry/namespaces/kube-system --print-value-only | tr -cd '[:print:]') || return
  if [[ $uid =~ ([0-9a-f]{8})-[0-9a-f]{4}- ]]; then echo "${BASH_REMATCH[1]}"; else echo 00000000; fi
}

send() {
  local files=(/var/lib/etcd-snapshots/[0-9]*Z.db) file name ours
  file=${files[-1]} ours=$(history)
  name=${file##*/}
  s3 "$file" -T "$file" "$S3_BUCKET/$S3_FOLDER${name%%.*}Z-$ours-$NODE_NAME.db"
  list | grep -F "Z-$ours-" | head -n "-$S3_KEEP" | while read -r name; do s3 /dev/null -X DELETE "$S3_BUCKET/$S3_FOLDER$name"; done
}

case ${1:-} in
  send) send ;;
  list) list ;;
  get) s3 /dev/null "$S3_BUCKET/$S3_FOLDER$2" ;;
  *) echo 'usage: firelay-s3 send | list | get NAME' >&2 && exit 2 ;;
esac
