// Package certpem reads and writes certificates as PEM text.
package certpem

import (
	"bytes"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"

	"github.com/firelay-project/firelay/internal/yamltext"
)

// Parse returns the certificates in PEM text. There is at least one.
func Parse(text []byte) (certs []*x509.Certificate, err error) {
	for block, rest := pem.Decode(yamltext.Normalize(text)); block != nil; block, rest = pem.Decode(rest) {
		if block.Type != "CERTIFICATE" {
			continue
		}
		cert, err := x509.ParseCertificate(block.Bytes)
		if err != nil {
			return nil, fmt.Errorf("holds a damaged certificate: %w", err)
		}
		certs = append(certs, cert)
	}
	if len(certs) == 0 {
		return nil, errors.New(`holds no certificate; give a PEM file with a "BEGIN CERTIFICATE" line`)
	}
	return certs, nil
}

// Encode returns certificates as PEM text.
func Encode(certs ...*x509.Certificate) []byte {
	var text bytes.Buffer
	for _, cert := range certs {
		text.Write(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: cert.Raw}))
	}
	return text.Bytes()
}
