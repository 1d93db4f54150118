#!/bin/sh
# Makes the CAs in $1, which may be none, the only ones that firelay has added to the
# trust store of Fedora CoreOS, Debian or Flatcar.
set -eu
stale=/var/lib/firelay/trust-stale # Exists until the store has followed a change.

if [ -d /etc/pki/ca-trust/source/anchors ]; then
  copy=/etc/pki/ca-trust/source/anchors/firelay.pem
  rebuild() { update-ca-trust; }
elif [ -e /etc/debian_version ] && [ -w /usr/local/share ]; then
  copy=/usr/local/share/ca-certificates/firelay.crt
  rebuild() { update-ca-certificates --fresh; }
else
  copy=/etc/ssl/certs/firelay.pem
  rebuild() {
    # Flatcar makes its bundle from the folder that holds it, so the old one could get into the new.
    [ ! -e $stale ] || rm -f /etc/ssl/certs/ca-certificates.crt
    update-ca-certificates
  }
fi

mark_stale() { install -D -m 0644 /dev/null $stale && sync $stale; }

if [ -s "$1" ]; then
  cmp -s "$1" $copy || mark_stale
  install -D -m 0644 "$1" $copy
elif [ -e $copy ]; then
  mark_stale
  rm $copy
elif [ ! -e $stale ]; then
  exit 0
fi
rebuild # Also with no change, since an update of the OS may have brought other CAs.
rm -f $stale
