// Package outdir keeps the output folder equal to a set of files.
//
// It records which files are its own, and touches no others. New contents are
// all written aside before the first is moved into place, so a full disk changes
// nothing, and a crash leaves each file either old or new. Callers hold a lock.
package outdir

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/firelay-project/firelay/internal/atomicfile"
	"github.com/firelay-project/firelay/internal/parallel"
)

// IndexFile lists the files that firelay wrote. It is replaced after every change.
const IndexFile = ".firelay-files"

const stagingFolder = ".firelay-staging"

// Dir is the path of an output folder.
type Dir string

// Path returns where a file of the folder lies.
func (d Dir) Path(name string) string { return filepath.Join(string(d), filepath.FromSlash(name)) }

// Read returns a file's contents.
func (d Dir) Read(name string) ([]byte, error) { return os.ReadFile(d.Path(name)) }

// Owned lists the files that firelay wrote, in order.
func (d Dir) Owned() (names []string, err error) {
	index, err := d.Read(IndexFile)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	for _, name := range strings.Fields(string(index)) {
		if filepath.IsLocal(name) {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return names, err
}

// Changes is the difference between a folder and the files that it should hold.
type Changes struct {
	Write, Remove []string

	dir   Dir
	files map[string][]byte
	owned []string
}

// Compare works out what would change. It fails if a file of someone else's is in the way.
func (d Dir) Compare(files map[string][]byte) (*Changes, error) {
	owned, err := d.Owned()
	if err != nil {
		return nil, err
	}
	c := &Changes{dir: d, files: files, owned: owned}
	names := slices.Sorted(maps.Keys(files))
	differs := make([]bool, len(names))
	err = parallel.Each(len(names), func(i int) error {
		old, err := d.Read(names[i])
		if errors.Is(err, fs.ErrNotExist) {
			differs[i] = true
			return nil
		} else if err != nil {
			return err
		}
		differs[i] = !bytes.Equal(old, files[names[i]])
		if _, ours := slices.BinarySearch(owned, names[i]); differs[i] && !ours {
			return fmt.Errorf("%s is in the way, and firelay did not write it; move it, or choose another folder with -o", d.Path(names[i]))
		}
		return nil
	})
	for i, name := range names {
		if differs[i] {
			c.Write = append(c.Write, name)
		}
	}
	for _, name := range owned {
		if _, wanted := files[name]; !wanted {
			c.Remove = append(c.Remove, name)
		}
	}
	return c, err
}

// Between works out how one set of files differs from another. The result cannot be applied.
func Between(before, after map[string][]byte) *Changes {
	c := &Changes{}
	for _, name := range slices.Sorted(maps.Keys(after)) {
		if old, existed := before[name]; !existed || !bytes.Equal(old, after[name]) {
			c.Write = append(c.Write, name)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(before)) {
		if _, stays := after[name]; !stays {
			c.Remove = append(c.Remove, name)
		}
	}
	return c
}

// Apply makes the changes.
func (c *Changes) Apply() (err error) {
	staging := c.dir.Path(stagingFolder)
	if err := os.RemoveAll(staging); err != nil {
		return err
	}
	names := slices.Sorted(maps.Keys(c.files))
	if len(c.Write) == 0 && slices.Equal(names, c.owned) {
		return nil
	}
	if err := c.create(); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(staging)) }()
	staged := func(i int) string { return filepath.Join(staging, strconv.Itoa(i)) }
	err = parallel.Each(len(c.Write), func(i int) error { return os.WriteFile(staged(i), c.files[c.Write[i]], 0o600) })
	if err != nil {
		return err
	}
	if err := os.WriteFile(staged(-1), index(names), 0o600); err != nil {
		return err
	}
	// Until the end, the index claims both old and new files, so that a crash disowns none.
	if err := atomicfile.Write(c.dir.Path(IndexFile), index(slices.Concat(names, c.Remove)), 0o600); err != nil {
		return err
	}
	for i, name := range c.Write {
		if err := os.Rename(staged(i), c.dir.Path(name)); err != nil {
			return err
		}
	}
	for _, name := range c.Remove {
		if err := c.remove(name); err != nil {
			return err
		}
	}
	return os.Rename(staged(-1), c.dir.Path(IndexFile))
}

func index(names []string) []byte { return []byte(strings.Join(names, "\n") + "\n") }

// create makes the folders. An empty one that the user made is closed to others too.
func (c *Changes) create() error {
	if entries, err := os.ReadDir(string(c.dir)); err == nil && len(entries) == 0 {
		if err := os.Chmod(string(c.dir), 0o700); err != nil {
			return err
		}
	}
	folders := map[string]bool{c.dir.Path(stagingFolder): true}
	for _, name := range c.Write {
		folders[filepath.Dir(c.dir.Path(name))] = true
	}
	for folder := range folders {
		if err := os.MkdirAll(folder, 0o700); err != nil {
			return err
		}
	}
	return nil
}

func (c *Changes) remove(name string) error {
	if err := os.Remove(c.dir.Path(name)); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	for folder := filepath.Dir(name); folder != "." && removeIfEmpty(c.dir.Path(folder)); {
		folder = filepath.Dir(folder)
	}
	return nil
}

// removeIfEmpty leaves a link to a folder, which is the user's.
func removeIfEmpty(folder string) bool {
	info, err := os.Lstat(folder)
	return err == nil && info.IsDir() && os.Remove(folder) == nil
}
