package fragments_test

import (
	"testing"

	"github.com/firelay-project/firelay/internal/testnode"
)

const bundle = "/etc/ssl/certs/ca-certificates.crt"

// trustStores has a stand-in for each system's tool, which joins the files of a folder into the bundle.
var trustStores = map[string]struct{ marks, copy, tool, body string }{
	"Fedora CoreOS": {
		"mkdir -p /etc/pki/ca-trust/source/anchors", "/etc/pki/ca-trust/source/anchors/firelay.pem",
		"update-ca-trust", "find /etc/pki/ca-trust/source/anchors -type f | xargs -r cat >" + bundle,
	},
	"Debian": {
		"touch /etc/debian_version && mkdir -p /usr/local/share/ca-certificates", "/usr/local/share/ca-certificates/firelay.crt",
		"update-ca-certificates", "find /usr/local/share/ca-certificates -name '*.crt' | xargs -r cat >" + bundle,
	},
	"Flatcar": { // At worst, c_rehash takes the old bundle for one more certificate.
		"true", "/etc/ssl/certs/firelay.pem",
		"update-ca-certificates", "find /etc/ssl/certs -type f | xargs -r cat | sort -u >/test/new && mv /test/new " + bundle,
	},
}

type trustingNode struct {
	*testnode.Node
	t          *testing.T
	copy, tool string
	restore    func() // Makes the tool work.
}

func onEachSystem(t *testing.T, test func(*testing.T, trustingNode)) {
	for name, store := range trustStores {
		t.Run(name, func(t *testing.T) {
			n := trustingNode{Node: testnode.New(t), t: t, copy: store.copy, tool: store.tool}
			n.restore = func() { n.Fake(store.tool, store.body) }
			n.restore()
			n.Install("firelay-trust")
			n.Write(bundle, "")
			n.Must(store.marks)
			test(t, n)
		})
	}
}

const trust = "/opt/bin/firelay-trust /etc/firelay/trusted-cas.pem"

// trustOnly gives the node these CAs, and checks that its bundle then has no others.
func (n trustingNode) trustOnly(cas string) {
	n.t.Helper()
	n.Write("/etc/firelay/trusted-cas.pem", cas)
	if n.Must(trust); n.Read(bundle) != cas || n.Has(n.copy) != (cas != "") {
		n.t.Errorf("given %q, the bundle is %q; the copy exists: %t", cas, n.Read(bundle), n.Has(n.copy))
	}
}

func TestTrustFollowsTheList(t *testing.T) {
	onEachSystem(t, func(_ *testing.T, n trustingNode) {
		for _, cas := range []string{"a\nb\n", "b\n", "", "a\n"} {
			n.trustOnly(cas)
		}
	})
}

func TestTrustRemovesWhatTheFirstReleaseLeft(t *testing.T) {
	onEachSystem(t, func(_ *testing.T, n trustingNode) {
		n.Write(n.copy, "a\n")
		n.Write(bundle, "a\n")
		n.trustOnly("")
	})
}

func TestTrustLeavesTheStoreAloneWithNoCAs(t *testing.T) {
	onEachSystem(t, func(t *testing.T, n trustingNode) {
		if n.trustOnly(""); n.Calls() != "" {
			t.Error(n.Calls())
		}
	})
}

// Fedora CoreOS keeps a changed bundle through its updates, and would never get their CAs.
func TestTrustRebuildsAtEachBoot(t *testing.T) {
	onEachSystem(t, func(_ *testing.T, n trustingNode) {
		n.trustOnly("a\n")
		n.Write(bundle, "")
		n.trustOnly("a\n")
	})
}

func TestTrustFinishesAfterAFailure(t *testing.T) {
	onEachSystem(t, func(t *testing.T, n trustingNode) {
		for _, cas := range []string{"a\n", ""} {
			n.Fake(n.tool, "exit 1")
			n.Write("/etc/firelay/trusted-cas.pem", cas)
			if _, err := n.Run(trust); err == nil {
				t.Error("the tool's failure is hidden")
			}
			n.restore()
			n.trustOnly(cas)
		}
	})
}
