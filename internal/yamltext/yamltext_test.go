package yamltext_test

import (
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/firelay-project/firelay/internal/yamltext"
)

// YAML libraries disagree on these, and format 1 opens them.
func TestBareValuesBetweenBrackets(t *testing.T) {
	for text, want := range map[string][]string{
		"[fd00::]":             {"fd00::"},
		"[fd00::, 192.0.2.1]":  {"fd00::", "192.0.2.1"},
		"[sh, -]":              {"sh", "-"},
		"{audit-log-path: -}":  {"audit-log-path", "-"},
		"{oidc-prefix: oidc:}": {"oidc-prefix", "oidc:"},
	} {
		root, err := yamltext.Parse([]byte(text))
		if err != nil {
			t.Errorf("%s: %v", text, err)
			continue
		}
		var got []string
		for _, child := range root.Content {
			got = append(got, child.Value)
		}
		if diff := cmp.Diff(want, got); diff != "" {
			t.Errorf("%s: %s", text, diff)
		}
	}
}
