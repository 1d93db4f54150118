// Package encode writes the formats that go on a node. Values go in, and text comes out
// from which the format's reader gets the same values back, so a user's text stays text.
package encode

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"strings"
)

// Words returns each value as text.
func Words[T any](values []T) []string {
	list := make([]string, len(values))
	for i, value := range values {
		list[i] = fmt.Sprint(value)
	}
	return list
}

// Join returns the values as one text.
func Join[T any](values []T, separator string) string { return strings.Join(Words(values), separator) }

// NonZero returns a number as text, or "" for zero.
func NonZero[T ~uint16 | ~uint32](n T) string {
	if n == 0 {
		return ""
	}
	return fmt.Sprint(n)
}

// Digest makes a workload roll when a config that it reads only at start changes.
func Digest(text string) string {
	sum := sha256.Sum256([]byte(text))
	return hex.EncodeToString(sum[:8])
}

// must is for encoders and embedded files, which no valid input can make fail.
func must[T any](value T, err error) T {
	if err != nil {
		panic("encode: " + err.Error())
	}
	return value
}
