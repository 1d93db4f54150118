package pki

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"encoding/pem"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/firelay-project/firelay/config"
	"github.com/firelay-project/firelay/internal/certpem"
	"github.com/firelay-project/firelay/internal/plan"
)

// Bundle is every key and token of a cluster. Its JSON form is the secrets store's.
type Bundle struct {
	Authorities map[CA]Authority `json:"authorities"`
	// Retired keeps the CAs that others have replaced, so that no key is lost.
	Retired           []Authority             `json:"retired,omitempty"`
	ServiceAccountKey string                  `json:"serviceAccountKey"`
	EncryptionKey     []byte                  `json:"encryptionKey"`
	UserDataKey       []byte                  `json:"userDataKey"` // Makes the names of uploads unguessable.
	Leaves            map[string]KeyPair      `json:"leaves"`
	HostKeys          map[config.Name]HostKey `json:"hostKeys"`
	Tokens            map[config.Name]Token   `json:"tokens"`
	// Ended lists the other keys that were replaced or forgotten, so that no older store brings them back.
	Ended []Record `json:"ended,omitempty"`
}

// KeyPair is a certificate, with any chain after it, and its key, in PEM.
type KeyPair struct {
	Cert string `json:"cert"`
	Key  string `json:"key,omitempty"`
}

// Authority is a CA. The store has its key only if firelay made it.
type Authority struct {
	KeyPair
	VaultMount config.VaultPath `json:"vaultMount,omitempty"`
}

// HostKey is a node's SSH host key, in OpenSSH's forms.
type HostKey struct {
	Public  string `json:"public"`
	Private string `json:"private"`
}

// Token is a pool's bootstrap token.
type Token struct {
	ID      string    `json:"id"`
	Secret  string    `json:"secret"`
	Expires time.Time `json:"expires"`
}

// Fingerprint identifies the CA by the SHA-256 of its certificate.
func (a Authority) Fingerprint() string {
	block, _ := pem.Decode([]byte(a.Cert))
	if block == nil {
		return ""
	}
	sum := sha256.Sum256(block.Bytes)
	return "sha256:" + hex.EncodeToString(sum[:])
}

// Continues reports whether a CA is the old one, perhaps with a newer certificate.
// Nodes that trust one then trust what the other signs.
func (a Authority) Continues(old Authority) bool {
	is, err := certpem.Parse([]byte(a.Cert))
	was, oldErr := certpem.Parse([]byte(old.Cert))
	return err == nil && oldErr == nil &&
		bytes.Equal(is[0].RawSubject, was[0].RawSubject) && bytes.Equal(is[0].RawSubjectPublicKeyInfo, was[0].RawSubjectPublicKeyInfo)
}

// Anchor returns the CA's own certificate without its chain. Servers trust only
// this, or else anything that a parent CA signed could log in.
func (a Authority) Anchor() string {
	block, _ := pem.Decode([]byte(a.Cert))
	return string(pem.EncodeToMemory(block))
}

// Knows reports whether the bundle has, or once had, a CA.
func (b *Bundle) Knows(fingerprint string) bool {
	all := slices.AppendSeq(slices.Clone(b.Retired), maps.Values(b.Authorities))
	return slices.ContainsFunc(all, func(a Authority) bool { return a.Fingerprint() == fingerprint })
}

// MembersOf returns the nodes that the bundle has ever made members of an etcd.
func (b *Bundle) MembersOf(etcd plan.Etcd) (names []string) {
	for id := range b.Leaves {
		if name, ok := strings.CutSuffix(id, "/"+peerLeaf(etcd)); ok {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return names
}

// clone returns a copy whose maps can be changed.
func (b *Bundle) clone() *Bundle {
	next := *b
	next.Authorities, next.Leaves = map[CA]Authority{}, map[string]KeyPair{}
	next.HostKeys, next.Tokens = map[config.Name]HostKey{}, map[config.Name]Token{}
	maps.Copy(next.Authorities, b.Authorities)
	maps.Copy(next.Leaves, b.Leaves)
	maps.Copy(next.HostKeys, b.HostKeys)
	maps.Copy(next.Tokens, b.Tokens)
	return &next
}
