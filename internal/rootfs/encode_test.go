package rootfs_test

import (
	"bytes"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/coreos/ignition/v2/config/v3_4/types"

	"github.com/firelay-project/firelay/config"
	"github.com/firelay-project/firelay/internal/rootfs"
)

func TestAResourceGivesItsBytesBack(t *testing.T) {
	random := rand.NewChaCha8([32]byte{})
	samples := [][]byte{nil, []byte("word"), []byte("100% a+b, #c?\n"), bytes.Repeat([]byte("line\n"), 500)}
	for size := range 100 {
		noise := make([]byte, size)
		_, _ = random.Read(noise) // It never fails.
		samples = append(samples, noise)
	}
	for _, data := range samples {
		inline, smallest := rootfs.Inline(data), rootfs.Smallest(data)
		for _, r := range []types.Resource{inline, smallest} {
			if got, ok := rootfs.Contents(r); !ok || !bytes.Equal(got, data) {
				t.Errorf("%q came back from %s as %q", data, *r.Source, got)
			}
		}
		if len(*smallest.Source) > len(*inline.Source) {
			t.Errorf("%s is longer than %s", *smallest.Source, *inline.Source)
		}
	}
}

func TestALongTextIsCompressedAndAShortOneIsNot(t *testing.T) {
	if r := rootfs.Smallest([]byte("word")); *r.Source != "data:,word" || r.Compression != nil {
		t.Errorf("a word became %s", *r.Source)
	}
	if r := rootfs.Smallest(bytes.Repeat([]byte("line\n"), 500)); len(*r.Source) > 200 {
		t.Errorf("a repeated line takes %d bytes", len(*r.Source))
	}
}

func TestAnArchiveIsNotUnpackedWithoutEnd(t *testing.T) {
	r := rootfs.Inline(rootfs.Gzip(make([]byte, 4*config.MaxEmbeddedBytes+1)))
	r.Compression = new("gzip")
	if data, ok := rootfs.Contents(r); ok {
		t.Errorf("%d bytes were unpacked", len(data))
	}
}

func TestTheInventorysDigestCoversOnlyWhatIsFixed(t *testing.T) {
	inventory := func(more string) (digest, paths string) {
		digest, paths, _ = strings.Cut(string(parse(t, `{`+more+`"storage": {
			"files": [{"path": "/z", "contents": {"source": "data:,"}}, {"path": "`+rootfs.Inventory+`", "contents": {"source": "data:,"}}],
			"directories": [{"path": "/folder"}],
			"links": [{"path": "/a", "target": "/z"}]}}`).InventoryFile()), "\n")
		return digest, paths
	}
	base, paths := inventory("")
	if paths != "/a\n/z\n" {
		t.Errorf("the inventory lists %q", paths)
	}
	for more, fixed := range map[string]bool{
		`"systemd": {"units": [{"name": "a.service", "contents": "unit"}]},`:       false,
		`"passwd": {"users": [{"name": "core", "sshAuthorizedKeys": ["key"]}]},`:   false,
		`"ignition": {"proxy": {"httpsProxy": "http://proxy.example.com"}},`:       false,
		`"passwd": {"users": [{"name": "core", "groups": ["wheel"]}]},`:            true,
		`"passwd": {"users": [{"name": "other", "sshAuthorizedKeys": ["key"]}]},`:  true,
		`"kernelArguments": {"shouldExist": ["quiet"]},`:                           true,
		`"ignition": {"config": {"merge": [{"source": "https://example.com/"}]}},`: true,
	} {
		if digest, _ := inventory(more); (digest != base) != fixed {
			t.Errorf("%s changes the digest: %t, want %t", more, digest != base, fixed)
		}
	}
}
