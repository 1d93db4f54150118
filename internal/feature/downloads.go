package feature

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/firelay-project/firelay/config"
	"github.com/firelay-project/firelay/internal/plan"
)

// DownloadList is the file on a node that has a line for each download, starting with its name.
const DownloadList = "/etc/firelay/downloads"

// downloads fetches the programs that the other features ask for.
func downloads(*plan.Plan) Feature {
	return Feature{
		On:        true,
		Fragments: []Fragment{{File: "base/downloads", When: "always"}},
		Shared:    Files{"downloads": downloadList},
		Readers:   []Reader{unit("firelay-fetch.service", DownloadList, "/opt/bin/firelay-fetch").early()},
	}
}

func downloadList(a *Assets, m *plan.Machine) (text []byte) {
	for _, d := range a.features.Downloads(m) {
		checksum := cmp.Or(a.checksums[d.URL], string(a.plan.Source(d.ChecksumURL)))
		text = fmt.Appendln(text, strings.Join(append([]string{d.Name, string(a.plan.Source(d.URL)), checksum, d.Folder}, d.Members...), " "))
	}
	return text
}

// Downloads lists what a machine fetches, the last feature's first, as running nodes have it.
func (l *List) Downloads(m *plan.Machine) (list []Download) {
	arch := strings.NewReplacer("{arch}", string(m.Arch))
	for _, f := range slices.Backward(l.on) {
		for _, d := range f.Downloads {
			if d.For.include(m) {
				d.URL, d.ChecksumURL = config.URL(arch.Replace(string(d.URL))), config.URL(arch.Replace(string(d.ChecksumURL)))
				list = append(list, d)
			}
		}
	}
	return list
}

// AllDownloads lists every machine's downloads, each once, by URL.
func (l *List) AllDownloads() []Download {
	byURL, seen := map[config.URL]Download{}, map[plan.Kind]bool{}
	for _, m := range l.plan.Machines {
		if !seen[m.Kind()] {
			seen[m.Kind()] = true
			for _, d := range l.Downloads(m) {
				byURL[d.URL] = d
			}
		}
	}
	return slices.SortedFunc(maps.Values(byURL), func(a, b Download) int { return cmp.Compare(a.URL, b.URL) })
}
