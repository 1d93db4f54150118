version: 1
name: vault
kubernetes: {version: v1.34.3, cloudProvider: external}
etcd: {backup: {s3: {url: "https://s3/a", region: a, accessKey: a, secretKey: a}}}
network: {calico: {datastore: etcd}}
pki:
  vault:
    address: https://vault/a
    auth: approle
    authMount: a
    role: a
    username: a
    password: a
    roleID: a
    secretID: a
    mounts: {kubernetes: a, frontProxy: b, etcd: c, calico: d}
secrets: {recipients: [RECIPIENT]}
openstack: {authURL: "https://keystone", applicationCredentialID: a, applicationCredentialSecret: a}
nodes:
  - {name: m1, role: master}
