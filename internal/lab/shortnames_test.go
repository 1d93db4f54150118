//go:build e2e

package lab

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/sha256"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/asn1"
	"encoding/base64"
	"encoding/pem"
	"fmt"
	"slices"
	"strings"
	"testing"

	certificatesv1 "k8s.io/api/certificates/v1"
)

// Nodes known by short names alone. The site's DNS has them only under the search domain.
func TestShortNames(t *testing.T) {
	queue(t, mediumLane)
	c := newCluster(t, `
kubernetes: {kubeProxy: {enabled: false, config: null}}
dns: {coreDNS: false}
fragments: [quick-link.bu, bridge.bu, search.bu]
nodes:
  - {name: m1, role: master}
  - {name: m2, role: master}
  - {name: w1, role: worker}`)
	defer c.explainOnFailure(t)
	c.write(t, "search.bu", `variant: flatcar
version: 1.1.0
storage:
  files:
    - path: /etc/resolv.conf
      overwrite: true
      contents: {inline: "nameserver 10.77.0.1\nsearch other.test lab.test\n"}
`)
	c.up(t, "m1", "m2", "w1")
	w1 := c.node("w1")

	t.Run("approves only what a kubelet writes", func(t *testing.T) { onlyKubeletsAreApproved(t, c) })
	t.Run("keeps the API", func(t *testing.T) {
		// haproxy gives a server up once its own resolver has failed for 30 seconds.
		pid := proxyOf(t, w1)
		eventually(t, "a proxy that is a minute old", func() error { return gives(w1.run("(($(ps -o etimes= -p " + pid + ") >= 60))"))() })
		reachesAPI(t, w1)
		c.waitForHeartbeats(t, "w1")
	})
	t.Run("stops on SIGTERM", func(t *testing.T) { restartProxy(t, w1, "TERM") })
	t.Run("stops on SIGUSR1 and follows DNS", func(t *testing.T) {
		// The next proxy starts with addresses that the masters do not have.
		must(w1.run("echo 10.77.0.99 m1 m2 >>/etc/hosts"))(t)
		restartProxy(t, w1, "USR1")
		check(t, gives(w1.run("cat /proc/"+proxyOf(t, w1)+"/root/etc/hosts"))("10.77.0.99 m1 m2"))
	})
}

// proxyOf returns the first process of the proxy's container.
func proxyOf(t *testing.T, n *node) (pid string) {
	t.Helper()
	eventually(t, "the proxy", func() (err error) {
		pid, err = n.run(`pid=$(pgrep -ox haproxy) && grep -qP '^NSpid:.*\t1$' /proc/$pid/status && echo -n $pid`)
		return err
	})
	return pid
}

func reachesAPI(t *testing.T, n *node) {
	t.Helper()
	eventually(t, "the API through the proxy", func() error { return gives(n.run("curl -fsSk -m 10 https://127.0.0.1:6443/readyz"))("ok") })
}

// restartProxy signals the proxy while the kubelet's connection is open. No kill follows, so it has to end by itself.
func restartProxy(t *testing.T, n *node, signal string) {
	t.Helper()
	n.cluster.waitForHeartbeats(t, n.name)
	pid := proxyOf(t, n)
	must(n.run("kill -" + signal + " " + pid))(t)
	eventually(t, "the proxy's end on SIG"+signal, func() error { return gives(n.run("test ! -e /proc/" + pid))() })
	reachesAPI(t, n)
}

func onlyKubeletsAreApproved(t *testing.T, c *cluster) {
	const requests = "apis/certificates.k8s.io/v1/certificatesigningrequests"
	for _, n := range c.nodes { // The API server verifies the certificate that the kubelet was given.
		eventually(t, n.name+"'s serving certificate", func() error {
			return gives(c.kubectl("get", "--raw", "/api/v1/nodes/"+n.name+"/proxy/healthz"))("ok")
		})
	}
	must(c.node("w1").run(fmt.Sprintf(`curl -fsS --cacert /etc/kubernetes/pki/ca.crt --cert /var/lib/kubelet/pki/kubelet-client-current.pem \
		-H 'Content-Type: application/json' https://m1:6443/%s -d '{"metadata": {"name": "two-lists"}, "spec":
		{"signerName": "kubernetes.io/kubelet-serving", "usages": ["digital signature", "server auth"], "request": %q}}'`,
		requests, base64.StdEncoding.EncodeToString(twoLists(t, "w1", "kubernetes")))))(t)
	for _, m := range c.masters() {
		eventually(t, m.name+"'s verdict", func() error { return gives(m.run("journalctl -u firelay-approver"))("two-lists") })
	}
	if status := must(get[certificatesv1.CertificateSigningRequest](c, requests+"/two-lists"))(t).Status; len(status.Conditions) > 0 {
		t.Fatalf("it is not pending: %v", status.Conditions)
	}
	check(t, gives(c.node("m1").run("journalctl -u firelay-approver"))("two-lists stays pending: no kubelet wrote it"))
}

// twoLists returns a node's request in which openssl finds the node's name, and Go another.
func twoLists(t *testing.T, nodeName, other string) []byte {
	t.Helper()
	der := func(value any) []byte { return must(asn1.Marshal(value))(t) }
	wrap := func(tag byte, parts ...[]byte) []byte {
		return append([]byte{tag}, der(slices.Concat(parts...))[1:]...)
	}
	extensions := func(name string) []byte {
		return der([]pkix.Extension{{Id: asn1.ObjectIdentifier{2, 5, 29, 17}, Value: wrap(0x30, wrap(0x82, []byte(name)))}})
	}
	extensionRequest, shown := der(asn1.ObjectIdentifier{1, 2, 840, 113549, 1, 9, 14}), extensions(nodeName)
	key := must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader))(t)
	subject := pkix.Name{Organization: []string{"system:nodes"}, CommonName: "system:node:" + nodeName}
	info := wrap(0x30, der(0), der(subject.ToRDNSequence()), must(x509.MarshalPKIXPublicKey(key.Public()))(t), wrap(0xa0,
		wrap(0x30, extensionRequest, []byte{0x31, 0x81, byte(len(shown))}, shown), // Go skips an attribute with a padded length.
		wrap(0x30, extensionRequest, wrap(0x31, extensions(other)))))
	digest := sha256.Sum256(info)
	request := wrap(0x30, info, wrap(0x30, der(asn1.ObjectIdentifier{1, 2, 840, 10045, 4, 3, 2})),
		wrap(0x03, []byte{0}, must(ecdsa.SignASN1(rand.Reader, key, digest[:]))(t)))
	if names := must(x509.ParseCertificateRequest(request))(t).DNSNames; strings.Join(names, " ") != other {
		t.Fatalf("Go reads the names %q", names)
	}
	return pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE REQUEST", Bytes: request})
}
