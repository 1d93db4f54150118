package main

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"
)

// limits times the refusal of input that is past each limit.
func (b *bench) limits() error {
	const head = "version: 1\nname: bench\nkubernetes: {version: v1.34.3}\nnodes:\n- {name: m1, role: master}\n"
	bomb := "x-0: &a0 [x, x, x, x, x, x, x, x, x, x]\n"
	for i := 1; i < 12; i++ {
		bomb += fmt.Sprintf("x-%d: &a%[1]d [%s]\n", i, strings.Repeat(fmt.Sprintf("*a%d, ", i-1), 10))
	}
	dir := filepath.Join(b.dir, "limits")
	write := func(name, text string) error { return os.WriteFile(filepath.Join(dir, name), []byte(text), 0o644) }
	err := errors.Join(os.Mkdir(dir, 0o755), write("big", ""), os.Truncate(filepath.Join(dir, "big"), 1<<30),
		write("big.bu", "variant: flatcar\nversion: 1.1.0\nstorage: {files: [{path: /opt/big, contents: {local: big}}]}"))
	for _, input := range []struct{ name, file, text string }{
		{"file size (1 GiB)", "big", ""},
		{"nodes (75,000)", "cluster.yaml", strings.Repeat("- {name: w, role: worker}\n", 75_000)},
		{"values (1,000,000)", "cluster.yaml", "x-a: [" + strings.Repeat("1,", 1_000_000) + "]"},
		{"nesting (100,000)", "cluster.yaml", "x-a: " + strings.Repeat("[", 100_000)},
		{"alias expansion (10^12)", "cluster.yaml", bomb},
		{"embedded file (1 GiB)", "cluster.yaml", "fragments: [big.bu]"},
	} {
		err = errors.Join(err, write("cluster.yaml", head+input.text))
		c, refusal := measure(dir, nil, b.firelay, "render", "-f", input.file)
		if refusal == nil || !strings.Contains(refusal.Error(), "the limit of") {
			err = errors.Join(err, fmt.Errorf("%s is not refused as past a limit", input.name), refusal)
		}
		b.judge("refusing "+input.name, fmt.Sprintf("%.2f s, %d MiB", c.wall.Seconds(), c.mib), "under 1 s and 200 MiB", c.wall < time.Second && c.mib < 200)
	}
	return err
}
