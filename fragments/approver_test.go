package fragments_test

import (
	"bytes"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/base64"
	"fmt"
	mathrand "math/rand/v2"
	"net"
	"slices"
	"strings"
	"testing"

	tc "github.com/firelay-project/firelay/internal/testcluster"
	"github.com/firelay-project/firelay/internal/testnode"
)

const (
	clientSigner  = "kubernetes.io/kube-apiserver-client-kubelet"
	servingSigner = "kubernetes.io/kubelet-serving"
	approved      = "is approved"
	notAKubelets  = "no kubelet wrote it"
)

// csr is a CertificateSigningRequest of the API.
type csr struct{ signer, user, pem string }

func joining(pem string) csr       { return csr{clientSigner, "system:bootstrap:abcdef", pem} }
func serving(node, pem string) csr { return csr{servingSigner, "system:node:" + node, pem} }

// newApprover returns a master whose API has the nodes m1, w1 and, in a pool, p1. That one claims the API's names too.
func newApprover(t *testing.T) *testnode.Node {
	t.Helper()
	n := testnode.New(t)
	n.Install("firelay-approver")
	n.Env = []string{"MASTERS=m1 m2", "API_HOSTS=kubernetes 10.3.0.1 fd00:3::1 *.api.test m1 192.0.2.11 m2"}
	n.Write("/test/nodes/m1", "m1/\nm1 192.0.2.11\n")
	n.Write("/test/nodes/w1", "w1/\nw1 192.0.2.21\n")
	n.Write("/test/nodes/p1", "p1/burst\np1 P1.Example.test x 192.0.2.31 2001:db8::31 kubernetes 10.3.0.1 fd00:3::1 a.api.test a.b.svc *.test\n")
	n.Fake("sleep", "mkdir /test/watched 2>/dev/null") // The second fails, which ends the approver.
	n.Fake("/opt/bin/firelay-kubectl", `shift
case "$1 $2 $3" in
  "get csr --watch") for path in /test/requests/*; do echo "/${path##*/}"; done; echo Approved/old ;;
  "get csr "*) cat /test/requests/$3 ;;
  "get node "*) [[ ! -e /test/nodes/down ]] || exit 1
    if [[ $4 == --ignore-not-found ]]; then head -n 1 /test/nodes/$3 2>/dev/null || true; else tail -n 1 /test/nodes/$3; fi ;;
  "replace --raw "*/approval) name=${3%/approval} && name=${name##*/} && read -r body
    [[ $body == *'"name": "'$name'", "resourceVersion": "7"'*'"type": "Approved", "status": "True"'* && ! -e /test/replaced ]] ;;
  *) exit 1 ;;
esac`)
	return n
}

// verdicts runs the approver once over requests. Each gets [approved], or the reason why it stays pending.
func verdicts(n *testnode.Node, requests ...csr) []string {
	for i, r := range requests {
		n.Write(fmt.Sprint("/test/requests/csr-", i), fmt.Sprintln(7, r.signer, base64.StdEncoding.EncodeToString([]byte(r.pem)), r.user))
	}
	said := make([]string, len(requests))
	for line := range strings.Lines(n.Must("/opt/bin/firelay-approver")) {
		var i int
		if _, err := fmt.Sscanf(line, "csr-%d ", &i); err == nil {
			_, verdict, _ := strings.Cut(strings.TrimSpace(line), " ")
			said[i] = strings.TrimPrefix(verdict, "stays pending: ")
		}
	}
	return said
}

type approverCase struct {
	name string
	csr  csr
	want string
}

func checkVerdicts(t *testing.T, n *testnode.Node, cases ...approverCase) {
	t.Helper()
	var requests []csr
	for _, c := range cases {
		requests = append(requests, c.csr)
	}
	for i, got := range verdicts(n, requests...) {
		if got != cases[i].want {
			t.Errorf("%s: got %q, want %q", cases[i].name, got, cases[i].want)
		}
	}
}

func ecKey(t *testing.T, curve elliptic.Curve) *ecdsa.PrivateKey {
	t.Helper()
	key, err := ecdsa.GenerateKey(curve, rand.Reader)
	tc.Check(t, err)
	return key
}

// kubeletDER makes a request with the calls that a kubelet makes, through client-go.
func kubeletDER(t *testing.T, key any, node string, hosts ...string) []byte {
	t.Helper()
	template := &x509.CertificateRequest{Subject: pkix.Name{CommonName: "system:node:" + node, Organization: []string{"system:nodes"}}}
	for _, host := range hosts {
		if ip := net.ParseIP(host); ip != nil {
			template.IPAddresses = append(template.IPAddresses, ip)
		} else {
			template.DNSNames = append(template.DNSNames, host)
		}
	}
	der, err := x509.CreateCertificateRequest(rand.Reader, template, key)
	tc.Check(t, err)
	return der
}

func TestApproverJudgesWhoAsksForWhat(t *testing.T) {
	t.Parallel()
	ask := func(node string, hosts ...string) string {
		return requestPEM(kubeletDER(t, ecKey(t, elliptic.P256()), node, hosts...))
	}
	own := func(hosts ...string) csr { return serving("p1", ask("p1", hosts...)) }
	checkVerdicts(t, newApprover(t), []approverCase{
		{"a new node", joining(ask("p2")), approved},
		{"a pool's node again", joining(ask("p1")), approved},
		{"the longest name", joining(ask(strings.Repeat("abc.", 63) + "d")), approved},
		{"a master that has not joined", joining(ask("m2")), "m2 is a named node"},
		{"a named worker", joining(ask("w1")), "w1 is a named node"},
		{"a flag for a name", joining(ask("--help")), "it is not for a node"},
		{"a renewal", csr{clientSigner, "system:node:p1", ask("p1")}, "renewals are for the controller manager to approve"},
		{"another signer", csr{"kubernetes.io/kube-apiserver-client", "system:bootstrap:abcdef", ask("p1")}, "it is for another signer"},
		{"its own addresses", own("p1", "P1.Example.test", "x", "192.0.2.31", "2001:db8::31"), approved},
		{"an address alone", own("192.0.2.31"), approved},
		{"a name alone", own("p1"), approved},
		{"many names", own(slices.Repeat([]string{"p1.example.test"}, 20)...), approved},
		{"a master's own", serving("m1", ask("m1", "m1", "192.0.2.11")), approved},
		{"another node", serving("p1", ask("w1", "w1")), "system:node:p1 asks for another node"},
		{"another's address", own("p1", "192.0.2.21"), "192.0.2.21 is not an address of p1"},
		{"a name under its wildcard", own("w1.test"), "w1.test is not an address of p1"},
		{"the API's name", own("p1", "Kubernetes"), "kubernetes belongs to the API"},
		{"the API's address", own("10.3.0.1"), "10.3.0.1 belongs to the API"},
		{"the API's IPv6 address", own("fd00:3::1"), "fd00:3:0:0:0:0:0:1 belongs to the API"},
		{"a name under the API's wildcard", own("a.api.test"), "a.api.test belongs to the API"},
		{"a service", own("a.b.svc"), "it has an odd name"},
		{"a final dot", own("kubernetes."), "it has an odd name"},
	}...)
}

func TestApproverTakesOnlyAKubeletsBytes(t *testing.T) {
	t.Parallel()
	key := ecKey(t, elliptic.P256())
	rsaKey, err := rsa.GenerateKey(rand.Reader, 2048)
	tc.Check(t, err)
	evil := func() *element { return extensionRequest(altNames(dnsName("kubernetes"))) }
	padded := func(e *element) *element { e.parts[1].padded = true; return e }
	isCA := sequence(oid(2, 5, 29, 19), nest(0x04, sequence(leaf(0x01, "\xff"))))

	var cases []approverCase
	for kind, wrap := range map[string]func(string) csr{"client": joining, "serving": func(pem string) csr { return serving("p1", pem) }} {
		var names []string
		fresh := func() *request { return newRequest(t, key) }
		if kind == "serving" {
			names, fresh = []string{"p1"}, func() *request { return newRequest(t, key, dnsName("p1")) }
		}
		refuse := func(name, pem string) {
			cases = append(cases, approverCase{kind + ": " + name, wrap(pem), notAKubelets})
		}
		der := fresh().sign(t)
		good := requestPEM(der)
		cases = append(cases, approverCase{kind + ": unbent", wrap(good), approved})

		for name, pem := range map[string]string{
			"two blocks":        good + good,
			"text before":       "hello\n" + good,
			"text after":        good + "hello\n",
			"a NUL after":       good + "\x00",
			"no final newline":  strings.TrimSpace(good),
			"CRLF":              strings.ReplaceAll(good, "\n", "\r\n"),
			"a header":          strings.Replace(good, "-\n", "-\nA: b\n\n", 1),
			"another label":     strings.ReplaceAll(good, "CERTIFICATE", "NEW CERTIFICATE"),
			"other line breaks": strings.Replace(good, "\nM", "\nM\n", 1),
			"no PEM":            string(der),
			"an empty block":    requestPEM(nil),
			"bytes after":       requestPEM(slices.Concat(der, []byte{0, 0})),
			"cut short":         requestPEM(der[:len(der)-1]),
			"a false signature": requestPEM(slices.Concat(der[:len(der)-1], []byte{^der[len(der)-1]})),
			"an RSA key":        requestPEM(kubeletDER(t, rsaKey, "p1", names...)),
			"another curve":     requestPEM(kubeletDER(t, ecKey(t, elliptic.P384()), "p1", names...)),
		} {
			refuse(name, pem)
		}
		for name, bend := range map[string]func(*request){
			"version 2":              func(r *request) { r.version.bytes[0] = 1 },
			"a padded length":        func(r *request) { r.whole.padded = true },
			"a padded subject":       func(r *request) { r.subject.padded = true },
			"a second group":         func(r *request) { r.subject.add(subjectPart(10, "system:masters")) },
			"a second common name":   func(r *request) { r.subject.add(subjectPart(3, "system:node:m1")) },
			"two names in a set":     func(r *request) { r.subject.parts[1].add(subjectPart(3, "system:node:m1").parts...) },
			"another group":          func(r *request) { r.subject.parts[0] = subjectPart(10, "system:masters") },
			"a reversed subject":     func(r *request) { slices.Reverse(r.subject.parts) },
			"a UTF8String":           func(r *request) { r.subject.parts[1].parts[0].parts[1].tag = 0x0c },
			"a NUL in the subject":   func(r *request) { r.subject.parts[1] = subjectPart(3, "system:node:p\x001") },
			"a newline after it":     func(r *request) { r.subject.parts[1] = subjectPart(3, "system:node:p1\n") },
			"no attributes":          func(r *request) { r.info.parts = r.info.parts[:3] },
			"a field after them":     func(r *request) { r.info.add(evil()) },
			"one more list of names": func(r *request) { r.attributes.add(evil()) },
			"a password": func(r *request) {
				r.attributes.add(sequence(oid(1, 2, 840, 113549, 1, 9, 7), nest(0x31, leaf(0x13, "a"))))
			},
			"signature parameters": func(r *request) { r.algorithm.add(leaf(0x05, "")) },
			"a field at the end":   func(r *request) { r.whole.add(evil()) },
		} {
			r := fresh()
			bend(r)
			refuse(name, requestPEM(r.sign(t)))
		}
	}
	own := func() *element { return altNames(dnsName("p1")) }
	named := func(names ...*element) []*element { return []*element{extensionRequest(altNames(names...))} }
	for name, attributes := range map[string][]*element{
		"a list that Go skips, and one that openssl does": {padded(extensionRequest(own())), evil()},
		"two values":                   {sequence(evil().parts[0], nest(0x31, sequence(own()), sequence(altNames(dnsName("kubernetes")))))},
		"Microsoft's attribute":        {sequence(oid(1, 3, 6, 1, 4, 1, 311, 2, 1, 14), nest(0x31, sequence(own())))},
		"two extensions":               {extensionRequest(own(), altNames(dnsName("kubernetes")))},
		"a CA":                         {extensionRequest(own(), isCA)},
		"critical names":               {extensionRequest(sequence(own().parts[0], leaf(0x01, "\xff"), own().parts[1]))},
		"bytes after the names":        {extensionRequest(sequence(own().parts[0], nest(0x04, sequence(dnsName("p1")), dnsName("kubernetes"))))},
		"no extension":                 nil,
		"no names":                     named(),
		"an empty name":                named(dnsName("p1"), dnsName("")),
		"a mail address":               named(dnsName("p1"), leaf(0x81, "p1")),
		"a URI":                        named(dnsName("p1"), leaf(0x86, "p1")),
		"an address before a name":     named(ipName("192.0.2.31"), dnsName("p1")),
		"an address with a mask":       named(leaf(0x87, "\xc0\x00\x02\x1f\xff\xff\xff\x00")),
		"IPv4 in 16 bytes":             named(ipName("::ffff:10.3.0.1")),
		"a wildcard":                   named(dnsName("*.test")),
		"a NUL in a name":              named(dnsName("p\x001")),
		"two names in one":             named(dnsName("p1 x")),
		"a name that reads as a list":  named(dnsName("p1, DNS:x")),
		"more names than a node needs": named(slices.Repeat([]*element{dnsName("p1.example.test")}, 1500)...),
	} {
		r := newRequest(t, key)
		r.attributes.add(attributes...)
		cases = append(cases, approverCase{name, serving("p1", requestPEM(r.sign(t))), notAKubelets})
	}
	checkVerdicts(t, newApprover(t), cases...)
}

func TestApproverFailsClosed(t *testing.T) {
	t.Parallel()
	key := ecKey(t, elliptic.P256())
	for file, want := range map[string]string{
		"/test/nodes/down": "it could not be read",
		"/test/replaced":   "it changed, or the API is away", // Another request has taken its name since it was read.
	} {
		n := newApprover(t)
		n.Write(file, "")
		checkVerdicts(t, n,
			approverCase{"client, " + file, joining(requestPEM(kubeletDER(t, key, "p2"))), want},
			approverCase{"serving, " + file, serving("p1", requestPEM(kubeletDER(t, key, "p1", "p1"))), want})
	}
}

// The signer reads a request with crypto/x509, so that decides what an approval grants.
func TestWhatIsApprovedIsWhatGoReads(t *testing.T) {
	t.Parallel()
	random, key := mathrand.New(mathrand.NewPCG(1, 2)), ecKey(t, elliptic.P256())
	allowed := []string{"p1", "x", "192.0.2.31", "2001:db8::31"}
	var requests []csr
	var ders [][]byte
	for i := range 150 {
		r, wrap := newRequest(t, key), joining
		if i%4 > 0 {
			r = newRequest(t, key, dnsName("p1"), dnsName("x"), ipName("192.0.2.31"), ipName("2001:db8::31"))
			wrap = func(pem string) csr { return serving("p1", pem) }
		}
		all := r.info.all()
		if i%2 == 1 { // These have the shape of a kubelet's more often, with other names.
			all = all[len(all)-5:]
		}
		for range 1 + random.IntN(2) {
			bendAtRandom(random, all[random.IntN(len(all))])
		}
		ders = append(ders, r.sign(t))
		requests = append(requests, wrap(requestPEM(ders[i])))
	}
	count := 0
	for i, verdict := range verdicts(newApprover(t), requests...) {
		if verdict != approved {
			continue
		}
		count++
		read, err := x509.ParseCertificateRequest(ders[i])
		if err != nil {
			t.Errorf("Go cannot read what was approved: %v\n%s", err, requests[i].pem)
			continue
		}
		names, node := slices.Clone(read.DNSNames), strings.TrimPrefix(read.Subject.CommonName, "system:node:")
		for _, ip := range read.IPAddresses {
			names = append(names, ip.String())
		}
		fits := len(names) == 0 && !slices.Contains([]string{"m1", "m2", "w1"}, node)
		if requests[i].signer == servingSigner {
			fits = node == "p1" && !slices.ContainsFunc(names, func(name string) bool { return !slices.Contains(allowed, strings.ToLower(name)) })
		}
		again, err := x509.ParseCertificateRequest(kubeletDER(t, key, node, names...))
		tc.Check(t, err)
		if !fits || !bytes.Equal(again.RawTBSCertificateRequest, read.RawTBSCertificateRequest) {
			t.Errorf("approved %s with the names %q, which no kubelet may ask for in this way:\n%s", read.Subject, names, requests[i].pem)
		}
	}
	if count < 5 || count > len(requests)/2 {
		t.Errorf("%d of %d were approved, so the sample shows little", count, len(requests))
	}
}

func bendAtRandom(random *mathrand.Rand, e *element) {
	at := random.IntN(len(e.parts) + 1)
	switch kind := random.IntN(8); {
	case kind == 0:
		e.padded = true
	case kind == 1:
		e.tag ^= 1 << random.IntN(8)
	case len(e.bytes) > 0:
		e.bytes[random.IntN(len(e.bytes))] ^= 1 << random.IntN(8)
	case kind < 4 && at < len(e.parts):
		e.parts = slices.Delete(e.parts, at, at+1)
	case kind < 6 && at < len(e.parts):
		e.parts = slices.Insert(e.parts, at, e.parts[at])
	default:
		strangers := []*element{
			dnsName("kubernetes"), ipName("10.3.0.1"), altNames(dnsName("m1")), extensionRequest(altNames(dnsName("m1"))), subjectPart(10, "system:masters"),
		}
		e.parts = slices.Insert(e.parts, at, strangers[random.IntN(len(strangers))])
	}
}
