package pki_test

import (
	"crypto"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/rsa"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/firelay-project/firelay/internal/certpem"
	"github.com/firelay-project/firelay/internal/pki"
	"github.com/firelay-project/firelay/internal/render"
	tc "github.com/firelay-project/firelay/internal/testcluster"
)

const day = 24 * time.Hour

func first(t *testing.T, text string) *x509.Certificate {
	t.Helper()
	certs, err := certpem.Parse([]byte(text))
	tc.Check(t, err)
	return certs[0]
}

// verifyAll checks that each leaf works for its own CA, uses and hosts, and for no other CA.
func verifyAll(t *testing.T, job *render.Job, at time.Time) {
	t.Helper()
	bundle, keys := job.Keys.Bundle, map[string]bool{}
	for _, spec := range pki.Wanted(job.Plan) {
		pair := bundle.Leaves[spec.ID()]
		parsed, err := tls.X509KeyPair([]byte(pair.Cert), []byte(pair.Key))
		if tc.Check(t, err); keys[pair.Key] {
			t.Errorf("%s shares its key", spec.ID())
		}
		keys[pair.Key] = true
		for name, authority := range bundle.Authorities {
			roots := x509.NewCertPool()
			roots.AppendCertsFromPEM([]byte(authority.Anchor()))
			for _, usage := range spec.Usages {
				if _, err := parsed.Leaf.Verify(x509.VerifyOptions{Roots: roots, CurrentTime: at, KeyUsages: []x509.ExtKeyUsage{usage}}); (err == nil) != (name == spec.CA) {
					t.Errorf("%s against the %s CA: %v", spec.ID(), name, err)
				}
			}
		}
		for _, host := range spec.Hosts {
			tc.Check(t, parsed.Leaf.VerifyHostname(string(host)))
		}
		if parsed.Leaf.NotAfter.After(first(t, bundle.Authorities[spec.CA].Cert).NotAfter) {
			t.Errorf("%s outlives its CA", spec.ID())
		}
	}
}

func reasons(job *render.Job) string { return fmt.Sprint(job.Keys.Changes) }

func TestChainsVerifyOnASlowClock(t *testing.T) {
	c := tc.New(t, tc.Head+"network: {calico: {datastore: etcd}}\ncontrolPlane: {endpoint: api.example.com}"+tc.Nodes+"  - {name: m2.example.com, role: master}\n  - {name: e1, role: etcd}")
	job := c.Render()
	verifyAll(t, job, c.Now.Add(-6*day))
	for master, hosts := range map[string]string{"m1": "192.0.2.11", "m2.example.com": "m2.example.com"} {
		for host := range strings.FieldsSeq(hosts + " api.example.com 10.3.0.1 127.0.0.1 kubernetes.default.svc.cluster.local") {
			tc.Check(t, first(t, c.File(master, "/etc/kubernetes/pki/apiserver.crt")).VerifyHostname(host))
		}
	}
}

func TestLeavesAreReissuedOnlyWithAReason(t *testing.T) {
	c := tc.New(t, tc.Head+"pki: {keyType: ecdsa}"+tc.Nodes)
	ca := c.Render().Keys.Bundle.Authorities[pki.KubernetesCA]
	if c.Now = c.Now.Add(700 * day); reasons(c.Render()) != "[]" {
		t.Error("a leaf that still fits was reissued")
	}
	tc.Contains(t, c.Render().Warnings.Error(), "expire soon", "firelay certs renew")

	c.Edit("192.0.2.21", "192.0.2.22")
	if got := reasons(c.Render()); got != "[{w1/kubelet-server 192.0.2.22 was added, 192.0.2.21 was removed}]" {
		t.Error(got)
	}
	c.Now = c.Now.Add(31 * day)
	tc.Contains(t, reasons(c.Render()), "{admin it expired on", "{m1/etcd/peer it expired on")

	c.Edit("ecdsa", "rsa")
	job := c.Render()
	tc.Contains(t, reasons(job), "{w1/kubelet-client the key type changed}")
	if verifyAll(t, job, c.Now); job.Keys.Bundle.Authorities[pki.KubernetesCA] != ca {
		t.Error("the CA changed")
	}
	if _, isRSA := first(t, job.Keys.Bundle.Leaves["admin"].Cert).PublicKey.(*rsa.PublicKey); !isRSA {
		t.Error("the key is not RSA")
	}
}

func TestNearTheEndOfTheCA(t *testing.T) {
	c := tc.New(t, tc.Head+tc.Nodes)
	c.Render()
	c.Now = c.Now.AddDate(10, 0, -30)
	job := c.Render()
	verifyAll(t, job, c.Now)
	tc.Contains(t, job.Warnings.Error(), "the kubernetes CA or its chain expires on")
	c.Now = c.Now.Add(31 * day)
	tc.Contains(t, c.Refusal(), "the kubernetes CA", "expired on")
}

func TestPoolTokenLastsUntilItIsRenewed(t *testing.T) {
	c := tc.New(t, tc.Head+"pools: [{name: burst}]"+tc.Nodes)
	token := c.Render().Keys.Bundle.Tokens["burst"]
	c.Now = c.Now.Add(30 * day)
	job := c.Render()
	if job.Keys.Bundle.Tokens["burst"].Secret != token.Secret || !token.Expires.After(c.Now.Add(600*day)) {
		t.Error("the token does not last")
	}
	tc.Contains(t, c.File("burst", "/etc/kubernetes/kubelet/kubeconfig"), token.ID+"."+token.Secret)
	tc.Contains(t, c.Read("out/assets/manifests/20-pools.yaml"), token.Secret, token.Expires.Format(time.RFC3339))
	if !slices.ContainsFunc(pki.Inventory(job.Plan, job.Keys.Bundle.Records()), func(e pki.Entry) bool { return e.Kind == pki.KindToken && e.Expires.Equal(token.Expires) }) {
		t.Error("certs would not show the token")
	}
	job = c.Job()
	job.Renew = func(e pki.Entry) bool { return e.Kind == pki.KindToken }
	if tc.Check(t, job.Write(t.Context())); strings.Contains(c.Read("out/assets/manifests/20-pools.yaml"), token.Secret) {
		t.Error("the old token is still shipped")
	}
}

type authority struct {
	cert *x509.Certificate
	key  crypto.Signer
}

func newAuthority(t *testing.T, name string, parent *authority, change func(*x509.Certificate)) *authority {
	t.Helper()
	key, err := ecdsa.GenerateKey(elliptic.P384(), rand.Reader)
	tc.Check(t, err)
	a := &authority{&x509.Certificate{
		Subject: pkix.Name{CommonName: name}, NotBefore: time.Now().Add(-day), NotAfter: time.Now().Add(400 * day), IsCA: true, BasicConstraintsValid: true,
	}, key}
	if change != nil {
		change(a.cert)
	}
	if parent == nil {
		parent = a
	}
	der, err := x509.CreateCertificate(rand.Reader, a.cert, parent.cert, key.Public(), parent.key)
	tc.Check(t, err)
	a.cert, err = x509.ParseCertificate(der)
	tc.Check(t, err)
	return a
}

func (a *authority) certPEM() string { return string(certpem.Encode(a.cert)) }

// keyPEM has the form that cfssl writes.
func (a *authority) keyPEM() string {
	der, _ := x509.MarshalECPrivateKey(a.key.(*ecdsa.PrivateKey))
	return string(pem.EncodeToMemory(&pem.Block{Type: "EC PRIVATE KEY", Bytes: der}))
}

const ownCA = tc.Head + "pki: {ca: {cert: ca.crt, key: ca.key}}" + tc.Nodes

func TestOwnIntermediate(t *testing.T) {
	root := newAuthority(t, "root", nil, nil)
	middle := newAuthority(t, "middle", root, nil)
	c := tc.New(t, ownCA, "ca.crt", strings.ReplaceAll(root.certPEM()+middle.certPEM(), "\n", "\r\n"), "ca.key", middle.keyPEM())
	verifyAll(t, c.Render(), c.Now)
	if c.File("m1", "/etc/kubernetes/pki/ca.crt") != middle.certPEM() {
		t.Error("servers must trust the intermediate alone")
	}
	tc.Contains(t, c.File("m1", "/etc/kubernetes/pki/apiserver.crt"), middle.certPEM())
	if strings.Contains(c.Read("secrets.json"), strings.Split(c.File("m1", "/etc/kubernetes/pki/ca.key"), "\n")[2]) {
		t.Error("the store has a copy of the user's key")
	}
	c.Edit("pki: {ca: {cert: ca.crt, key: ca.key}}", "")
	tc.Contains(t, c.Refusal(), "its key is not in the store")
}

func TestACASignedAgainIsTheSameCA(t *testing.T) {
	root := newAuthority(t, "root", nil, func(c *x509.Certificate) { c.NotAfter = time.Now().Add(500 * day) })
	middle := newAuthority(t, "middle", root, nil)
	c := tc.New(t, ownCA, "ca.crt", middle.certPEM()+root.certPEM(), "ca.key", middle.keyPEM())
	leaf := c.Render().Keys.Bundle.Leaves["admin"]
	middle.cert.NotAfter = time.Now().Add(3000 * day)
	der, err := x509.CreateCertificate(rand.Reader, middle.cert, root.cert, middle.key.Public(), root.key)
	tc.Check(t, err)
	c.Write("ca.crt", string(certpem.Encode(&x509.Certificate{Raw: der}, root.cert)))
	job := c.Render()
	if verifyAll(t, job, c.Now); job.Keys.Bundle.Leaves["admin"] != leaf {
		t.Error("a leaf was reissued")
	}
	if ca := pki.Inventory(job.Plan, job.Keys.Bundle.Records())[0]; !ca.Expires.Equal(root.cert.NotAfter) {
		t.Errorf("the CA does not end with its root: %+v", ca)
	}
}

func TestOwnCAFaults(t *testing.T) {
	good := newAuthority(t, "good", nil, nil)
	with := func(change func(*x509.Certificate)) [2]string {
		a := newAuthority(t, "odd", nil, change)
		return [2]string{a.certPEM(), a.keyPEM()}
	}
	for want, files := range map[string][2]string{
		"5:11: pki.ca: the key in ca.key does not match": {good.certPEM(), newAuthority(t, "other", nil, nil).keyPEM()},
		`"CN=odd" is not a CA`:                           with(func(c *x509.Certificate) { c.IsCA = false }),
		`"CN=odd" expired on`:                            with(func(c *x509.Certificate) { c.NotAfter = time.Now().Add(-time.Hour) }),
		"is not permitted":                               with(func(c *x509.Certificate) { c.PermittedDNSDomains = []string{"example.com"} }),
		"ca.key is encrypted":                            {good.certPEM(), strings.ReplaceAll(good.keyPEM(), "EC ", "ENCRYPTED ")},
		"ca.crt holds no certificate":                    {good.keyPEM(), good.keyPEM()},
	} {
		tc.Contains(t, tc.New(t, ownCA, "ca.crt", files[0], "ca.key", files[1]).Refusal(), want)
	}
	tc.Contains(t, tc.New(t, ownCA+"netwerk: {}").Refusal(), "pki.ca.cert: ca.crt does not exist", "netwerk: unknown key")
	child := newAuthority(t, "child", good, nil)
	c := tc.New(t, ownCA, "ca.crt", child.certPEM(), "ca.key", child.keyPEM(), "etcd.crt", good.certPEM(), "etcd.key", good.keyPEM())
	c.Edit("pki: {", "pki: {etcdCA: {cert: etcd.crt, key: etcd.key}, ")
	tc.Contains(t, c.Refusal(), "a certificate for one would open both")
}

func TestAWeakCAIsRefused(t *testing.T) {
	key, err := rsa.GenerateKey(rand.Reader, 1024)
	tc.Check(t, err)
	template := &x509.Certificate{Subject: pkix.Name{CommonName: "weak"}, NotAfter: time.Now().Add(400 * day), IsCA: true, BasicConstraintsValid: true}
	der, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	tc.Check(t, err)
	keyPEM := pem.EncodeToMemory(&pem.Block{Type: "RSA PRIVATE KEY", Bytes: x509.MarshalPKCS1PrivateKey(key)})
	c := tc.New(t, ownCA, "ca.crt", string(certpem.Encode(&x509.Certificate{Raw: der})), "ca.key", string(keyPEM))
	tc.Contains(t, c.Refusal(), `pki.ca: "CN=weak" has an RSA key of 1024 bits`)
}

func TestAReplacedCAIsUnsafeAndKept(t *testing.T) {
	own := newAuthority(t, "own", nil, nil)
	c := tc.New(t, tc.Head+tc.Nodes, "ca.crt", own.certPEM(), "ca.key", own.keyPEM())
	old := c.Render().Keys.Bundle.Authorities[pki.KubernetesCA]
	c.Write("cluster.yaml", ownCA)
	tc.Contains(t, c.Refusal(), "the kubernetes CA is not the one of the last render", "--allow-unsafe")
	job := c.Job()
	job.AllowUnsafe = true
	tc.Check(t, job.Write(t.Context()))
	if verifyAll(t, job, c.Now); !slices.Contains(c.Render().Keys.Bundle.Retired, old) {
		t.Error("the old CA is lost")
	}
}
