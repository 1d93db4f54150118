package feature_test

import (
	"strings"
	"testing"

	tc "github.com/firelay-project/firelay/internal/testcluster"
)

func TestNoBracketIsInATablesName(t *testing.T) {
	for _, url := range []string{"https://[2001:db8::1]:5000", "https://mirror.example/v2/a[b]"} {
		c := tc.New(t, tc.Head+`mirrors: {registries: {quay.io: {url: "`+url+`", username: a, password: b}}}`+tc.Nodes)
		c.Render()
		text := string(c.Node("w1").Entries["/etc/containerd/certs.d/quay.io/hosts.toml"].Data)
		tc.Contains(t, text, "server = '"+url+"'\n", "[host]\n", "[header]\nAuthorization = ")
		if strings.Contains(text, "[host.") {
			t.Error(text)
		}
	}
}
