// Package upstream knows what each supported release of Kubernetes takes, with its etcd and
// containerd. Its table is generated from their Go modules, and has these paths and values:
//
//	patch                      the patch release that was read
//	flag/COMPONENT/NAME        the type of a flag
//	setting/COMPONENT/KEY/...  the type of a key of a config file; * is any entry of a map or list
//	gate/NAME                  the default of a feature gate, after "locked " if it cannot change
//	needs/GATE/OTHER           a gate that another depends on
//	plugin/NAME                an admission plugin
//	controller/NAME            a controller of the controller manager
//	etcd-gate/NAME             a feature gate of etcd
//	api/GROUP/VERSION          whether an API is served by default
//	kind/GROUP/VERSION/KIND    the scope of a kind that can be applied; core kinds have no group
package upstream

import (
	_ "embed"
	"slices"
	"strconv"
	"strings"
	"sync"
)

//go:embed table.txt
var text string

// Table holds one release's values by path.
type Table map[string]string

var tables sync.Map

// Of returns the table of a minor release.
func Of(minor int) Table {
	if table, ok := tables.Load(minor); ok {
		return table.(Table)
	}
	table := Table{}
	for line := range strings.Lines(text) {
		path, rest, _ := strings.Cut(strings.TrimSuffix(line, "\n"), "\t")
		value, minors, _ := strings.Cut(rest, "\t")
		if path[0] != '#' && (minors == "" || slices.Contains(strings.Fields(minors), strconv.Itoa(minor))) {
			table[path] = value
		}
	}
	tables.Store(minor, table)
	return table
}

// Has reports whether the release has a path.
func (t Table) Has(path string) bool {
	_, has := t[path]
	return has
}

// Below lists the names one step below a path.
func (t Table) Below(path string) (names []string) {
	for other := range t {
		if name, ok := strings.CutPrefix(other, path+"/"); ok && !strings.Contains(name, "/") {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return names
}
