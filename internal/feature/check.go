package feature

import (
	"fmt"
	"slices"

	"github.com/firelay-project/firelay/config"
)

// Check finds the names under disable: and images: that no feature has, and each feature's own problems.
func (l *List) Check() config.Problems {
	problems := slices.Concat(l.checkImageNames(), l.checkDisabled())
	for _, f := range l.all {
		if f.Check != nil {
			problems = append(problems, f.Check(l)...)
		}
	}
	return problems
}

func (l *List) checkImageNames() (problems config.Problems) {
	var names []string
	for _, image := range gather(l.all, func(f Feature) []Image { return f.Images }) {
		names = append(names, image.Name)
	}
	names = slices.Compact(slices.Sorted(slices.Values(names)))
	for name := range l.plan.Images {
		if !slices.Contains(names, name) {
			problems = append(problems, l.plan.Errorf("images."+name, "no image has this name; %s", config.Suggest(name, names)))
		}
	}
	return problems
}

func (l *List) checkDisabled() (problems config.Problems) {
	var names []string
	for _, f := range l.builtins(Node) {
		names = append(names, f.Name())
	}
	for i, name := range l.plan.Disable {
		if name != "" && !slices.Contains(names, string(name)) {
			problems = append(problems, l.plan.Errorf(fmt.Sprintf("disable[%d]", i), "no built-in fragment is called %q; %s", name, config.Suggest(string(name), names)))
		}
	}
	return problems
}
