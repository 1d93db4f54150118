version: 1
name: default
kubernetes: {version: v1.34.3}
nodes:
  - {name: m1, role: master, ip: 192.0.2.11}
  - {name: m2, role: master, ip: 192.0.2.12}
  - {name: m3, role: master, ip: 192.0.2.13}
  - {name: w1, role: worker, ip: 192.0.2.21, labels: {rack: a}, taints: ["dedicated=db:NoSchedule"]}
