package encode

import (
	"bytes"
	"fmt"
)

// INI builds a file of sections and keys. The caller quotes what its dialect needs quoted.
type INI struct{ bytes.Buffer }

// Section starts a section.
func (f *INI) Section(name string) *INI {
	if f.Len() > 0 {
		f.WriteByte('\n')
	}
	fmt.Fprintf(f, "[%s]\n", name)
	return f
}

// Set adds a line for each value that is not empty.
func (f *INI) Set(key string, values ...string) *INI {
	for _, value := range values {
		if value != "" {
			fmt.Fprintf(f, "%s=%s\n", key, value)
		}
	}
	return f
}
