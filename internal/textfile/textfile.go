// Package textfile reads a text file as people save it, whatever its format.
package textfile

import (
	"bytes"
	"fmt"
	"io"
	"io/fs"
	"os"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// Read reads a file of at most limit bytes. It never loads a larger one.
func Read(path string, limit int64) ([]byte, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	data, err := io.ReadAll(io.LimitReader(f, limit+1))
	if int64(len(data)) > limit {
		return nil, &fs.PathError{Op: "read", Path: path, Err: fmt.Errorf("the file is larger than the limit of %d MiB", limit>>20)}
	}
	return data, err
}

// Decode returns UTF-8, or UTF-16 with a byte-order mark, as UTF-8 with LF line ends and no mark.
// Other bytes stay as they are, for the format's parser to report.
func Decode(data []byte) []byte {
	text, _, _ := transform.Bytes(unicode.BOMOverride(transform.Nop), data) // It has a character for any input.
	if !bytes.ContainsRune(text, '\r') {                                    // A store may be large, and this spares two copies of it.
		return text
	}
	return bytes.ReplaceAll(bytes.ReplaceAll(text, []byte("\r\n"), []byte("\n")), []byte("\r"), []byte("\n"))
}
