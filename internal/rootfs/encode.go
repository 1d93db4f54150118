package rootfs

import (
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"slices"
	"strings"

	"github.com/clarketm/json"
	"github.com/coreos/ignition/v2/config/v3_4/types"
	"github.com/vincent-petithory/dataurl"
)

// Marshal returns a config as compact JSON. Like Butane, it uses an encoder that leaves out empty structs.
func Marshal(cfg types.Config) []byte {
	var text bytes.Buffer
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(cfg); err != nil {
		panic(err) // A config holds only strings, numbers and booleans.
	}
	return bytes.Clone(bytes.TrimSuffix(text.Bytes(), []byte("\n")))
}

// Inline returns a resource that holds data. It is quick to make and to validate.
func Inline(data []byte) types.Resource {
	return types.Resource{Source: new("data:;base64," + base64.StdEncoding.EncodeToString(data))}
}

// Smallest returns the shortest resource that holds data.
func Smallest(data []byte) types.Resource {
	best := Inline(data)
	if escaped := "data:," + dataurl.Escape(data); len(escaped) < len(*best.Source) {
		best.Source = &escaped
	}
	if zipped := Inline(Gzip(data)); len(*zipped.Source)+len(`"compression":"gzip",`) < len(*best.Source) {
		zipped.Compression = new("gzip")
		return zipped
	}
	return best
}

// Gzip compresses data, always to the same bytes.
func Gzip(data []byte) []byte {
	var zipped bytes.Buffer
	w, _ := gzip.NewWriterLevel(&zipped, gzip.BestCompression) // The level is valid, and a buffer takes every write.
	_, _ = w.Write(data)
	_ = w.Close()
	return zipped.Bytes()
}

// Fixed returns the part of a config that cannot change on a running node.
func (fs *FS) Fixed() types.Config {
	fixed := fs.Rest
	fixed.Ignition = types.Ignition{Version: fixed.Ignition.Version, Config: fixed.Ignition.Config} // The rest steers only Ignition's own downloads.
	return fixed
}

// InventoryFile returns the contents of [Inventory]: a digest of the fixed part, then each file and link.
func (fs *FS) InventoryFile() []byte {
	paths := slices.DeleteFunc(fs.Paths(), func(path string) bool { return path == Inventory || fs.Entries[path].Type == Folder })
	sum := sha256.Sum256(Marshal(fs.Fixed()))
	return fmt.Appendf(nil, "%x\n%s\n", sum[:8], strings.Join(paths, "\n"))
}

// HasFixed reports whether the fixed part writes a path.
func (fs *FS) HasFixed(path string) bool {
	return slices.ContainsFunc(fs.Rest.Storage.Files, func(f types.File) bool { return f.Path == path }) ||
		slices.ContainsFunc(fs.Rest.Storage.Links, func(l types.Link) bool { return l.Path == path })
}
