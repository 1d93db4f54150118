// Package testnode runs a node's scripts without root, in a folder that stands for its disk.
//
// The absolute paths in a script's text are moved into that folder. Everyday tools
// are the real ones. Any other program, such as systemctl, exists only as a test's fake.
package testnode

import (
	"errors"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/firelay-project/firelay/fragments"
	tc "github.com/firelay-project/firelay/internal/testcluster"
)

var everydayTools = strings.Fields(`awk base64 basename bash cat chmod chown cmp cp curl cut date dirname env find flock fold grep
	gzip head id install ln ls mkdir mktemp mv od openssl paste readlink rm rmdir sed sh sha256sum sha512sum sleep sort stat
	sync tac tail tar tee timeout touch tr true uname uniq wc xargs`)

// Node is a machine's disk, and the environment that its scripts get.
type Node struct {
	t    testing.TB
	Root string
	Env  []string // NAME=value, as a unit would set them.
}

// New returns a node with a blank disk.
func New(t testing.TB) *Node {
	t.Helper()
	root, err := os.MkdirTemp("", "node") // The parent of t.TempDir is closed to other users.
	tc.Check(t, err)
	n := &Node{t: t, Root: root}
	t.Cleanup(func() { tc.Check(t, os.RemoveAll(root)) })
	n.own(root)
	n.Mkdir("/test/tools", "/test/fakes", "/tmp")
	n.Write("/test/calls", "")
	for _, name := range everydayTools {
		path, err := exec.LookPath(name)
		if err != nil {
			t.Fatalf("the tests of the nodes' scripts need %s on PATH", name)
		}
		tc.Check(t, os.Symlink(path, n.Path("/test/tools/"+name)))
	}
	return n
}

// Path returns where a path of the node really lies.
func (n *Node) Path(path string) string { return n.Root + path }

var nodePath = regexp.MustCompile(`(?m)(^|[\s"'=(<>,]|:-)(/(?:etc|home|lib/modules|opt|proc|run|sys|test|usr/(?:local|share)|var)\b)`)

// Relocate moves the absolute paths in a text onto the node's disk.
func (n *Node) Relocate(text string) string {
	return nodePath.ReplaceAllString(text, "${1}"+n.Root+"${2}")
}

// Mkdir makes folders.
func (n *Node) Mkdir(paths ...string) {
	n.t.Helper()
	for _, path := range paths {
		if !n.Has(path) {
			n.Mkdir(filepath.Dir(filepath.Clean(path)))
			tc.Check(n.t, os.Mkdir(n.Path(path), 0o755))
			n.own(n.Path(path))
		}
	}
}

// Write saves a file as it is.
func (n *Node) Write(path, text string) {
	n.t.Helper()
	n.write(path, text, 0o644)
}

// Link makes a symbolic link.
func (n *Node) Link(path, target string) {
	n.t.Helper()
	n.Mkdir(filepath.Dir(path))
	tc.Check(n.t, os.Symlink(target, n.Path(path)))
	n.own(n.Path(path))
}

// Read returns a file's text.
func (n *Node) Read(path string) string {
	n.t.Helper()
	data, err := os.ReadFile(n.Path(path))
	tc.Check(n.t, err)
	return string(data)
}

// Has reports whether a path exists.
func (n *Node) Has(path string) bool {
	_, err := os.Lstat(n.Path(path))
	return !errors.Is(err, fs.ErrNotExist)
}

// Remove deletes a file or folder.
func (n *Node) Remove(path string) {
	n.t.Helper()
	tc.Check(n.t, os.RemoveAll(n.Path(path)))
}

// Install puts scripts of fragments/files into /opt/bin.
func (n *Node) Install(names ...string) {
	n.t.Helper()
	for _, name := range names {
		text, err := fragments.FS.ReadFile("files/" + name + ".sh")
		tc.Check(n.t, err)
		n.write("/opt/bin/"+name, n.Relocate(string(text)), 0o755)
	}
}

// Fake makes a program from lines of bash, which are relocated. A bare name goes on PATH,
// ahead of the real tool, which stays in /test/tools. Each call is noted for [Node.Calls].
func (n *Node) Fake(program, body string) {
	n.t.Helper()
	if !filepath.IsAbs(program) {
		program = "/test/fakes/" + program
	}
	n.write(program, n.Relocate("#!/bin/bash\necho \"${0##*/} $*\" >>/test/calls\n"+body+"\n"), 0o755)
}

// Calls returns a line for each call of a fake so far, with paths as the node sees them.
func (n *Node) Calls() string {
	n.t.Helper()
	return strings.ReplaceAll(n.Read("/test/calls"), n.Root, "")
}
