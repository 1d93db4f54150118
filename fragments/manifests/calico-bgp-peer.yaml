apiVersion: crd.projectcalico.org/v1
kind: BGPPeer
metadata: {name: !value name}
spec:
  peerIP: !value ip
  asNumber: !value asNumber
