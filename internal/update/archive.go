package update

import (
	"archive/tar"
	"bytes"
	"errors"
	"fmt"
	"path"
	"strconv"
	"time"

	"github.com/firelay-project/firelay/internal/change"
	"github.com/firelay-project/firelay/internal/rootfs"
)

// manifestsStamp keeps firelay-bootstrap from applying the manifests again at each boot.
const manifestsStamp = "/var/lib/firelay/manifests-applied"

// archive packs the steps and files in the form that node/apply.sh reads.
func (n *Node) archive() ([]byte, error) {
	var data bytes.Buffer
	var err error
	w := tar.NewWriter(&data)
	add := func(name string, contents []byte) {
		headerErr := w.WriteHeader(&tar.Header{Name: name, Mode: 0o600, Size: int64(len(contents)), ModTime: time.Unix(1, 0)})
		_, writeErr := w.Write(contents)
		err = errors.Join(err, headerErr, writeErr)
	}
	var steps, restarts, reloads []byte
	note := func(file string, text []byte) {
		add(path.Base(file), text)
		steps = fmt.Appendf(steps, "%s\t%s\t644\t0\t0\t%s\n", rootfs.File, file, path.Base(file))
	}
	if n.leavesManifests { // First, since the node may reboot after any step.
		note(manifestsStamp, []byte("by another master\n"))
	}
	for i, item := range n.Items {
		switch entry := n.want.Entries[item.Path]; {
		case item.Effect != change.Update:
		case item.Action != change.Add && item.Action != change.Modify:
			steps = fmt.Appendf(steps, "%s\t%s\n", item.Action, item.Path)
		default:
			source := string(entry.Data)
			if entry.Type == rootfs.File {
				source = strconv.Itoa(i)
				add(source, entry.Data)
			}
			steps = fmt.Appendf(steps, "%s\t%s\t%o\t%s\t%s\t%s\n", entry.Type, item.Path, entry.Mode, entry.User, entry.Group, source)
		}
	}
	note(renderFile, renderText(n.updater.Render))
	for _, reader := range n.Restarts {
		restarts = fmt.Appendln(restarts, reader)
	}
	for _, reader := range n.features.Readers() {
		if reader.Reload {
			reloads = fmt.Appendln(reloads, reader.Name)
		}
	}
	add("steps", steps)
	add("reloads", reloads)
	add("restarts", restarts)
	err = errors.Join(err, w.Close())
	return data.Bytes(), err
}
