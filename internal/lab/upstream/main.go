// Command upstream writes the table of what each supported release of Kubernetes, and
// its etcd and containerd, take. It reads their Go modules, each in a module of its own.
//
//	upstream FILE
package main

import (
	"fmt"
	"log"
	"maps"
	"os"
	"slices"
	"strings"
)

// releases are the newest patch releases that have been read, with the etcd that firelay gives each.
var releases = []struct {
	minor, patch int
	etcd         string
}{{33, 13, "v3.6.5"}, {34, 3, "v3.6.5"}, {35, 12, "v3.6.6"}, {36, 8, "v3.6.11"}, {37, 3, "v3.7.0"}}

// facts holds values by path.
type facts map[string]string

func main() {
	if len(os.Args) != 2 {
		log.Fatal("usage: upstream FILE")
	}
	shared, minors := containerd(), map[string][]string{}
	for _, release := range releases {
		log.Printf("reading Kubernetes 1.%d", release.minor)
		found := kubernetes(release.minor, release.patch)
		maps.Copy(found, etcd(release.etcd))
		maps.Copy(found, shared)
		found["patch"] = fmt.Sprint(release.patch)
		for path, value := range found {
			minors[path+"\t"+value] = append(minors[path+"\t"+value], fmt.Sprint(release.minor))
		}
	}
	text := "# Written by make upstream. Each line has a path, a value and, unless it holds for all, minor releases of Kubernetes.\n"
	for _, line := range slices.Sorted(maps.Keys(minors)) {
		if len(minors[line]) < len(releases) {
			line += "\t" + strings.Join(minors[line], " ")
		}
		text += strings.TrimRight(line, "\t") + "\n"
	}
	check(os.WriteFile(os.Args[1], []byte(text), 0o644))
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func must[T any](value T, err error) T {
	check(err)
	return value
}
