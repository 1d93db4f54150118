package encode

import (
	"maps"
	"slices"
	"strings"

	"github.com/firelay-project/firelay/config"
)

// Flags returns --name=value for each flag, in order.
func Flags(flags config.Args) (list []string) {
	for _, name := range slices.Sorted(maps.Keys(flags)) {
		list = append(list, "--"+name+"="+flags[name])
	}
	return list
}

// OverlayFlags lays the user's flags over ours. An empty value removes one of ours,
// and the two lists grow, so that setting them drops nothing unseen.
func OverlayFlags(ours, theirs config.Args) config.Args {
	merged := config.Args{}
	maps.Copy(merged, ours)
	for name, value := range theirs {
		switch below, isOurs := ours[name]; {
		case isOurs && value == "":
			delete(merged, name)
		case isOurs && name == "feature-gates":
			merged[name] = below + "," + value
		case isOurs && name == "enable-admission-plugins" && !strings.Contains(value+theirs["disable-admission-plugins"], below):
			merged[name] = value + "," + below
		default:
			merged[name] = value
		}
	}
	return merged
}

// OverlayPodFlags is like [OverlayFlags] for a container, where only ours may name variables.
func OverlayPodFlags(ours, theirs config.Args) config.Args {
	escaped := config.Args{}
	for name, value := range theirs {
		escaped[name] = forPod(value)
	}
	return OverlayFlags(ours, escaped)
}
