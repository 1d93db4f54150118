// Package testcluster gives tests a cluster folder to render and to look into.
package testcluster

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/firelay-project/firelay/internal/render"
	"github.com/firelay-project/firelay/internal/rootfs"
)

// Head starts a cluster file. Indented lines after it go under kubernetes.
const Head = "version: 1\nname: test\nkubernetes:\n  version: v1.34.3\n"

// Nodes ends a cluster file. More nodes can follow it.
const Nodes = "\nnodes:\n  - {name: m1, role: master, ip: 192.0.2.11}\n  - {name: w1, role: worker, ip: 192.0.2.21}\n"

// Butane starts a fragment, and takes two lines.
const Butane = "variant: flatcar\nversion: 1.1.0\n"

// Cluster is a folder with a cluster file.
type Cluster struct {
	t   testing.TB
	Dir string
	Now time.Time
}

// New writes a cluster file, and more files given as name and text in turn.
func New(t testing.TB, text string, files ...string) *Cluster {
	t.Helper()
	c := &Cluster{t, t.TempDir(), time.Now()}
	c.Write("cluster.yaml", text)
	for i := 0; i < len(files); i += 2 {
		c.Write(files[i], files[i+1])
	}
	return c
}

// Check stops the test at an error.
func Check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// Contains fails the test unless the text has every part.
func Contains(t testing.TB, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("no %q in:\n%s", part, text)
		}
	}
}

// Path returns where a file of the folder lies.
func (c *Cluster) Path(name string) string { return filepath.Join(c.Dir, name) }

// Write saves a file.
func (c *Cluster) Write(name, text string) {
	c.t.Helper()
	Check(c.t, os.MkdirAll(filepath.Dir(c.Path(name)), 0o755))
	Check(c.t, os.WriteFile(c.Path(name), []byte(text), 0o644))
}

// Read returns a file's text.
func (c *Cluster) Read(name string) string {
	c.t.Helper()
	data, err := os.ReadFile(c.Path(name))
	Check(c.t, err)
	return string(data)
}

// Edit replaces a part of the cluster file.
func (c *Cluster) Edit(old, replacement string) {
	c.t.Helper()
	Contains(c.t, c.Read("cluster.yaml"), old)
	c.Write("cluster.yaml", strings.Replace(c.Read("cluster.yaml"), old, replacement, 1))
}

// Job returns a fresh run of the pipeline.
func (c *Cluster) Job() *render.Job { return &render.Job{File: c.Path("cluster.yaml"), Now: c.Now} }

// Render renders the cluster, which must work.
func (c *Cluster) Render() *render.Job {
	c.t.Helper()
	job := c.Job()
	Check(c.t, job.Write(c.t.Context()))
	return job
}

// Refusal renders the cluster, which must fail, and returns the error with the folder's path left out.
func (c *Cluster) Refusal() string {
	c.t.Helper()
	err := c.Job().Write(c.t.Context())
	if err == nil {
		c.t.Fatal("the render was not refused")
	}
	return strings.ReplaceAll(err.Error(), c.Dir+string(filepath.Separator), "")
}

// Node decodes a rendered config.
func (c *Cluster) Node(name string) *rootfs.FS {
	c.t.Helper()
	fs, err := rootfs.Parse([]byte(c.Read("out/ignition/" + name + ".ign")))
	Check(c.t, err)
	return fs
}

// File returns a file on a rendered node.
func (c *Cluster) File(name, path string) string {
	c.t.Helper()
	entry, ok := c.Node(name).Entries[path]
	if !ok {
		c.t.Fatalf("%s has no %s", name, path)
	}
	return string(entry.Data)
}
