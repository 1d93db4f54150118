package main

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	tc "github.com/firelay-project/firelay/internal/testcluster"
)

func crowd(t *testing.T, workers int) *tc.Cluster {
	t.Helper()
	text := tc.Head + tc.Nodes
	for i := range workers {
		text += fmt.Sprintf("  - {name: x%d, role: worker}\n", i)
	}
	return tc.New(t, text)
}

func command(c *tc.Cluster, argv ...string) *exec.Cmd {
	cmd := exec.Command(argv[0], argv[1:]...)
	cmd.Dir = c.Dir
	return cmd
}

// checkWhole fails if a config is cut short, or if the next render has to replace a CA that one of them trusts.
func checkWhole(t *testing.T, c *tc.Cluster) {
	t.Helper()
	configs, _ := filepath.Glob(c.Path("out/ignition/*"))
	var trusted []string
	for _, path := range configs {
		name := strings.TrimSuffix(filepath.Base(path), ".ign")
		if !json.Valid([]byte(c.Read("out/ignition/" + name + ".ign"))) {
			t.Fatalf("%s is half written", path)
		}
		trusted = append(trusted, c.File(name, "/etc/kubernetes/pki/ca.crt"))
	}
	c.Render()
	for _, ca := range trusted {
		if ca != c.Read("out/assets/tls/ca.crt") {
			t.Fatal("a config was written whose CA is lost")
		}
	}
	if left, _ := filepath.Glob(c.Path("*/.firelay-[ns]*")); len(left) > 0 {
		t.Errorf("left behind: %s", left)
	}
}

// A limit on file size fails writes as a full disk does. The lab has a real full disk.
func TestFailedWritesLoseNothing(t *testing.T) {
	for _, blocks := range []string{"1", "64"} { // The store does not fit; then a master's config does not.
		c := crowd(t, 0)
		c.Render()
		config := c.Read("out/ignition/w1.ign")
		c.Edit("192.0.2.21", "192.0.2.22")
		c.Edit("\nnodes:", "  featureGates: {ImageVolume: true}\nnodes:")
		output, err := command(c, "sh", "-c", "trap '' XFSZ; ulimit -f "+blocks+"; exec firelay render").CombinedOutput()
		if err == nil || !strings.Contains(string(output), "file too large") || c.Read("out/ignition/w1.ign") != config {
			t.Errorf("want a failure that changes no config, got %v: %s", err, output)
		}
		checkWhole(t, c)
	}
}

func TestRendersAtOnceAgree(t *testing.T) {
	c := crowd(t, 50)
	var running []*exec.Cmd
	for i := range 4 {
		running = append(running, command(c, "firelay", "render", "-o", fmt.Sprint("out", strings.Repeat("2", i%2))))
		running[i].Stderr = os.Stderr
		tc.Check(t, running[i].Start())
	}
	for _, cmd := range running {
		tc.Check(t, cmd.Wait())
	}
	if job := c.Render(); len(job.Changes.Write) > 0 || c.Read("out/ignition/x7.ign") != c.Read("out2/ignition/x7.ign") {
		t.Error("the renders used different keys")
	}
}
