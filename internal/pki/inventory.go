package pki

import (
	"time"

	"github.com/firelay-project/firelay/internal/plan"
)

// Inventory lists what expires among the keys that a plan uses. It needs only their records.
func Inventory(p *plan.Plan, records []Record) (entries []Entry) {
	ends := map[string]time.Time{"external-etcd-client": expiryOf(string(p.ExternalEtcdCert))}
	for _, r := range records { // After a merge, a lock file may have two for one ID. The first to end counts.
		if other, twice := ends[r.ID]; r.Fate == "" && (!twice || r.Expires.Before(other)) {
			ends[r.ID] = r.Expires
		}
	}
	add := func(entry Entry) {
		entry.Expires = ends[ID(entry.Holder, entry.Name)]
		if !entry.Expires.IsZero() {
			entries = append(entries, entry)
		}
	}
	for _, ca := range wantedCAs(p) {
		add(Entry{Name: string(ca.name) + "-ca", Kind: KindCA, CA: ca.name})
	}
	for _, spec := range Wanted(p) {
		add(Entry{Holder: spec.Holder, Name: spec.Name, Kind: KindCertificate, CA: spec.CA})
	}
	for _, m := range p.Machines {
		if m.Pool {
			add(Entry{Holder: m, Name: tokenName, Kind: KindToken})
		}
	}
	add(Entry{Name: "external-etcd-client", Kind: KindCertificate})
	return entries
}
