package update

import (
	"archive/tar"
	"bytes"
	"errors"
	"fmt"
	"path"
	"slices"
	"strconv"
	"time"

	"github.com/firelay-project/firelay/internal/change"
	"github.com/firelay-project/firelay/internal/remote"
	"github.com/firelay-project/firelay/internal/rootfs"
)

// manifestsStamp keeps firelay-bootstrap from applying the manifests again at each boot.
const manifestsStamp = "/var/lib/firelay/manifests-applied"

// archive packs the steps and files in the form that node/apply.sh reads.
func (n *Node) archive() ([]byte, error) {
	files := newTarball()
	var steps, restarts, reloads []byte
	note := func(file string, text []byte) {
		files.add(path.Base(file), text)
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
				files.add(source, entry.Data)
			}
			steps = fmt.Appendf(steps, "%s\t%s\t%o\t%s\t%s\t%s\n", entry.Type, item.Path, entry.Mode, entry.User, entry.Group, source)
		}
	}
	if slices.ContainsFunc(n.Items, func(i change.Item) bool { return i.Effect == change.Update && change.WaitsForBoot(i.Path) }) {
		note(remote.RebootChanged, nil)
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
	files.add("steps", steps)
	files.add("reloads", reloads)
	files.add("restarts", restarts)
	return files.close()
}

// tarball gathers files in memory.
type tarball struct {
	data bytes.Buffer
	w    *tar.Writer
	err  error
}

func newTarball() *tarball {
	t := &tarball{}
	t.w = tar.NewWriter(&t.data)
	return t
}

func (t *tarball) add(name string, contents []byte) {
	headerErr := t.w.WriteHeader(&tar.Header{Name: name, Mode: 0o600, Size: int64(len(contents)), ModTime: time.Unix(1, 0)})
	_, writeErr := t.w.Write(contents)
	t.err = errors.Join(t.err, headerErr, writeErr)
}

func (t *tarball) close() ([]byte, error) {
	err := errors.Join(t.err, t.w.Close())
	return t.data.Bytes(), err
}
