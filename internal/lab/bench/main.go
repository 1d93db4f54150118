// Command bench measures firelay against its speed targets, with its peers in the same
// run. It fails if a target is missed. docs/performance.md has the method.
package main

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"time"
)

type bench struct {
	dir, firelay string
	missed       []string
}

func main() {
	log.SetFlags(0)
	dir, err := os.MkdirTemp("", "firelay-bench")
	if err != nil {
		log.Fatal(err)
	}
	b := &bench{dir: dir, firelay: filepath.Join(dir, "firelay")}
	fmt.Printf("%s, %d cores\n", runtime.Version(), runtime.NumCPU())
	if _, err = measure("../..", nil, "go", "build", "-o", b.firelay, "./cmd/firelay"); err == nil {
		err = errors.Join(b.render(), b.limits(), b.serve(), b.operate())
	}
	if len(b.missed) > 0 {
		err = errors.Join(err, fmt.Errorf("missed: %s", strings.Join(b.missed, "; ")))
	}
	if err = errors.Join(err, os.RemoveAll(dir)); err != nil {
		log.Fatal(err)
	}
}

func (b *bench) report(what, figure string) { fmt.Printf("%-52s %s\n", what, figure) }

func (b *bench) judge(what, figure, target string, met bool) {
	verdict := "met"
	if !met {
		verdict, b.missed = "MISSED", append(b.missed, what)
	}
	b.report(what, fmt.Sprintf("%-24s %s: %s", figure, target, verdict))
}

// cost is what one run of a program took.
type cost struct {
	wall, cpu time.Duration
	mib       int64
	output    []byte
}

func measure(dir string, input []byte, argv ...string) (cost, error) {
	var stderr bytes.Buffer
	cmd := exec.Command(argv[0], argv[1:]...)
	cmd.Dir, cmd.Stdin, cmd.Stderr = dir, bytes.NewReader(input), &stderr
	start := time.Now()
	output, err := cmd.Output()
	c := cost{wall: time.Since(start), output: output}
	if state := cmd.ProcessState; state != nil {
		c.cpu, c.mib = state.UserTime()+state.SystemTime(), state.SysUsage().(*syscall.Rusage).Maxrss>>10
	}
	if err != nil {
		err = fmt.Errorf("%s: %w: %.500s", argv, err, &stderr)
	}
	return c, err
}

func median[T cmp.Ordered](values []T) T { return slices.Sorted(slices.Values(values))[len(values)/2] }

const masters = 3

func nodeName(i int) string { return fmt.Sprintf("node-%d", i) }
func nodeMAC(i int) string  { return fmt.Sprintf("52:54:00:00:%02x:%02x", i>>8, i&0xff) }

// cluster writes a default cluster in a new folder. With a boot server, its nodes have MAC addresses.
func (b *bench) cluster(nodes int, boot bool) (dir string, err error) {
	var text strings.Builder
	text.WriteString("version: 1\nname: bench\nkubernetes: {version: v1.34.3}\nnetwork: {podCIDR: 10.128.0.0/11}\n")
	if boot {
		text.WriteString("boot: {url: 'http://172.16.255.1:8080'}\n")
	}
	text.WriteString("nodes:\n")
	for i := range nodes {
		role, mac := "worker", ""
		if i < masters {
			role = "master"
		}
		if boot {
			mac = fmt.Sprintf(", mac: %q", nodeMAC(i))
		}
		fmt.Fprintf(&text, "  - {name: %s, role: %s, ip: 172.16.%d.%d%s}\n", nodeName(i), role, i/250, i%250+1, mac)
	}
	if dir, err = os.MkdirTemp(b.dir, "cluster"); err != nil {
		return "", err
	}
	return dir, os.WriteFile(filepath.Join(dir, "cluster.yaml"), []byte(text.String()), 0o644)
}
