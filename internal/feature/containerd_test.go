package feature_test

import (
	"strings"
	"testing"

	tc "github.com/firelay-project/firelay/internal/testcluster"
)

func TestNoBracketIsInATablesName(t *testing.T) {
	for url, want := range map[string][]string{
		"https://[2001:db8::1]:5000":     {"server = 'https://[2001:db8::1]:5000'\n", "[host]\n", "[header]\nAuthorization = "},
		"https://mirror.example/v2/a[b":  {"[host.'https://mirror.example/v2/a%5Bb']\n", "[host.'https://mirror.example/v2/a%5Bb'.header]\n"},
		"https://mirror.example/v2/a]b]": {"[host.'https://mirror.example/v2/a%5Db%5D']\n", "[host.'https://mirror.example/v2/a%5Db%5D'.header]\n"},
	} {
		c := tc.New(t, tc.Head+`mirrors: {registries: {quay.io: {url: "`+url+`", username: a, password: b}}}`+tc.Nodes)
		c.Render()
		text := string(c.Node("w1").Entries["/etc/containerd/certs.d/quay.io/hosts.toml"].Data)
		tc.Contains(t, text, want...)
		if strings.Count(text, "[host.") != strings.Count(strings.Join(want, ""), "[host.") {
			t.Errorf("it names another table:\n%s", text)
		}
	}
}
