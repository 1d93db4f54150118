// Package atomicfile replaces a file so that a crash leaves the old or the new one.
//
// The temporary file has a fixed name, unlike in the usual libraries, so that
// one which a crash leaves behind with keys in it can be found and removed.
// Callers therefore hold a lock.
package atomicfile

import (
	"bytes"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
)

// Write makes the file hold data. It does not touch a file that already does.
func Write(path string, data []byte, mode fs.FileMode) error {
	if target, err := filepath.EvalSymlinks(path); err == nil {
		path = target
	}
	if err := Tidy(path); err != nil {
		return err
	}
	if old, err := os.ReadFile(path); err == nil && bytes.Equal(old, data) {
		return nil
	}
	return Fill(path, mode, func(f *os.File) error {
		_, err := f.Write(data)
		return err
	})
}

// Fill has a function write the file, which takes the path's place only if that succeeds.
func Fill(path string, mode fs.FileMode, fill func(*os.File) error) error {
	if err := Tidy(path); err != nil {
		return err
	}
	f, err := os.OpenFile(temporary(path), os.O_RDWR|os.O_CREATE|os.O_EXCL, mode)
	if err != nil {
		return err
	}
	if err = errors.Join(fill(f), f.Sync(), f.Close()); err == nil {
		err = os.Rename(f.Name(), path)
	}
	if err != nil {
		return errors.Join(err, Tidy(path))
	}
	if dir, err := os.Open(filepath.Dir(path)); err == nil {
		_ = dir.Sync() // Windows and some file systems cannot sync a folder.
		return dir.Close()
	}
	return nil
}

// Tidy removes what an interrupted Write of path left behind.
func Tidy(path string) error {
	if _, err := os.Lstat(temporary(path)); err == nil {
		return os.Remove(temporary(path))
	}
	return nil
}

func temporary(path string) string {
	return filepath.Join(filepath.Dir(path), ".firelay-new-"+filepath.Base(path))
}
