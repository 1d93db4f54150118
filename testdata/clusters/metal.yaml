version: 1
name: metal
kubernetes: {version: v1.35.12, metricsServer: true}
controlPlane: {mode: self-hosted, endpoint: k8s.example.com}
network:
  podCIDR: [10.2.0.0/16, "fd00:2::/56"]
  serviceCIDR: [10.3.0.0/24, "fd00:3::/112"]
  nodeCIDR: [192.0.2.0/24, "2001:db8::/64"]
  firewall: true
  calico: {deployment: daemonset, datastore: etcd, encapsulation: vxlan}
  link: {bond: [eno1, eno2], vlan: 7, subnet: [192.0.2.0/24, "2001:db8::/64"], gateway: 192.0.2.1, dns: 192.0.2.53}
dns: {nodeCache: true, autoscaler: true}
ssh: {bastion: jump@bastion.example.com}
boot: {url: "http://192.0.2.2:8080", dhcp: {mode: server}}
nodes:
  - {name: m1, role: master, ip: [192.0.2.11, "2001:db8::11"], mac: "52:54:00:00:00:11", installDisk: /dev/disk/by-id/a}
  - {name: w1, role: worker, ip: [192.0.2.21, "2001:db8::21"], mac: "52:54:00:00:00:21", installDisk: /dev/disk/by-id/b, os: fcos, arch: arm64}
