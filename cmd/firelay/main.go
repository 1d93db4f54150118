// Command firelay turns one cluster file into an Ignition config for each Kubernetes node.
package main

import (
	"os"

	"github.com/firelay-project/firelay/internal/cli"
)

func main() { os.Exit(cli.Main()) }
