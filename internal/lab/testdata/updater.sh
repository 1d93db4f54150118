#!/bin/bash
set -eu
staged=/var/lib/lab-staged
case "${0##*/} $*" in
  "flatcar-update boot")
    if [[ -e $staged && $(<$staged) != *13 ]]; then rm /etc/os-release && echo "VERSION_ID=$(<$staged)" >/etc/os-release; fi
    rm -f $staged
    ;;
  "flatcar-update --to-version "*" --disable-afterwards")
    [[ ! -e $staged ]] || { echo "an earlier update waits for a boot" && exit 1; }
    echo "$2" >$staged && touch /run/reboot-required
    ;;
  "update_engine_client -status")
    if [[ -e $staged ]]; then printf 'CURRENT_OP=UPDATE_STATUS_UPDATED_NEED_REBOOT\nNEW_VERSION=%s\n' "$(<$staged)"; else echo CURRENT_OP=UPDATE_STATUS_IDLE; fi
    ;;
  "update_engine_client -reset_status") rm $staged ;;
  "rootdev -s /usr") echo /dev/lab3 ;;
  "cgpt show /dev/lab3") echo "Attr: priority=1 tries=0 successful=1" ;;
  *) exit 2 ;;
esac
