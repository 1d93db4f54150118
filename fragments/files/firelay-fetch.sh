#!/bin/bash
# Installs each line of $1: NAME URL SHA256|CHECKSUM_URL FOLDER [MEMBER...]
# With --ahead as $2 it only downloads, once, for a later run to install.
# No file is written in place, since an update keeps hard links to the old ones for its undo.
set -uo pipefail
state=/var/lib/firelay/downloads
ahead=$state/ahead

get() { curl -fsSLg --proto "=https,${1%%:*}" --connect-timeout 10 -y 60 -Y 1 "$@"; }

download() {
  local want=$sum
  if [[ $sum == *://* ]]; then
    want=$(get "$sum" | awk -v f="$file" 'NF == 1 || $2 == f {print $1}') || return
  fi
  get "$url" -o "$file" || return
  if [[ $(sha256sum <"$file") != "$want  -" ]]; then
    echo "$url has the wrong checksum; not installed" >&2
    return 1
  fi
}

fetch() {
  local file=$file program
  rm -rf "$state/tmp" && mkdir -p "$state/tmp/x" "$folder" && cd "$state/tmp" || return
  mv "$early" "$file" 2>/dev/null || download || return
  case $file in
    *gz) tar -xzf "$file" -C x ;;
    *) chmod +x "$file" && mv "$file" x ;;
  esac || return
  # While the folder holds a mix of two releases, no stamp may call it current.
  rm -f "$state/$name" && sync "$state" || return
  while read -r program; do
    file=${program##*/}
    [[ -z $members || " $members " == *" $file "* ]] || continue
    install -m 0755 "$program" "$folder/.$file" && sync "$folder/.$file" &&
      mv -f "$folder/.$file" "$folder/$file" || return
  done < <(find x -type f -perm -u+x)
  sync "$folder" && echo "$url $sum $members" >.stamp && mv -f .stamp "$state/$name"
}

while read -r name url sum folder members; do
  grep -qsxF "$url $sum $members" "$state/$name" && continue
  pause=1 file=${url##*/} early=$ahead/$(sha256sum <<<"$url $sum" | cut -c-64)
  if [[ ${2:-} ]]; then
    [[ -e $early ]] || { mkdir -p "$ahead" && cd "$ahead" && download && sync "$file" && mv "$file" "$early"; } || exit
    continue
  fi
  until fetch; do
    echo "will try $url again" >&2
    sleep $((pause < 30 ? pause++ : pause))
  done
done <"$1"
[[ ${2:-} ]] || rm -rf "$state/tmp" "$ahead"
