// Package certpem reads and writes certificates as PEM text.
package certpem

import (
	"bytes"
	"crypto/x509"
	"encoding/base64"
	"encoding/pem"
	"errors"
	"fmt"
	"regexp"

	"github.com/firelay-project/firelay/internal/textfile"
)

// boundary starts or ends a block that has certificates in it, even if an editor has spoilt its dashes.
var boundary = regexp.MustCompile(`(BEGIN|END) ((?:[A-Z0-9]+ )?CERTIFICATE|PKCS7)[-–—]{1,5}`)

// boundaries returns the matches of boundary. It tries only where there is a space, since a store has megabytes of base64.
func boundaries(text []byte) (matches [][]int) {
	const before, after = len("BEGIN"), 48
	for from := 0; ; {
		space := bytes.IndexByte(text[from:], ' ')
		if space < 0 {
			return matches
		}
		start, end := from+max(0, space-before), min(from+space+after, len(text))
		at := boundary.FindSubmatchIndex(text[start:end])
		if at == nil || start+at[0] > from+space {
			from += space + 1
			continue
		}
		for i := range at {
			at[i] += start
		}
		matches, from = append(matches, at), at[1]
	}
}

// Parse returns every certificate in PEM text, or an error. There is at least one.
//
// pem.Decode passes over what it cannot read, and so over the second of two files that
// were joined with a byte-order mark, an indent or no line break between them.
func Parse(data []byte) (certs []*x509.Certificate, err error) {
	text := textfile.Decode(data)
	var begin []int
	fault := func(at []int, what string) error {
		return fmt.Errorf("holds, on line %d, %s", 1+bytes.Count(text[:at[0]], []byte("\n")), what)
	}
	const cutShort = "a certificate that is cut short; copy it whole, or remove it"
	for _, at := range boundaries(text) {
		line := text[bytes.LastIndexByte(text[:at[0]], '\n')+1 : at[0]]
		switch begins, kind := text[at[2]] == 'B', string(text[at[4]:at[5]]); {
		case bytes.HasPrefix(bytes.TrimSpace(line), []byte("#")):
		case kind != "CERTIFICATE" && kind != "X509 CERTIFICATE":
			return nil, fault(at, "a "+kind+" block; convert it to plain certificates with openssl")
		case begins && begin == nil:
			begin = at
		case begins:
			return nil, fault(begin, cutShort)
		case begin == nil:
			return nil, fault(at, cutShort)
		default:
			cert, err := decode(text[begin[1]:at[0]])
			if err != nil {
				return nil, fault(begin, "a damaged certificate: "+err.Error())
			}
			certs, begin = append(certs, cert), nil
		}
	}
	if begin != nil {
		return nil, fault(begin, cutShort)
	} else if len(certs) == 0 {
		return nil, errors.New(`holds no certificate; give a PEM file with a "BEGIN CERTIFICATE" line`)
	}
	return certs, nil
}

func decode(body []byte) (*x509.Certificate, error) {
	der, err := base64.StdEncoding.AppendDecode(nil, bytes.Trim(bytes.Join(bytes.Fields(body), nil), "-–—"))
	if err != nil {
		return nil, err
	}
	return x509.ParseCertificate(der)
}

// Encode returns certificates as PEM text.
func Encode(certs ...*x509.Certificate) []byte {
	var text bytes.Buffer
	for _, cert := range certs {
		text.Write(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: cert.Raw}))
	}
	return text.Bytes()
}
