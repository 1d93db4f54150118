package cli

import (
	"fmt"
	"regexp"
	"strings"

	"github.com/firelay-project/firelay/config"
)

var (
	machineField = regexp.MustCompile(`^(nodes|pools)\[\d+\]`)
	quotedName   = regexp.MustCompile(`"([a-z0-9.-]+)"`)
)

// folded returns the problems with those that differ only in their machine as one. Errors stay
// apart if each has a line of its own to mend.
func folded(problems config.Problems) (list config.Problems) {
	first, others := map[config.Problem]int{}, map[int][]string{}
	for _, p := range problems {
		key, who := p, machineField.FindString(p.Field)
		if who != "" && p.Warning {
			key.Position, key.Field = config.Position{}, strings.TrimPrefix(p.Field, who)
		}
		if name := quotedName.FindStringSubmatch(p.Message); name != nil {
			key.Message, who = strings.Replace(p.Message, name[0], "", 1), name[1]
		}
		if i, seen := first[key]; seen && who != "" {
			others[i] = append(others[i], who)
			continue
		}
		first[key], list = len(list), append(list, p)
	}
	for i, names := range others {
		list[i].Message += fmt.Sprintf(" (the same for %d more: %s)", len(names), some(names))
	}
	return list
}

func (t terminal) printProblems(problems config.Problems) {
	for _, problem := range folded(problems) {
		c := red
		if problem.Warning {
			c = yellow
		}
		at := problem.Position.String() + ":"
		t.sayf("%s%s", paint(t.err, c, at), strings.TrimPrefix(problem.String(), at))
	}
}
