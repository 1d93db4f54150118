//go:build e2e

package lab

import (
	"fmt"
	"strings"
	"testing"
	"time"
)

// patience is the deadline of a wait. It is long, since clusters share the cores.
var patience = 8 * time.Minute

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		fail(t, err.Error())
	}
}

// must takes a call's results, and then the test: must(f())(t).
func must[T any](value T, err error) func(*testing.T) T {
	return func(t *testing.T) T {
		t.Helper()
		check(t, err)
		return value
	}
}

// eventually waits until a condition holds, or fails with its last error.
func eventually(t *testing.T, what string, condition func() error) {
	t.Helper()
	start := time.Now()
	for err := condition(); err != nil; err = condition() {
		if time.Since(start) > patience {
			fail(t, fmt.Sprintf("%s: not within %s: %v", what, patience, err))
		}
		time.Sleep(min(time.Second+time.Since(start)/30, 3*time.Second)) // Asking takes CPU from what is awaited.
	}
	t.Logf("%s: %s", what, time.Since(start).Round(time.Second))
}

// holds returns an error unless the text has every wanted part.
func holds(text string, wanted ...string) error {
	for _, part := range wanted {
		if !strings.Contains(text, part) {
			return fmt.Errorf("no %q in:\n%s", part, text)
		}
	}
	return nil
}

// gives checks a call's output: gives(f())("text").
func gives(output string, err error) func(wanted ...string) error {
	return func(wanted ...string) error {
		if err != nil {
			return err
		}
		return holds(output, wanted...)
	}
}

// refused checks that a call failed, and how: refused(f())("text").
func refused(output string, err error) func(wanted ...string) error {
	return func(wanted ...string) error {
		if err == nil {
			return fmt.Errorf("not refused:\n%s", output)
		}
		_, said, _ := strings.Cut(err.Error(), ": exit status") // The command line does not count.
		return holds(said, wanted...)
	}
}
