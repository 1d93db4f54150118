// Package secrets keeps a cluster's state on disk, beside its cluster file: the
// store with every key, plain or encrypted with age, and firelay.lock.
//
// A store that exists and cannot be read, or that the lock file does not
// recognize, is an error. Only when there is no trace of one does a cluster
// start with new keys.
package secrets

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/gofrs/flock"

	"github.com/firelay-project/firelay/config"
	"github.com/firelay-project/firelay/internal/atomicfile"
	"github.com/firelay-project/firelay/internal/pki"
	"github.com/firelay-project/firelay/internal/yamltext"
)

// The files beside a cluster file.
const (
	PlainFile     = "secrets.json"
	EncryptedFile = "secrets.age"
	LockFile      = "firelay.lock"
	busyFile      = ".firelay-busy"
)

const formatVersion = 1

type document struct {
	Version int `json:"version"`
	// Recipients are recorded because an age file does not name them.
	Recipients []config.Recipient `json:"recipients,omitempty"`
	*pki.Bundle
}

// State is what a cluster has on disk.
type State struct {
	Bundle *pki.Bundle // Empty before the first render.
	Lock   Lock
	// Rewritten is set once Save has replaced a store that existed.
	Rewritten bool

	dir        string
	recipients []config.Recipient
	read       string   // The file that the bundle came from.
	text       []byte   // Its plain contents.
	found      []string // The store files that exist.
}

// Hold waits until no other firelay is changing the files in a folder, and keeps
// others out until release is called.
func Hold(ctx context.Context, dir string) (release func(), err error) {
	lock := flock.New(filepath.Join(dir, busyFile))
	if _, err := lock.TryLockContext(ctx, 50*time.Millisecond); err != nil {
		return nil, fmt.Errorf("locking %s: %w", lock.Path(), err)
	}
	return func() { _ = lock.Unlock() }, nil // The system also releases it when we exit.
}

// Open reads the state beside a cluster file.
func Open(c *config.Cluster) (*State, error) {
	s := &State{Bundle: &pki.Bundle{}, dir: filepath.Dir(c.File()), recipients: c.Secrets.Recipients}
	var err error
	if s.Lock, err = ReadLock(s.dir); err != nil {
		return nil, err
	}
	if err := s.Lock.checkOwner(c); err != nil {
		return nil, err
	}
	// The wanted form comes first. Both exist only if a change of form was cut short.
	for _, name := range []string{s.wanted(), s.unwanted()} {
		if err := s.load(name); err != nil {
			return nil, err
		}
	}
	for name, fingerprint := range s.Lock.CAs {
		switch {
		case len(s.found) == 0:
			return nil, fmt.Errorf("%s is missing, but %s shows that this cluster has keys; restore the store from a backup, or delete %[3]s to start a new cluster that running nodes will not trust",
				s.path(s.wanted()), s.path(LockFile), LockFile)
		case !s.Bundle.Knows(fingerprint):
			return nil, fmt.Errorf("%s does not have the %s CA that %s records, so it belongs to another cluster; restore the right store", s.path(s.read), name, s.path(LockFile))
		}
	}
	return s, nil
}

func (s *State) path(name string) string { return filepath.Join(s.dir, name) }

func (s *State) wanted() string {
	if len(s.recipients) > 0 {
		return EncryptedFile
	}
	return PlainFile
}

func (s *State) unwanted() string {
	if len(s.recipients) > 0 {
		return PlainFile
	}
	return EncryptedFile
}

func (s *State) load(name string) error {
	if _, err := os.Lstat(s.path(name)); errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	text, err := os.ReadFile(s.path(name))
	if err == nil && name == EncryptedFile {
		text, err = decrypt(text)
	}
	var bundle *pki.Bundle
	if err == nil {
		bundle, err = Decode(text)
	}
	if err != nil {
		return fmt.Errorf("cannot read %s: %w", s.path(name), err)
	}
	if s.found = append(s.found, name); len(s.found) == 1 {
		s.Bundle, s.read, s.text = bundle, name, text
		return nil
	}
	for _, authority := range bundle.Authorities {
		if !s.Bundle.Knows(authority.Fingerprint()) {
			return fmt.Errorf("%s and %s hold different CAs; move away the one that is not this cluster's", s.path(s.read), s.path(name))
		}
	}
	return nil
}

// Decode reads a plain store. Its errors quote nothing from it.
func Decode(text []byte) (*pki.Bundle, error) {
	doc := document{Bundle: &pki.Bundle{}}
	if err := json.Unmarshal(yamltext.Normalize(text), &doc); doc.Version > formatVersion {
		return nil, fmt.Errorf("it has format %d, and this firelay reads %d; upgrade firelay", doc.Version, formatVersion)
	} else if err != nil || doc.Version != formatVersion || len(doc.Authorities) == 0 {
		return nil, errors.New("it is damaged, or not a firelay store; restore it from a backup")
	}
	return doc.Bundle, nil
}

// Exists reports whether there is a store yet.
func (s *State) Exists() bool { return len(s.found) > 0 }

// StorePath returns the path of the store in its wanted form.
func (s *State) StorePath() string { return s.path(s.wanted()) }

// CheckRecipients fails if a store saved now could not be opened here again.
func (s *State) CheckRecipients() error {
	if len(s.recipients) == 0 {
		return nil
	}
	_, err := encrypt(nil, s.recipients)
	return err
}

// Save writes the bundle, if it or the store's form changed. The caller holds the folder.
func (s *State) Save(bundle *pki.Bundle) error {
	var text bytes.Buffer
	encoder := json.NewEncoder(&text)
	encoder.SetIndent("", " ")
	if err := encoder.Encode(document{formatVersion, slices.Sorted(slices.Values(s.recipients)), bundle}); err != nil {
		return err
	}
	if data := text.Bytes(); s.read != s.wanted() || !bytes.Equal(data, s.text) {
		var err error
		if len(s.recipients) > 0 {
			data, err = encrypt(data, s.recipients)
		}
		if err == nil {
			err = atomicfile.Write(s.StorePath(), data, 0o600)
		}
		if err != nil {
			return fmt.Errorf("writing %s: %w", s.StorePath(), err)
		}
		s.Rewritten = s.Exists()
	}
	s.Bundle, s.read, s.text = bundle, s.wanted(), text.Bytes()
	err := errors.Join(atomicfile.Tidy(s.path(PlainFile)), atomicfile.Tidy(s.path(EncryptedFile)))
	if slices.Contains(s.found, s.unwanted()) {
		err = errors.Join(err, os.Remove(s.path(s.unwanted())))
	}
	s.found = []string{s.wanted()}
	return err
}
