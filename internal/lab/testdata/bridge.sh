#!/bin/bash
set -eu
until own=$(ip -4 -o address show eth0 | grep -oP 'inet 10\.77\.0\.\K\d+'); do sleep 0.2; done
ranges='[{"subnet": "10.2.'$own'.0/24"}]' routes='{"dst": "0.0.0.0/0"}' dual=
if ip -6 -o address show eth0 | grep -q fd00:77::; then
  ranges+=', [{"subnet": "fd00:2:0:'$own'::/64"}]' routes+=', {"dst": "::/0"}' dual=yes
fi
for peer in {11..13} {21..26}; do
  [[ $peer != "$own" ]] || continue
  ip route replace "10.2.$peer.0/24" via "10.77.0.$peer"
  [[ -z $dual ]] || ip -6 route replace "fd00:2:0:$peer::/64" via "fd00:77::$peer" dev eth0 onlink
done
mkdir -p /etc/cni/net.d
cat >/etc/cni/net.d/10-lab.conflist <<END
{"cniVersion": "0.4.0", "name": "lab", "plugins": [{"type": "bridge", "bridge": "cni0", "isGateway": true,
  "hairpinMode": true, "ipam": {"type": "host-local", "dataDir": "/run/cni", "ranges": [$ranges], "routes": [$routes]}}]}
END
