package rootfs_test

import (
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/firelay-project/firelay/internal/rootfs"
	tc "github.com/firelay-project/firelay/internal/testcluster"
)

func parse(t *testing.T, text string) *rootfs.FS {
	t.Helper()
	fs, err := rootfs.Parse([]byte(text))
	tc.Check(t, err)
	return fs
}

func TestEntriesHaveIgnitionsDefaults(t *testing.T) {
	fs := parse(t, `{
		"passwd": {"users": [{"name": "core", "sshAuthorizedKeys": ["first\n", "second"]}]},
		"storage": {
			"files": [
				{"path": "/plain", "contents": {"source": "data:,a%20b"}},
				{"path": "/owned", "mode": 384, "user": {"name": "etcd"}, "group": {"id": 7}, "contents": {"source": "data:;base64,Yw=="}}],
			"directories": [{"path": "/folder"}],
			"links": [{"path": "/link", "target": "/plain"}]},
		"systemd": {"units": [
			{"name": "a.service", "enabled": true, "contents": "unit", "dropins": [{"name": "b.conf", "contents": "drop-in"}]},
			{"name": "off.service", "enabled": false},
			{"name": "masked.service", "enabled": true, "mask": true}]}}`)
	roots := func(kind rootfs.Type, mode int, data string) rootfs.Entry {
		return rootfs.Entry{Type: kind, Mode: mode, User: "0", Group: "0", Data: []byte(data)}
	}
	want := map[string]rootfs.Entry{
		"/plain":  roots(rootfs.File, 0o644, "a b"),
		"/owned":  {Type: rootfs.File, Mode: 0o600, User: "etcd", Group: "7", Data: []byte("c")},
		"/folder": {Type: rootfs.Folder, Mode: 0o755, User: "0", Group: "0"},
		"/link":   roots(rootfs.Link, 0o777, "/plain"),

		rootfs.UnitDir + "a.service":          roots(rootfs.File, 0o644, "unit"),
		rootfs.UnitDir + "a.service.d/b.conf": roots(rootfs.File, 0o644, "drop-in"),
		rootfs.UnitDir + "masked.service":     roots(rootfs.Link, 0o777, "/dev/null"),
		rootfs.AuthorizedKeys:                 {Type: rootfs.File, Mode: 0o600, User: "core", Group: "core", Data: []byte("first\nsecond\n")},
	}
	if diff := cmp.Diff(want, fs.Entries) + cmp.Diff(map[string]bool{"a.service": true, "off.service": false}, fs.Enabled); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
	if got, want := rootfs.Marshal(fs.Fixed()), rootfs.Marshal(parse(t, "{}").Fixed()); string(got) != string(want) {
		t.Errorf("something is left to Ignition: %s", got)
	}
}

func TestWhatOnlyIgnitionCanWriteIsFixed(t *testing.T) {
	for name, storage := range map[string]string{
		"a remote file":          `"files": [{"path": "/a", "contents": {"source": "https://example.com/a"}}]`,
		"an append":              `"files": [{"path": "/a", "contents": {"source": "data:,a"}, "append": [{"source": "data:,b"}]}]`,
		"a file with no source":  `"files": [{"path": "/a", "mode": 384}]`,
		"a damaged archive":      `"files": [{"path": "/a", "contents": {"source": "data:,a", "compression": "gzip"}}]`,
		"a hard link":            `"links": [{"path": "/a", "target": "/b", "hard": true}]`,
		"a line end in a target": `"links": [{"path": "/a", "target": "/b\n"}]`,
		"a line end in an owner": `"files": [{"path": "/a", "user": {"name": "a\nb"}, "contents": {"source": "data:,a"}}]`,
	} {
		if fs := parse(t, `{"storage": {`+storage+`}}`); len(fs.Entries) > 0 || !fs.HasFixed("/a") {
			t.Errorf("%s: the entries are %q, and /a is fixed: %t", name, fs.Paths(), fs.HasFixed("/a"))
		}
	}
}

func TestUnitOf(t *testing.T) {
	for path, want := range map[string]string{
		rootfs.UnitDir + "a.service":                         "a.service",
		rootfs.UnitDir + "a.service.d/b.conf":                "a.service",
		rootfs.UnitDir + "a.service.d":                       "",
		rootfs.UnitDir + "multi-user.target.wants/a.service": "",
		"/opt/a.service":                                     "",
	} {
		if got := rootfs.UnitOf(path); got != want {
			t.Errorf("%s belongs to %q, want %q", path, got, want)
		}
	}
}

func TestSecretsAreKnownByModeOrContents(t *testing.T) {
	for _, c := range []struct {
		path, text string
		mode       int
		want       bool
	}{
		{"/a", "text", 0o644, false},
		{"/a", "text", 0o640, true},
		{"/a", "-----BEGIN PRIVATE KEY-----\nAAAA\n-----END PRIVATE KEY-----\n", 0o644, true},
		{"/a", "apiVersion: v1\nkind: Secret\n", 0o644, true},
		{"/a", "apiVersion: v1\nkind: SecretStore\n", 0o644, false},
		{rootfs.AuthorizedKeys, "ssh-ed25519 AAAA", 0o600, false},
	} {
		fs := rootfs.FS{Entries: map[string]rootfs.Entry{c.path: {Type: rootfs.File, Mode: c.mode, Data: []byte(c.text)}}}
		if got := fs.IsSecret(c.path); got != c.want {
			t.Errorf("%s with mode %o and %q is secret: %t", c.path, c.mode, c.text, got)
		}
	}
}

func TestHidePasswords(t *testing.T) {
	for text, want := range map[string]string{
		"http://user:p@ss@proxy:3128 and https://:word@host": "http://user:hidden@proxy:3128 and https://:hidden@host",
		"https://user@host:8443/a@b":                         "https://user@host:8443/a@b",
	} {
		if got := rootfs.HidePasswords(text); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestMentions(t *testing.T) {
	text := []byte("EnvironmentFile=-/etc/optional\nExecStart=/opt/bin/a --files=/one,'/two/' https://example.com/no relative/no\n# See /three.\n")
	needed := []string{"/opt/bin/a", "/one", "/two", "/three"}
	if got := rootfs.Mentions(text, false); !slices.Equal(got, needed) {
		t.Errorf("the needed paths are %q", got)
	}
	if got := rootfs.Mentions(text, true); !slices.Equal(got, append([]string{"/etc/optional"}, needed...)) {
		t.Errorf("all paths are %q", got)
	}
}
