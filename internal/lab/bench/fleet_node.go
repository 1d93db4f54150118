package main

import (
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/firelay-project/firelay/internal/remote"
	"github.com/firelay-project/firelay/internal/rootfs"
	"github.com/firelay-project/firelay/internal/testremote"
)

// answer is what a node that is well and up to date would print.
func (f *fleet) answer(node string, c remote.Command) (string, error) {
	switch c.Name {
	case "keep", "barred", "leftovers":
		return "", nil
	case "facts":
		return fmt.Sprintf("boot\tone\nrelease\t1.0.0\nclock\t%d\nkubelet\tKubernetes v1.34.3\ndisk\t/\t9 10 9 10\n", time.Now().Unix()), nil
	case "inspect":
		return f.inspect(node, string(c.Input))
	case "nodes":
		api := testremote.Kubernetes{Nodes: map[string]*testremote.NodeObject{}}
		for i := range fleetSize {
			api.Nodes[nodeName(i)] = &testremote.NodeObject{Kubelet: "v1.34.3"}
		}
		list, _, err := api.Answer(c)
		return strings.ReplaceAll(list, `"spec"`, `"padding":"`+strings.Repeat("x", 10_000)+`","spec"`), err // The size of a real Node.
	case "workload":
		return `{"status":{"observedGeneration":1}}`, nil
	case "members":
		return `{"members":` + forMasters(`{"ID":%d,"name":"node-%[1]d","clientURLs":["%[1]d"]}`) + "}", nil
	case "endpoints":
		return "health\t" + forMasters(`{"endpoint":"%d","health":true}`) + "\n", nil
	}
	return (&testremote.Node{Files: c.Args}).Answer(c)
}

func forMasters(format string) string {
	var items []string
	for i := range masters {
		items = append(items, fmt.Sprintf(format, i))
	}
	return "[" + strings.Join(items, ",") + "]"
}

func (f *fleet) inspect(node, questions string) (string, error) {
	config, err := os.ReadFile(filepath.Join(f.dir, "out", "ignition", node+".ign"))
	if err != nil {
		return "", err
	}
	disk, err := rootfs.Parse(config)
	if err != nil {
		return "", err
	}
	var text strings.Builder
	for line := range strings.Lines(string(disk.Entries[rootfs.Inventory].Data)) {
		text.WriteString("inventory\t" + line)
	}
	for _, q := range remote.Records(questions) {
		switch e, has := disk.Entries[q[1]]; {
		case q[0] == "entry" && e.Type == rootfs.Link:
			fmt.Fprintf(&text, "entry\t%s\tlink\t%s\n", q[1], e.Data)
		case q[0] == "entry":
			fmt.Fprintf(&text, "entry\t%s\t%s\t%x\t%o\t%s\t%[5]s\t%s\t%[6]s\n", q[1], e.Type, sha256.Sum256(e.Data), e.Mode, e.User, e.Group)
		case q[0] == "text" && has:
			fmt.Fprintf(&text, "text\t%s\t%s\n", q[1], base64.StdEncoding.EncodeToString(e.Data))
		case q[0] == "unit" && disk.Enabled[q[1]]:
			fmt.Fprintf(&text, "unit\t%s\tenabled\n", q[1])
		}
	}
	return text.String(), nil
}
