package secrets

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"os"
	"slices"
	"time"

	"github.com/firelay-project/firelay/internal/atomicfile"
	"github.com/firelay-project/firelay/internal/git"
	"github.com/firelay-project/firelay/internal/pki"
	"github.com/firelay-project/firelay/internal/textfile"
)

// Merger joins versions of a store or a lock file. It does not read the cluster
// file, which may have a conflict of its own.
type Merger struct {
	Prefer pki.Side
	Now    time.Time

	Outdone []pki.Record // The keys that lost their place to the other side's.
	Changed []string     // The files that were written.
	Backup  string       // Where the store lies as it was, if it has lost a host key that git may not have.

	recorded []pki.Record
}

// Driver is git's merge driver: it reads three versions of one file, and leaves the result in ours.
func (m *Merger) Driver(base, ours, theirs string) (err error) {
	var c git.Conflict
	var errs [3]error
	c.Base, errs[0] = os.ReadFile(base)
	c.Ours, errs[1] = os.ReadFile(ours)
	c.Theirs, errs[2] = os.ReadFile(theirs)
	if err := errors.Join(errs[:]...); err != nil {
		return err
	}
	var merged []byte
	if isEncrypted(c.Ours) || bytes.HasPrefix(bytes.TrimSpace(textfile.Decode(c.Ours)), []byte("{")) {
		var doc document
		if doc, err = m.mergeConflict("the store", c); err == nil {
			merged, err = doc.encode()
		}
	} else {
		merged, err = mergeLocks(LockFile, c, m.Prefer)
	}
	if err != nil {
		return err
	}
	return atomicfile.Write(ours, merged, 0o600)
}

// join keeps our form.
func (m *Merger) join(ours, theirs document, prefer pki.Side) (document, error) {
	if ours.Bundle == nil || theirs.Bundle == nil {
		return document{max(ours.Version, theirs.Version), slices.Concat(ours.Recipients, theirs.Recipients), cmp.Or(ours.Bundle, theirs.Bundle)}, nil
	}
	merged, outdone, err := pki.Merge(ours.Bundle, theirs.Bundle, pki.Choice{Prefer: prefer, Recorded: m.recorded}, m.Now)
	ours.Version = max(ours.Version, theirs.Version)
	ours.Bundle, m.Outdone = merged, pki.SortRecords(append(m.Outdone, outdone...))
	return ours, err
}

func (m *Merger) mergeConflict(name string, c git.Conflict) (document, error) {
	var sides [2]document
	for i, data := range [][]byte{c.Ours, c.Theirs} {
		var err error
		if data == nil { // That side has deleted it.
			continue
		}
		if sides[i], _, err = decode(data); err != nil {
			return document{}, fmt.Errorf("cannot read %s side of %s: %w", []string{"our", "their"}[i], name, err)
		}
	}
	doc, err := m.join(sides[0], sides[1], m.Prefer)
	if err != nil {
		return doc, fmt.Errorf("cannot merge the two sides of %s: %w", name, err)
	}
	if ours, theirs := sides[0].Recipients, sides[1].Recipients; len(ours) > 0 && len(theirs) > 0 {
		// Without the ancestor, who was removed cannot be told from who was added, so only those of both sides stay.
		before := slices.Concat(ours, theirs)
		if base, _, err := decode(c.Base); err == nil {
			before = base.Recipients
		}
		doc.Recipients = mergeSets(before, ours, theirs)
		if len(doc.Recipients) == 0 {
			return doc, fmt.Errorf("the two sides of %s have no recipient in common; give one side the other's secrets.recipients, and render there first", name)
		}
	}
	return doc, nil
}
