package fragments_test

import (
	"crypto"
	"crypto/rand"
	"crypto/sha256"
	"crypto/x509"
	"encoding/asn1"
	"encoding/pem"
	"net/netip"
	"slices"
	"testing"

	tc "github.com/firelay-project/firelay/internal/testcluster"
)

// element is a DER value that a test can bend.
type element struct {
	tag    byte
	bytes  []byte
	parts  []*element // They follow the bytes.
	padded bool       // Its length takes a byte more than it needs, which only BER allows.
}

func nest(tag byte, parts ...*element) *element { return &element{tag: tag, parts: parts} }
func sequence(parts ...*element) *element       { return nest(0x30, parts...) }
func leaf(tag byte, bytes string) *element      { return &element{tag: tag, bytes: []byte(bytes)} }
func dnsName(name string) *element              { return leaf(0x82, name) }
func ipName(text string) *element               { return leaf(0x87, string(netip.MustParseAddr(text).AsSlice())) }

func oid(numbers ...int) *element {
	der, _ := asn1.Marshal(asn1.ObjectIdentifier(numbers)) // The numbers are constants.
	return leaf(0x06, string(der[2:]))
}

func (e *element) der() []byte {
	body := slices.Clone(e.bytes)
	for _, part := range e.parts {
		body = append(body, part.der()...)
	}
	var length []byte
	for n := len(body); n > 0; n >>= 8 {
		length = slices.Insert(length, 0, byte(n))
	}
	if len(body) < 0x80 && !e.padded {
		return slices.Concat([]byte{e.tag, byte(len(body))}, body)
	} else if len(body) == 0 || len(body) >= 0x80 && e.padded {
		length = slices.Insert(length, 0, 0)
	}
	return slices.Concat([]byte{e.tag, 0x80 | byte(len(length))}, length, body)
}

func (e *element) add(parts ...*element) { e.parts = append(e.parts, parts...) }

// all lists the element and everything in it.
func (e *element) all() []*element {
	list := []*element{e}
	for _, part := range e.parts {
		list = append(list, part.all()...)
	}
	return list
}

func subjectPart(kind int, value string) *element {
	return nest(0x31, sequence(oid(2, 5, 4, kind), leaf(0x13, value)))
}

func altNames(names ...*element) *element {
	return sequence(oid(2, 5, 29, 17), nest(0x04, sequence(names...)))
}

func extensionRequest(extensions ...*element) *element {
	return sequence(oid(1, 2, 840, 113549, 1, 9, 14), nest(0x31, sequence(extensions...)))
}

// request is a certificate request, with a handle on each of its parts.
type request struct {
	key                                                  crypto.Signer
	whole, info, version, subject, attributes, algorithm *element
	signature                                            *element // Its bytes are filled in last.
}

// newRequest lays out a request of p1 as its kubelet does. Without names, it is a client's.
func newRequest(t *testing.T, key crypto.Signer, names ...*element) *request {
	t.Helper()
	public, err := x509.MarshalPKIXPublicKey(key.Public())
	tc.Check(t, err)
	var keyInfo asn1.RawValue
	_, err = asn1.Unmarshal(public, &keyInfo)
	tc.Check(t, err)
	r := &request{
		key: key, version: leaf(0x02, "\x00"), attributes: nest(0xa0), signature: nest(0x03),
		subject:   sequence(subjectPart(10, "system:nodes"), subjectPart(3, "system:node:p1")),
		algorithm: sequence(oid(1, 2, 840, 10045, 4, 3, 2)),
	}
	if len(names) > 0 {
		r.attributes.add(extensionRequest(altNames(names...)))
	}
	r.info = sequence(r.version, r.subject, leaf(0x30, string(keyInfo.Bytes)), r.attributes)
	r.whole = sequence(r.info, r.algorithm, r.signature)
	return r
}

// sign returns the DER with a true signature, however the rest is bent.
func (r *request) sign(t *testing.T) []byte {
	t.Helper()
	digest := sha256.Sum256(r.info.der())
	signature, err := r.key.Sign(rand.Reader, digest[:], crypto.SHA256)
	tc.Check(t, err)
	r.signature.bytes = append([]byte{0}, signature...)
	return r.whole.der()
}

func requestPEM(der []byte) string {
	return string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE REQUEST", Bytes: der}))
}
