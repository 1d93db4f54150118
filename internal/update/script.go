package update

import (
	"embed"
	"strings"

	"github.com/firelay-project/firelay/fragments"
	"github.com/firelay-project/firelay/internal/encode"
)

//go:embed node
var parts embed.FS

// verb is what a call does on a node.
type verb string

const (
	verbInspect verb = "inspect"
	verbHealth  verb = "health"
	verbApply   verb = "apply"
	verbForce   verb = "force"
	verbTake    verb = "take"
	verbSeize   verb = "seize"
	verbRenew   verb = "renew"
	verbRelease verb = "release"
)

// The exit codes of apply and force.
const (
	exitPutBack     = 3
	exitStillBroken = 4
	exitHalfBack    = 5
	exitNoWayBack   = 6
)

// script joins the files of node/ that a verb needs. It brings all that it uses,
// since the node may have been installed by any release.
func (v verb) script() string {
	switch v {
	case verbInspect:
		return joinParts("inspect") + `inspect "$3"`
	case verbHealth:
		return joinParts("health") + "health"
	case verbApply, verbForce:
		return joinParts("health", "journal", "before", "restart", "apply") + asFunction("pods") + asFunction("trust") + "apply"
	default:
		return joinParts("lock") + "lock"
	}
}

// asFunction brings along a script that a node may lack. It runs in a shell of its own, with its own options.
func asFunction(name string) string {
	return name + "() { bash -c " + encode.ShellWord(embedded(fragments.FS, "files/firelay-"+name+".sh")) + " firelay-" + name + ` "$@"; }` + "\n"
}

func joinParts(names ...string) string {
	var text strings.Builder
	for _, name := range append([]string{"common"}, names...) {
		text.WriteString(embedded(parts, "node/"+name+".sh"))
	}
	return text.String()
}

func embedded(files embed.FS, name string) string {
	text, err := files.ReadFile(name)
	if err != nil {
		panic(err)
	}
	return string(text)
}
