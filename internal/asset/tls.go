package asset

import (
	"encoding/base64"
	"fmt"
	"path"
	"strings"

	"github.com/firelay-project/firelay/config"
	"github.com/firelay-project/firelay/internal/encode"
	"github.com/firelay-project/firelay/internal/pki"
	"github.com/firelay-project/firelay/internal/plan"
)

// Where a node keeps Kubernetes' files.
const (
	kubeDir    = "/etc/kubernetes/"
	pkiDir     = kubeDir + "pki/"
	kubeletDir = kubeDir + "kubelet/"
)

func anchor(ca pki.CA) func(*Set) string {
	return func(s *Set) string {
		if authority, ok := s.keys.Bundle.Authorities[ca]; ok {
			return authority.Anchor()
		}
		return ""
	}
}

// clusterTLS lists the files below tls/ that belong to no one machine. The names are bootkube's.
var clusterTLS = map[string]func(*Set) string{
	"ca.crt":                    anchor(pki.KubernetesCA),
	"ca.key":                    func(s *Set) string { return s.keys.CAKey },
	"ca-chain.crt":              func(s *Set) string { return s.keys.Bundle.Authorities[pki.KubernetesCA].Cert },
	"front-proxy-ca.crt":        anchor(pki.FrontProxyCA),
	"etcd/server-ca.crt":        anchor(pki.EtcdCA),
	"etcd/peer-ca.crt":          anchor(pki.EtcdCA),
	"calico-etcd/server-ca.crt": anchor(pki.CalicoCA),
	"service-account.key":       func(s *Set) string { return s.keys.Bundle.ServiceAccountKey },
	"service-account.pub":       func(s *Set) string { return must(pki.PublicKeyOf(s.keys.Bundle.ServiceAccountKey)) },
	"etcd-client-ca.crt": func(s *Set) string {
		if s.Etcd.External != nil {
			return string(s.ExternalEtcdCA)
		}
		return anchor(pki.EtcdCA)(s)
	},
}

func (s *Set) tlsFile(m *plan.Machine, name string) []byte {
	if file := clusterTLS[name]; file != nil {
		return []byte(file(s))
	}
	extension := path.Ext(name)
	leaf := strings.TrimSuffix(name, extension)
	pair, ok := s.keys.Bundle.Leaves[pki.ID(m, leaf)]
	if leaf == "etcd-client" && s.Etcd.External != nil {
		pair = pki.KeyPair{Cert: string(s.ExternalEtcdCert), Key: string(s.ExternalEtcdKey)}
	} else if !ok {
		panic(fmt.Sprintf("asset: no certificate %q", pki.ID(m, leaf)))
	}
	if extension == ".key" {
		return []byte(pair.Key)
	}
	return []byte(pair.Cert)
}

func nodeKubeconfig(api config.Endpoint, user object) []byte {
	return encode.Kubeconfig("local", "local", object{"server": api.URL(), "certificate-authority": pkiDir + "ca.crt"}, user)
}

func certificateUser(stem string) object {
	return object{"client-certificate": stem + ".crt", "client-key": stem + ".key"}
}

func masterKubeconfig(leaf string) generator {
	return func(s *Set, m *plan.Machine) []byte { return nodeKubeconfig(s.API(m), certificateUser(pkiDir+leaf)) }
}

func (s *Set) kubeletKubeconfig(m *plan.Machine) []byte {
	if m.Pool {
		token := s.keys.Bundle.Tokens[m.Name]
		return nodeKubeconfig(s.API(m), object{"token": token.ID + "." + token.Secret})
	}
	return nodeKubeconfig(s.API(m), certificateUser(kubeletDir+"client"))
}

func (s *Set) adminKubeconfig(name, userName string) []byte {
	encoded := func(file string) string { return base64.StdEncoding.EncodeToString(s.tlsFile(nil, file)) }
	return encode.Kubeconfig(name, userName,
		object{"server": s.AdminAPI().URL(), "certificate-authority-data": encoded("ca.crt")},
		object{"client-certificate-data": encoded("admin.crt"), "client-key-data": encoded("admin.key")})
}

func (s *Set) inClusterKubeconfig() string {
	const account = "/var/run/secrets/kubernetes.io/serviceaccount/"
	return string(encode.Kubeconfig("local", "service-account",
		object{"server": s.ClusterAPI().URL(), "certificate-authority": account + "ca.crt"}, object{"tokenFile": account + "token"}))
}
