package testcluster

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
)

// WriteCA saves a new CA as NAME.crt and NAME.key.
func (c *Cluster) WriteCA(name string) {
	c.t.Helper()
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	Check(c.t, err)
	template := &x509.Certificate{Subject: pkix.Name{CommonName: name}, NotAfter: c.Now.AddDate(5, 0, 0), IsCA: true, BasicConstraintsValid: true}
	cert, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	Check(c.t, err)
	der, err := x509.MarshalPKCS8PrivateKey(key)
	Check(c.t, err)
	c.Write(name+".crt", string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: cert})))
	c.Write(name+".key", string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: der})))
}
