package outdir_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/firelay-project/firelay/internal/outdir"
	tc "github.com/firelay-project/firelay/internal/testcluster"
)

func TestOverlapsFollowsLinksToWhatIsNotThereYet(t *testing.T) {
	t.Chdir(t.TempDir())
	tc.Check(t, os.Mkdir("out", 0o700))
	tc.Check(t, os.Symlink("out", "alias"))
	for folder, want := range map[string]bool{
		".": true, "out": true, "alias": true, "out/assets": true, "alias/assets/tls": true, "public/../out/ignition": true,
		"public": false, "out-public": false, "out/public": false, "out/assets-public": false,
	} {
		if got := outdir.Dir("out").Overlaps(folder); got != want {
			t.Errorf("%s overlaps: %t, want %t", folder, got, want)
		}
	}
}

func TestAFolderFindsItsWayHomeAfterAMove(t *testing.T) {
	for out, needsFile := range map[string]bool{"cluster/out": false, "cluster/build/out": true, "elsewhere": true} {
		before, after := t.TempDir(), filepath.Join(outdir.RealPath(t.TempDir()), "moved")
		d := outdir.Dir(filepath.Join(before, out))
		way := d.WayHome(filepath.Join(before, "cluster"))
		if (way != nil) != needsFile {
			t.Errorf("%s has the way home %q", out, way)
		}
		if way != nil {
			put(t, d, outdir.HomeFile, string(way))
		}
		tc.Check(t, os.Rename(before, after))
		if got, want := outdir.Dir(filepath.Join(after, out)).Home(), filepath.Join(after, "cluster"); got != want {
			t.Errorf("%s leads to %s, want %s", out, got, want)
		}
	}
}
