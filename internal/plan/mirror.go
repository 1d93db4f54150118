package plan

import (
	"strings"

	"github.com/firelay-project/firelay/config"
)

// MirrorPath is where a publisher's file lies in a mirror: under its host's name.
func MirrorPath(u config.URL) string { return strings.TrimPrefix(string(u), "https://") }

// Source returns the URL from which nodes get a publisher's file.
func (p *Plan) Source(u config.URL) config.URL {
	if p.Mirrors.Files == "" {
		return u
	}
	return p.Mirrors.Files + "/" + config.URL(MirrorPath(u))
}
