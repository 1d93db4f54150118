package feature_test

import (
	"strings"
	"testing"

	tc "github.com/firelay-project/firelay/internal/testcluster"
)

func TestNoIPv6AddressIsInATablesName(t *testing.T) {
	c := tc.New(t, tc.Head+`mirrors: {registries: {quay.io: {url: "https://[2001:db8::1]:5000", username: a, password: b}}}`+tc.Nodes)
	c.Render()
	text := string(c.Node("w1").Entries["/etc/containerd/certs.d/quay.io/hosts.toml"].Data)
	tc.Contains(t, text, "server = 'https://[2001:db8::1]:5000'\n", "[host]\n", "[header]\nAuthorization = ")
	if strings.Contains(text, "[host.") {
		t.Error(text)
	}
}
