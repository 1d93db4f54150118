package compose

import (
	"bytes"
	"fmt"
	"regexp"
	"strings"

	"github.com/coreos/ignition/v2/config/v3_4/types"

	"github.com/firelay-project/firelay/config"
	"github.com/firelay-project/firelay/internal/feature"
	"github.com/firelay-project/firelay/internal/plan"
	"github.com/firelay-project/firelay/internal/rootfs"
)

// identity is a file of the user's that says which machine this is.
type identity struct {
	fragment *fragment
	path     string
	replaces string // The generated file that would have been there, if any.
}

var staticAddress = regexp.MustCompile(`(?m)^\s*(Address|address1|addresses)\s*=\s*[0-9a-fA-F]`)

func (s *shape) identities(assets *feature.Assets) (list []identity) {
	generated, last := map[string]string{}, map[string]*fragment{}
	for _, f := range s.list {
		for _, file := range f.config.Storage.Files {
			if name, ok := generatedName(file.Contents); ok && assets.IsOwn(name) && !f.isUsers() {
				generated[file.Path] = name
			} else if file.Contents.Source != nil {
				last[file.Path] = f
			}
		}
	}
	for _, file := range s.config.Storage.Files {
		f := last[file.Path]
		if f == nil || !f.isUsers() {
			continue
		}
		if generated[file.Path] != "" || namesAMachine(file) {
			list = append(list, identity{f, file.Path, generated[file.Path]})
		}
	}
	return list
}

func namesAMachine(file types.File) bool {
	switch {
	case plan.Under(file.Path, "/etc/systemd/network", "/etc/NetworkManager/system-connections"):
		contents, _ := rootfs.Contents(file.Contents)
		return staticAddress.Match(contents)
	case file.Path == "/etc/machine-id":
		contents, _ := rootfs.Contents(file.Contents)
		return len(bytes.TrimSpace(contents)) == 32
	}
	return file.Path == "/etc/hostname"
}

// checkShared finds the fragments that give several machines what each must have of its own.
func (c *Composer) checkShared(configs []*Config) (problems config.Problems) {
	ofShape, first, reported := map[*shape][]identity{}, map[identity]*plan.Machine{}, map[identity]bool{}
	for _, result := range configs {
		m, s := result.Machine, result.shape
		if _, known := ofShape[s]; !known {
			ofShape[s] = s.identities(c.assets)
		}
		for _, id := range ofShape[s] {
			other, who := first[id], ""
			switch {
			case reported[id]:
				continue
			case m.Pool && (id.replaces == "" || id.replaces == "hostname"):
				who = fmt.Sprintf("every node of the pool %s", m.Name)
			case other == nil:
				first[id] = m
				continue
			case id.replaces != "" && (id.replaces == "proxy.env" || bytes.Equal(c.assets.File(other, id.replaces), c.assets.File(m, id.replaces))):
				continue
			default:
				who = fmt.Sprintf("%s and %s", other.Name, m.Name)
			}
			reported[id] = true
			problems = append(problems, config.Problem{
				Position: id.fragment.position(id.path), Field: id.path, Warning: !strings.HasSuffix(id.replaces, "etcd/member.env") && !strings.HasSuffix(id.replaces, "etcd/etcd.yaml"),
				Message: fmt.Sprintf("%s get the same contents, and each needs its own; leave the file to firelay, or list one fragment for each node", who),
			})
		}
	}
	return problems
}

// hostKey warns of a key that is not the one in known_hosts.
func (k *checker) hostKey() {
	for _, id := range k.shape.identities(k.assets) {
		if id.replaces == "ssh/host.key" {
			k.warn(id.path, "ssh and `firelay update` expect the key from the store, and would refuse this one; put ssh-host-key under disable")
		}
	}
}
