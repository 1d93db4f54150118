package main

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"
)

const (
	fleetSize = 1000
	roundTrip = 50 * time.Millisecond
)

// The real ssh, sent to the fleet's one port. The node's name, which comes before the command, goes as the user.
const sshWrapper = `#!/bin/sh
for word; do name=$last last=$word; done
exec %s -o HostName=127.0.0.1 -p %d -l "$name" -i "$0.key" -o IdentityAgent=none -o LogLevel=ERROR \
  -o StrictHostKeyChecking=no -o UserKnownHostsFile=/dev/null -o KnownHostsCommand=none "$@"
`

// operate times the two commands that ask every node of a large cluster.
func (b *bench) operate() error {
	dir, _, err := b.firstRender(fleetSize)
	ssh, sshErr := exec.LookPath("ssh")
	if err := errors.Join(err, sshErr); err != nil {
		return err
	}
	nodes, err := startFleet(dir) // It ends with the program.
	if err != nil {
		return err
	}
	wrapper := filepath.Join(b.dir, "ssh")
	_, err = measure(dir, nil, "ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", wrapper+".key")
	if err := errors.Join(err, os.WriteFile(wrapper, fmt.Appendf(nil, sshWrapper, ssh, nodes.port()), 0o755)); err != nil {
		return err
	}
	for _, call := range [][2]string{{"status", "Healthy."}, {"update --dry-run", "Up to date: node-0, node-1, node-2, node-3, node-4 and 995 more."}} {
		c, err := measure(dir, nil, append([]string{"env", "PATH=" + b.dir + ":" + os.Getenv("PATH"), b.firelay}, strings.Fields(call[0])...)...)
		if output := string(c.output); err != nil || !strings.Contains(output, call[1]) {
			return errors.Join(err, fmt.Errorf("%s ends with:\n%s", call[0], output[max(0, len(output)-1000):]))
		}
		b.judge(call[0]+" on 1,000 nodes, 50 ms away", fmt.Sprintf("%.0f s, %d MiB", c.wall.Seconds(), c.mib), "under 60 s", c.wall < time.Minute)
	}
	return nil
}
