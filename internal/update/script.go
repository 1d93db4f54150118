package update

import (
	"embed"
	"strings"

	"github.com/firelay-project/firelay/internal/remote"
)

//go:embed node
var parts embed.FS

func inspectScript() string { return joinParts("common", "inspect") + "inspect" }

func applyScript() string {
	return joinParts("common", "journal", "before", "restart", "apply") + remote.Function("pods") + remote.Function("trust") + "apply"
}

func aheadScript() string { return joinParts("ahead") + remote.Function("fetch") + `ahead "$@"` }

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
