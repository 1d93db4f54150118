#!/bin/bash
# Stops and starts a machine's part in the cluster. Each function takes units, of which it may have only some.

own_units() {
  local unit
  for unit; do [[ ! -e /etc/systemd/system/$unit ]] || echo "$unit"; done
}

end_containers() {
  local task
  systemctl is-active --quiet containerd.service || return 0
  for task in $(ctr -n k8s.io tasks list -q); do tick && ctr -n k8s.io tasks delete --force "$task" &>/dev/null; done
  [[ -z $(ctr -n k8s.io tasks list -q) ]] || { echo "some containers do not end" >&2 && false; }
}

# The bridge goes too: it has an address in the node's pod range, which a restore may change.
halt() {
  local units
  mapfile -t units < <(own_units "$@")
  hold && { ((${#units[@]} == 0)) || systemctl stop -- "${units[@]}"; } && end_containers || return
  ip link delete cni0 2>/dev/null || true
}

# retire lasts over a boot.
retire() {
  local unit
  for unit in $(own_units "$@"); do systemctl disable --quiet -- "$unit" || return; done
  halt "$@" && sync -f /etc
}

resume() {
  local unit
  for unit in $(own_units "$@"); do ! has_unit "$unit" || systemctl start --no-block -- "$unit" || return; done
}
