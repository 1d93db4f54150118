package update

import (
	"embed"
	"strings"

	"github.com/firelay-project/firelay/fragments"
	"github.com/firelay-project/firelay/internal/encode"
)

//go:embed node
var parts embed.FS

func inspectScript() string { return joinParts("common", "inspect") + "inspect" }

func applyScript() string {
	return joinParts("common", "journal", "before", "restart", "apply") + asFunction("pods") + asFunction("trust") + "apply"
}

// asFunction brings along a script that a node may lack. It runs in a shell of its own, with its own options.
func asFunction(name string) string {
	return name + "() { bash -c " + encode.ShellWord(embedded(fragments.FS, "files/firelay-"+name+".sh")) + " firelay-" + name + ` "$@"; }` + "\n"
}

func joinParts(names ...string) string {
	var text strings.Builder
	for _, name := range names {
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
