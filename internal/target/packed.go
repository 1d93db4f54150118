package target

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/coreos/ignition/v2/config/v3_4/types"
	"github.com/vincent-petithory/dataurl"

	"github.com/firelay-project/firelay/internal/compose"
	"github.com/firelay-project/firelay/internal/plan"
	"github.com/firelay-project/firelay/internal/rootfs"
)

// The packed forms are the last resort for user-data. Files that are compressed one by one
// gain nothing from each other, so these spell text out and compress the whole.

func isText(data []byte) bool {
	return !bytes.ContainsFunc(data, func(r rune) bool { return r != '\n' && r != '\t' && (r < ' ' || r > '~') })
}

func packIgnition(_ *plan.Plan, c *compose.Config) []byte {
	var cfg types.Config
	_ = json.Unmarshal(c.JSON, &cfg) // compose has just written it.
	for i, f := range cfg.Storage.Files {
		if data, ok := rootfs.Contents(f.Contents); ok && isText(data) {
			cfg.Storage.Files[i].Contents = types.Resource{Source: new("data:," + dataurl.Escape(data))}
		}
	}
	return compress(rootfs.Marshal(cfg))
}

// packCloudConfig stays text, as a MIME message, since not every way to a cloud carries bytes.
func packCloudConfig(p *plan.Plan, c *compose.Config) []byte {
	config, _ := cloudConfig(p, c, func(name string, data []byte) cloudFile { // The plain form has had the same problems.
		if !isText(data) {
			return encodedFile(name, data)
		}
		return cloudFile{Path: name, Content: quoted(string(data))}
	})
	const lineLength = 76
	message := []byte("MIME-Version: 1.0\nContent-Type: application/x-gzip\nContent-Transfer-Encoding: base64\n\n")
	for line := range slices.Chunk(base64.StdEncoding.AppendEncode(nil, rootfs.Gzip(config)), lineLength) {
		message = fmt.Appendf(message, "%s\n", line)
	}
	return message
}
