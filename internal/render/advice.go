package render

import (
	"slices"
	"strings"
	"time"

	"github.com/firelay-project/firelay/config"
	"github.com/firelay-project/firelay/internal/pki"
	"github.com/firelay-project/firelay/internal/plan"
)

// expiryNotice is how long ahead render warns of an end.
const expiryNotice = 90 * 24 * time.Hour

// advice returns the warnings that depend on the store or the lock file.
func (j *Job) advice() (warnings config.Problems) {
	p := j.Plan
	var ending []pki.Entry
	for _, entry := range j.Keys.Entries {
		left := entry.Expires.Sub(j.Now)
		if entry.Kind == pki.KindCA && left < expiryNotice {
			warnings = append(warnings, p.Warnf("pki", "the %s CA or its chain expires on %s, and no certificate can outlive it; have it signed again, or plan a new cluster", entry.CA, entry.Expires.Format(time.DateOnly)))
		} else if left < min(expiryNotice, time.Duration(p.PKI.Validity)/3) {
			ending = append(ending, entry)
		}
	}
	if len(ending) > 0 {
		first := slices.MinFunc(ending, func(a, b pki.Entry) int { return a.Expires.Compare(b.Expires) })
		warnings = append(warnings, p.Warnf("pki", "%d certificates or tokens expire soon, the first (%s) on %s; run `firelay certs renew`, then `firelay update`",
			len(ending), pki.ID(first.Holder, first.Name), first.Expires.Format(time.DateOnly)))
	}
	unpinned := func(d plan.Download) bool { return j.State.Lock.Checksums[d.URL] == "" }
	if strings.HasPrefix(string(p.Mirrors.Files), "http:") && slices.ContainsFunc(p.AllDownloads(), unpinned) {
		warnings = append(warnings, p.Warnf("mirrors.files", "nodes would take checksums from this mirror without TLS; run `firelay artifacts pin`"))
	} else if len(j.State.Lock.Checksums) > 0 && slices.ContainsFunc(p.AllDownloads(), unpinned) {
		warnings = append(warnings, p.Warnf("kubernetes.version", "firelay.lock pins some downloads but not all; run `firelay artifacts pin`"))
	}
	return warnings
}
