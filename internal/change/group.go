package change

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/firelay-project/firelay/config"
	"github.com/firelay-project/firelay/internal/plan"
)

// Group is a set of machines that change alike. Its items are those of the first.
type Group struct {
	Machines []string `json:"machines"`
	Items    []Item   `json:"changes"`
}

// Groups gathers machines whose changes differ only in their own name and addresses.
type Groups struct {
	List  []*Group
	byKey map[string]*Group
}

// Add puts a machine with changes in its group.
func (g *Groups) Add(m *plan.Machine, items []Item) {
	if len(items) == 0 {
		return
	}
	var key strings.Builder
	for _, item := range items {
		item.Diff = fmt.Sprint(changedWords(m, item.Diff))
		fmt.Fprintln(&key, item)
	}
	if g.byKey == nil {
		g.byKey = map[string]*Group{}
	}
	group := g.byKey[key.String()]
	if group == nil {
		group = &Group{Items: items}
		g.byKey[key.String()], g.List = group, append(g.List, group)
	}
	group.Machines = append(group.Machines, string(m.Name))
}

var word = regexp.MustCompile(`[0-9a-f]*:[0-9a-f]*:[0-9a-f:]+|[\w.-]+|\S`)

// changedWords counts the words that a diff adds and removes, the machine's own as one.
func changedWords(m *plan.Machine, diff string) map[string]int {
	counts, hosts := map[string]int{}, m.Hosts()
	for line := range strings.Lines(diff) {
		for _, w := range word.FindAllString(line[1:], -1) {
			if slices.Contains(hosts, config.Host(w)) {
				w = "<self>"
			}
			counts[w] += map[byte]int{'+': 1, '-': -1}[line[0]]
		}
	}
	maps.DeleteFunc(counts, func(_ string, n int) bool { return n == 0 })
	return counts
}
