#!/bin/bash
# Has a node's own updater stage a release, in place of any that waits.

# Until update-engine has marked the booted partition as good, the next boot falls back to the other.
is_confirmed() {
  [[ $NODE_OS != flatcar || $(cgpt show "$(rootdev -s /usr)") == *successful=1* ]] ||
    { echo "update-engine has not marked the running release as good" >&2 && false; }
}

stage_flatcar() {
  local status
  status=$(update_engine_client -status 2>/dev/null)
  if [[ $status == *UPDATE_STATUS_UPDATED_NEED_REBOOT* ]]; then
    ! grep -qxF "NEW_VERSION=$1" <<<"$status" || return 0
    update_engine_client -reset_status || return
  fi
  # Without the last flag, the node would go on to its channel's newest release.
  use_proxy && flatcar-update --to-version "$1" --disable-afterwards
}

stage_fcos() {
  rpm-ostree cleanup --pending && rpm-ostree rebase --bypass-driver "ostree-image-signed:docker://quay.io/fedora/fedora-coreos:$1"
}

# stage keeps the updater's words in memory, so that it ends in good order even if the connection drops.
stage() {
  local said
  hold || return
  said=$("stage_$NODE_OS" "$1" 2>&1 </dev/null) || { tail -n 5 <<<"$said" >&2 && false; }
}
