#!/bin/sh
# Adds the CAs in $1 to the trust store of Fedora CoreOS, Debian or Flatcar.
set -eu
if [ -d /etc/pki/ca-trust/source/anchors ]; then
  cp "$1" /etc/pki/ca-trust/source/anchors/firelay.pem
  update-ca-trust
elif [ -e /etc/debian_version ] && [ -w /usr/local/share ]; then
  install -D -m 0644 "$1" /usr/local/share/ca-certificates/firelay.crt
  update-ca-certificates --fresh
else
  cp "$1" /etc/ssl/certs/firelay.pem
  update-ca-certificates
fi
