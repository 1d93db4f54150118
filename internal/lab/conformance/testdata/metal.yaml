# With the other files here, this sets every key that takes text.
version: 1
name: metal
os: {name: flatcar, channel: stable, version: 4593.2.5}
ssh:
  authorizedKeys: [ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAA ops]
  bastion: jump@bastion
kubernetes:
  version: v1.34.3
  featureGates: {ImageVolume: true}
  apiServer: {extraArgs: {external-hostname: a}, extraSANs: [api.example.com]}
  controllerManager: {extraArgs: {cluster-name: a}}
  scheduler: {extraArgs: {leader-elect-resource-name: a}, config: {leaderElection: {resourceName: a}}}
  kubelet: {extraArgs: {provider-id: a}, config: {key: a}}
  kubeProxy: {extraArgs: {master: a}, config: {key: a}}
controlPlane: {mode: static, endpoint: k8s.example.com}
etcd: {deployment: systemd, config: {key: a}}
containerd: {config: {key: a}}
network:
  plugin: calico
  podCIDR: [10.2.0.0/16]
  serviceCIDR: [10.3.0.0/24]
  nodeCIDR: [192.0.2.0/24]
  clusterDomain: cluster.local
  nodePortRange: 30000-32767
  firewall: true
  firewallAllow:
    ssh: [192.0.2.0/24]
    api: [192.0.2.0/24]
    nodePorts: [192.0.2.0/24]
    ports: [{port: "80", protocol: tcp, from: [192.0.2.0/24]}]
  calico:
    deployment: systemd
    datastore: kubernetes
    encapsulation: ipip
    addressDetection: interface=en
    bgpPeers: [{ip: 192.0.2.1, asNumber: 64601}]
  link: {bond: [a, b], bondMode: balance-rr, subnet: [192.0.2.0/24], gateway: [192.0.2.1], dns: [192.0.2.1]}
dns: {upstreams: [192.0.2.1]}
pki:
  keyType: ecdsa
  validity: 730d
  ca: {cert: a.crt, key: a.key}
  etcdCA: {cert: b.crt, key: b.key}
proxy: {http: "http://proxy/a", https: "http://proxy/a", noProxy: [corp]}
trustedCAs: [a.crt]
mirrors:
  files: https://files/a
  registries: {quay.io: {url: "https://images/a", username: a, password: {value: a}}}
images: {pause: "images.example.com/pause:a"}
boot:
  url: http://boot/a
  allowFrom: [192.0.2.0/24]
  kernelArgs: [quiet]
  dhcp: {mode: server, interface: eno, subnet: 192.0.2.0/24, gateway: 192.0.2.1, dns: [192.0.2.1], tftpRoot: /tftp}
fragments: [a.bu]
disable: [etcd-snapshots]
manifests: [a.yaml]
roles: {master: {fragments: [a.bu]}, worker: {fragments: [a.bu]}, etcd: {fragments: [a.bu]}}
nodes:
  - name: m1
    role: master
    mac: "52:54:00:00:00:11"
    ip: [192.0.2.11]
    installDisk: /dev/disk/by-id/a
    link: {interface: eno, subnet: [192.0.2.0/24], gateway: [192.0.2.1], dns: [192.0.2.1]}
    arch: amd64
    os: {name: flatcar, channel: stable, version: 4593.2.5}
    labels: {key: a}
    taints: [{key: a, value: a, effect: NoSchedule}]
    fragments: [a.bu]
pools:
  - name: burst
    arch: amd64
    os: {name: flatcar, channel: stable, version: 4593.2.5}
    platform: qemu
    labels: {key: a}
    taints: [{key: a, value: a, effect: NoSchedule}]
    fragments: [a.bu]
