package pki

import (
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/firelay-project/firelay/internal/certpem"
	"github.com/firelay-project/firelay/internal/parallel"
	"github.com/firelay-project/firelay/internal/plan"
)

// Options steer [Ensure].
type Options struct {
	Now time.Time
	// Preview promises that the result is thrown away, so Vault is not asked.
	Preview bool
	// Renew picks certificates and tokens to replace although they fit.
	Renew func(Entry) bool
	// Progress is told of each leaf that is done. It may be called concurrently.
	Progress func(total int)
}

// Kind is the kind of an [Entry].
type Kind string

// The kinds of things that expire.
const (
	KindCA          Kind = "ca"
	KindCertificate Kind = "certificate"
	KindToken       Kind = "token"
)

// Entry is something that expires.
type Entry struct {
	Holder  *plan.Machine // nil for the operator.
	Name    string
	Kind    Kind
	CA      CA
	Expires time.Time
}

// Change is something that was made, and why.
type Change struct {
	ID, Reason string
}

const (
	reasonNew     = "new"
	reasonRenewed = "renewal was asked for"
)

// IsNew reports whether nothing was replaced.
func (c Change) IsNew() bool { return c.Reason == reasonNew }

// Result is a bundle that fits a plan.
type Result struct {
	Bundle  *Bundle
	Changes []Change
	Entries []Entry
	// CAKey is the Kubernetes CA's key for the masters, unless Vault has it.
	CAKey string

	signers map[CA]*signer
}

type ensurer struct {
	Options
	Result
	plan  *plan.Plan
	old   *Bundle
	vault *vault
}

// Ensure returns the bundle that a plan needs, and does not modify old.
//
// If issuing fails part-way, it returns the error and a result whose bundle
// holds all of old and what was issued so far.
func Ensure(ctx context.Context, p *plan.Plan, old *Bundle, options Options) (*Result, error) {
	options.Now = options.Now.UTC().Truncate(time.Second)
	e := &ensurer{Options: options, plan: p, old: old, vault: newVault(ctx, p.Cluster)}
	e.Bundle, e.signers = old.successor(), map[CA]*signer{}
	if err := e.loadCAs(); err != nil {
		return nil, err
	}
	if err := e.ensureClusterKeys(); err != nil {
		return nil, err
	}
	if err := e.ensureMachineSecrets(); err != nil {
		return nil, err
	}
	return &e.Result, e.ensureLeaves(ctx)
}

func (e *ensurer) note(holder *plan.Machine, name, reason string) {
	e.Changes = append(e.Changes, Change{ID(holder, name), reason})
}

func (e *ensurer) leafEnd() time.Time { return e.Now.Add(time.Duration(e.plan.PKI.Validity)) }

func (e *ensurer) ensureClusterKeys() (err error) {
	for _, name := range slices.Sorted(maps.Keys(e.signers)) {
		e.Entries = append(e.Entries, Entry{Name: string(name) + "-ca", Kind: KindCA, CA: name, Expires: endOf(e.signers[name].chain)})
	}
	if e.plan.MastersSign() {
		if e.CAKey, err = encodeKey(e.signers[KubernetesCA].key); err != nil {
			return err
		}
	}
	b := e.Bundle
	if len(e.old.Authorities) == 0 {
		b.EncryptionKey, b.UserDataKey = randomKey(), randomKey()
		_, b.ServiceAccountKey, err = newKey(e.plan.PKI.KeyType)
		return err
	}
	// New ones would lock the cluster out of its own Secrets and tokens.
	if _, err := parseKey([]byte(b.ServiceAccountKey)); err != nil || len(b.EncryptionKey) != 32 || len(b.UserDataKey) != 32 {
		return errors.New("the store's service-account or encryption key is missing or damaged; restore the store from a backup")
	}
	return nil
}

func (e *ensurer) ensureMachineSecrets() (err error) {
	for _, m := range e.plan.Machines {
		if m.Pool {
			e.ensureToken(m)
			continue
		}
		key := e.old.HostKeys[m.Name]
		if key.Private == "" || key.Public == "" {
			if key, err = newHostKey(); err != nil {
				return err
			}
			e.note(m, "ssh-host-key", reasonNew)
		}
		e.Bundle.HostKeys[m.Name] = key
	}
	return nil
}

func (e *ensurer) ensureToken(pool *plan.Machine) {
	token, exists := e.old.Tokens[pool.Name]
	entry := Entry{Holder: pool, Name: "bootstrap-token", Kind: KindToken, Expires: token.Expires}
	var reason string
	switch {
	case !exists:
		reason = reasonNew
	case !e.Now.Before(token.Expires):
		reason = "it expired on " + token.Expires.Format(time.DateOnly)
	case e.Renew != nil && e.Renew(entry):
		reason = reasonRenewed
	}
	if reason != "" {
		token = newToken(e.leafEnd())
		e.note(pool, entry.Name, reason)
	}
	entry.Expires = token.Expires
	e.Bundle.Tokens[pool.Name] = token
	e.Entries = append(e.Entries, entry)
}

func (e *ensurer) ensureLeaves(ctx context.Context) error {
	type outcome struct {
		pair   KeyPair
		entry  Entry
		reason string
	}
	specs := Wanted(e.plan)
	outcomes := make([]outcome, len(specs))
	err := parallel.Each(len(specs), func(i int) error {
		pair, entry, reason, err := e.ensureLeaf(specs[i])
		if err != nil {
			return err
		}
		if outcomes[i] = (outcome{pair, entry, reason}); e.Progress != nil {
			e.Progress(len(specs))
		}
		return ctx.Err()
	})
	if err != nil {
		maps.Copy(e.Bundle.Leaves, e.old.Leaves)
	}
	for i, o := range outcomes {
		if o.pair.Cert == "" {
			continue
		}
		e.Bundle.Leaves[specs[i].ID()] = o.pair
		e.Entries = append(e.Entries, o.entry)
		if o.reason != "" {
			e.note(specs[i].Holder, specs[i].Name, o.reason)
		}
	}
	return err
}

// Inventory lists what a stored bundle holds for a plan, without changing anything.
func Inventory(p *plan.Plan, b *Bundle) (entries []Entry) {
	add := func(entry Entry, text string) {
		if certs, err := certpem.Parse([]byte(text)); err == nil {
			entry.Expires = endOf(certs)
			entries = append(entries, entry)
		}
	}
	for _, ca := range wantedCAs(p) {
		add(Entry{Name: string(ca.name) + "-ca", Kind: KindCA, CA: ca.name}, b.Authorities[ca.name].Cert)
	}
	for _, spec := range Wanted(p) {
		add(Entry{Holder: spec.Holder, Name: spec.Name, Kind: KindCertificate, CA: spec.CA}, b.Leaves[spec.ID()].Cert)
	}
	for _, m := range p.Machines {
		if token, ok := b.Tokens[m.Name]; ok && m.Pool {
			entries = append(entries, Entry{Holder: m, Name: "bootstrap-token", Kind: KindToken, Expires: token.Expires})
		}
	}
	add(Entry{Name: "external-etcd-client", Kind: KindCertificate}, string(p.ExternalEtcdCert))
	return entries
}
