package outdir_test

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/firelay-project/firelay/internal/outdir"
	tc "github.com/firelay-project/firelay/internal/testcluster"
)

type files = map[string][]byte

func newDir(t *testing.T) outdir.Dir { return outdir.Dir(filepath.Join(t.TempDir(), "out")) }

func compare(t *testing.T, d outdir.Dir, want files) *outdir.Changes {
	t.Helper()
	changes, err := d.Compare(want)
	tc.Check(t, err)
	return changes
}

func write(t *testing.T, d outdir.Dir, want files) {
	t.Helper()
	tc.Check(t, compare(t, d, want).Apply())
}

// put writes a file as a user would.
func put(t *testing.T, d outdir.Dir, name, text string) {
	t.Helper()
	tc.Check(t, os.MkdirAll(filepath.Dir(d.Path(name)), 0o755))
	tc.Check(t, os.WriteFile(d.Path(name), []byte(text), 0o644))
}

// holds checks all that is in the folder, but for its index. A folder's name ends in a slash.
func holds(t *testing.T, d outdir.Dir, want map[string]string) {
	t.Helper()
	got := map[string]string{}
	tc.Check(t, fs.WalkDir(os.DirFS(string(d)), ".", func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil || name == "." || name == outdir.IndexFile:
			return err
		case entry.IsDir():
			got[name+"/"] = ""
			return nil
		}
		data, err := d.Read(name)
		got[name] = string(data)
		return err
	}))
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("the folder differs (-want +got):\n%s", diff)
	}
}

func TestTheFolderFollowsTheFiles(t *testing.T) {
	d := newDir(t)
	before := files{"same": []byte("1"), "changed": []byte("1"), "deep/er/gone": []byte("1"), "shared/gone": []byte("1")}
	after := files{"same": []byte("1"), "changed": []byte("2"), "added": []byte("2")}
	write(t, d, before)
	put(t, d, "shared/notes", "the user's")
	for source, c := range map[string]*outdir.Changes{"Compare": compare(t, d, after), "Between": outdir.Between(before, after)} {
		if !slices.Equal(c.Write, []string{"added", "changed"}) || !slices.Equal(c.Remove, []string{"deep/er/gone", "shared/gone"}) {
			t.Errorf("%s would write %q and remove %q", source, c.Write, c.Remove)
		}
	}
	write(t, d, after)
	holds(t, d, map[string]string{"same": "1", "changed": "2", "added": "2", "shared/": "", "shared/notes": "the user's"})
}

func TestAnEditedOrMissingFileIsWrittenAgain(t *testing.T) {
	d, want := newDir(t), files{"edited": []byte("ours"), "missing": []byte("ours")}
	write(t, d, want)
	put(t, d, "edited", "else")
	tc.Check(t, os.Remove(d.Path("missing")))
	write(t, d, want)
	holds(t, d, map[string]string{"edited": "ours", "missing": "ours"})
}

func TestNoChangeTouchesNothing(t *testing.T) {
	d, want := newDir(t), files{"a": []byte("1")}
	write(t, d, want)
	before, err := os.Stat(d.Path(outdir.IndexFile))
	tc.Check(t, err)
	write(t, d, want)
	after, err := os.Stat(d.Path(outdir.IndexFile))
	tc.Check(t, err)
	if !os.SameFile(before, after) {
		t.Error("the index was replaced")
	}
}

func TestAUsersFileIsTakenOverOnlyIfItIsTheSame(t *testing.T) {
	d := newDir(t)
	put(t, d, "a", "theirs")
	if _, err := d.Compare(files{"a": []byte("ours")}); err == nil {
		t.Fatal("the user's file would be overwritten")
	}
	write(t, d, files{"a": []byte("theirs")})
	write(t, d, files{"a": []byte("ours")})
	holds(t, d, map[string]string{"a": "ours"})
}

func TestOnlyTheOwnerCanReadWhatIsWritten(t *testing.T) {
	d := newDir(t)
	tc.Check(t, os.Mkdir(string(d), 0o755))
	write(t, d, files{"tls/ca.key": []byte("key")})
	for _, name := range []string{".", "tls", "tls/ca.key"} {
		info, err := os.Stat(d.Path(name))
		tc.Check(t, err)
		if info.Mode().Perm()&0o077 != 0 {
			t.Errorf("%s has the mode %s", name, info.Mode())
		}
	}
}

func TestAnIndexCannotClaimWhatIsOutside(t *testing.T) {
	d := newDir(t)
	put(t, d, "../cluster.yaml", "the user's")
	put(t, d, outdir.IndexFile, "../cluster.yaml\n")
	write(t, d, files{"a": []byte("1")})
	if _, err := d.Read("../cluster.yaml"); err != nil {
		t.Error(err)
	}
}

func TestARunThatStopsPartWayDisownsNoFile(t *testing.T) {
	d := newDir(t)
	write(t, d, files{"old": []byte("1")})
	changes := compare(t, d, files{"a": []byte("2"), "b": []byte("2")})
	put(t, d, "b/obstacle", "") // A file cannot be moved over a folder.
	if changes.Apply() == nil {
		t.Fatal("the run did not stop")
	}
	holds(t, d, map[string]string{"old": "1", "a": "2", "b/": "", "b/obstacle": ""})
	tc.Check(t, os.RemoveAll(d.Path("b")))
	write(t, d, files{"c": []byte("3")})
	holds(t, d, map[string]string{"c": "3"})
}

func TestALinkToAFolderStays(t *testing.T) {
	d := newDir(t)
	write(t, d, files{"a": []byte("1")})
	tc.Check(t, os.Symlink(t.TempDir(), d.Path("linked")))
	write(t, d, files{"linked/b": []byte("1")})
	write(t, d, files{"a": []byte("1")})
	if _, err := os.Readlink(d.Path("linked")); err != nil {
		t.Error(err)
	}
}
