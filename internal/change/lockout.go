package change

import (
	"regexp"
	"slices"

	"golang.org/x/crypto/ssh"

	"github.com/firelay-project/firelay/internal/rootfs"
)

// LockOut marks a change after which the operator may not get in. The text ends the sentence.
func (i *Item) LockOut(text string) { i.LocksOut, i.Note = true, "locks you out"+text }

var sshUnit = regexp.MustCompile(`^(` + rootfs.UnitDir + `)?sshd?\.(service|socket)$`)

// MarkLockOuts finds the changes that take ssh away, and with it every later update.
func MarkLockOuts(items []Item, before, after *rootfs.FS) {
	for i, item := range items {
		is := after.Entries[item.Path]
		switch {
		case item.Effect != Update:
		case item.Path == rootfs.AuthorizedKeys && item.Action == Remove:
			items[i].LockOut(": it takes the last SSH key away")
		case item.Path == rootfs.AuthorizedKeys && item.Action == Modify:
			stays := func(key string) bool { return slices.Contains(publicKeys(is.Data), key) }
			if !slices.ContainsFunc(publicKeys(before.Entries[item.Path].Data), stays) {
				items[i].LockOut(" unless you hold a new key, since none of today's stays")
			}
		case sshUnit.MatchString(item.Path) && (item.Action == Disable || string(is.Data) == "/dev/null"):
			items[i].LockOut(" unless another unit runs the SSH server")
		}
	}
}

func publicKeys(text []byte) (keys []string) {
	for {
		key, _, _, rest, err := ssh.ParseAuthorizedKey(text)
		if err != nil {
			return keys
		}
		keys, text = append(keys, string(key.Marshal())), rest
	}
}
