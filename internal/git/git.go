// Package git reads other versions of a cluster's folder with the system's git. It changes no repository.
package git

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

// Dir is a folder in a work tree.
type Dir string

// hookVariable matches what git sets for a hook, and holds only in the folder where that starts.
var hookVariable = regexp.MustCompile(`^GIT_(DIR|WORK_TREE|INDEX_FILE|PREFIX)=`)

func (d Dir) run(ctx context.Context, env []string, input []byte, args ...string) ([]byte, error) {
	cmd := exec.CommandContext(ctx, "git", args...)
	cmd.Dir, cmd.Env, cmd.Stdin = string(d), append(slices.DeleteFunc(os.Environ(), hookVariable.MatchString), env...), bytes.NewReader(input)
	output, err := cmd.Output()
	if failure, ok := errors.AsType[*exec.ExitError](err); ok && len(failure.Stderr) > 0 {
		return nil, fmt.Errorf("git %s: %s", args[0], bytes.TrimSpace(failure.Stderr))
	}
	return output, err
}

func entries(list []byte) []string {
	return strings.FieldsFunc(string(list), func(r rune) bool { return r == 0 })
}

// Conflict holds the versions of a file that git could not merge. One that does not exist is nil.
type Conflict struct{ Base, Ours, Theirs []byte }

// Conflicts returns those of the named files in the folder that have one. Without git, or outside a work tree, none has.
func (d Dir) Conflicts(ctx context.Context, names ...string) (map[string]*Conflict, error) {
	list, _ := d.run(ctx, nil, nil, append([]string{"ls-files", "-z", "--unmerged", "--"}, names...)...)
	conflicts := map[string]*Conflict{}
	for _, entry := range entries(list) {
		fields := strings.Fields(entry) // Mode, object, stage and name.
		data, err := d.run(ctx, nil, nil, "cat-file", "--filters", "--path="+fields[3], fields[1])
		if err != nil {
			return nil, err
		}
		c := cmp.Or(conflicts[fields[3]], &Conflict{})
		switch fields[2] {
		case "1":
			c.Base = data
		case "2":
			c.Ours = data
		case "3":
			c.Theirs = data
		}
		conflicts[fields[3]] = c
	}
	return conflicts, ctx.Err()
}

// Export writes the repository as it was at a commit into an empty folder, without the
// files called leaveOut, and returns where d lies in it. What git ignores has no
// history, so it is linked to as it is now.
func (d Dir) Export(ctx context.Context, ref, to, leaveOut string) (string, error) {
	where, err := d.run(ctx, nil, nil, "rev-parse", "--show-toplevel", "--show-prefix")
	if err != nil {
		return "", err
	}
	top, prefix, _ := strings.Cut(strings.TrimSuffix(string(where), "\n"), "\n")
	root, tree, ownIndex := Dir(top), filepath.Join(to, "tree"), []string{"GIT_INDEX_FILE=" + filepath.Join(to, "index")}
	commit, err := root.run(ctx, nil, nil, "rev-parse", "--verify", "--quiet", "--end-of-options", ref+"^{commit}")
	if err != nil {
		return "", fmt.Errorf("git has no commit %q; check the name, or fetch it if this clone is shallow", ref)
	}
	if _, err := root.run(ctx, ownIndex, nil, "read-tree", "--no-sparse-checkout", string(bytes.TrimSpace(commit))); err != nil {
		return "", err
	}
	files, err := root.run(ctx, ownIndex, nil, "ls-files", "-z", "--", ":(exclude,glob)**/"+leaveOut)
	if err != nil {
		return "", err
	}
	if _, err := root.run(ctx, ownIndex, files, "checkout-index", "-z", "--stdin", "--prefix="+filepath.ToSlash(tree)+"/"); err != nil {
		return "", err
	}
	ignored, err := root.run(ctx, nil, nil, "ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--directory")
	for _, name := range entries(ignored) {
		link := filepath.Join(tree, name)
		if os.MkdirAll(filepath.Dir(link), 0o700) == nil {
			_ = os.Symlink(filepath.Join(top, name), link) // If one is needed and missing, its reader says so.
		}
	}
	return filepath.Join(tree, prefix), err
}
