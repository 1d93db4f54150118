package secrets

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"

	"github.com/firelay-project/firelay/config"
	"github.com/firelay-project/firelay/internal/atomicfile"
	"github.com/firelay-project/firelay/internal/encode"
	"github.com/firelay-project/firelay/internal/pki"
	"github.com/firelay-project/firelay/internal/textfile"
	"github.com/firelay-project/firelay/internal/yamltext"
)

// Lock is firelay.lock. It holds nothing secret.
type Lock struct {
	Version int `yaml:"version"`
	// Cluster and File say whose keys the folder holds.
	Cluster config.Name       `yaml:"cluster,omitempty"`
	File    string            `yaml:"file,omitempty"`
	CAs     map[pki.CA]string `yaml:"cas,omitempty"`
	// Settled holds the values that a running cluster cannot change, by field.
	Settled map[string]string `yaml:"settled,omitempty"`
	Render  Render            `yaml:"render,omitempty"`
	// Checksums holds the SHA-256 of downloads, by the publisher's URL.
	Checksums map[config.URL]string `yaml:"checksums,omitempty"`
	// Members lists the last render's members of each etcd, as ETCD/NODE.
	Members []string `yaml:"members,omitempty"`
	// Keys tells a store that is out of date, and lets certs work without one.
	Keys []pki.Record `yaml:"keys,omitempty"`
}

// Render counts the renders that changed a config, so that update can tell a stale checkout.
type Render struct {
	Serial int    `yaml:"serial"`
	Digest string `yaml:"digest"`
}

// Next returns the record of a render whose configs have this digest.
func (r Render) Next(digest string) Render {
	if digest == r.Digest {
		return r
	}
	return Render{r.Serial + 1, digest}
}

// IsChecksum reports whether text is a SHA-256 in lower-case hex.
var IsChecksum = regexp.MustCompile(`^[0-9a-f]{64}$`).MatchString

// maxLockBytes has room for the keys of the most nodes, with the longest names.
const maxLockBytes = 32 << 20

// ReadLock reads the lock file in a folder. Without one, the lock is empty.
func ReadLock(dir string) (lock Lock, err error) {
	path := filepath.Join(dir, LockFile)
	data, err := textfile.Read(path, maxLockBytes)
	if errors.Is(err, fs.ErrNotExist) {
		return lock, nil
	} else if err != nil {
		return lock, err
	}
	return parseLock(path, data)
}

func parseLock(path string, data []byte) (lock Lock, err error) {
	text := yamltext.Normalize(data)
	if line := conflictLine(text); line > 0 {
		return lock, fmt.Errorf("%s:%d:1: %w", path, line, errConflict)
	}
	root, syntaxErr := yamltext.ParseUpTo(text, maxLockBytes)
	if syntaxErr != nil {
		return lock, fmt.Errorf("%s:%w; restore the file from version control", path, syntaxErr)
	}
	if err := root.Decode(&lock); lock.Version > lockFormat {
		return lock, fmt.Errorf("%s has format %d, and this firelay reads %d; upgrade firelay", path, lock.Version, lockFormat)
	} else if err != nil || lock.Version != lockFormat {
		return lock, fmt.Errorf("%s is damaged; restore it from version control", path)
	}
	for u, sum := range lock.Checksums {
		if at := yamltext.Get(root, "checksums", string(u)); !IsChecksum(sum) {
			return lock, fmt.Errorf("%s:%d:%d: not a SHA-256; remove the line and run `firelay artifacts pin`", path, at.Line, at.Column)
		}
	}
	return lock, nil
}

// checkOwner tells a second cluster in the folder from one that was renamed.
func (l Lock) checkOwner(c *config.Cluster) error {
	owner, err := os.Stat(c.Resolve(config.Path(l.File)))
	own, ownErr := os.Stat(c.File())
	if l.File != "" && l.Cluster != c.Name && err == nil && ownErr == nil && !os.SameFile(owner, own) {
		return config.Problems{c.Errorf("name", "the keys in this folder are those of %q, from %s; give each cluster a folder of its own", l.Cluster, l.File)}
	}
	return nil
}

// Write saves the lock file in a folder that the caller holds.
func (l Lock) Write(dir string) error {
	return atomicfile.Write(filepath.Join(dir, LockFile), l.text(), 0o644)
}

func (l Lock) text() []byte {
	l.Version = lockFormat
	return append([]byte("# Written by firelay. Commit it beside the cluster file.\n"), encode.YAML(l)...)
}
