package compose

import (
	"path"
	"regexp"
	"strconv"

	"gopkg.in/yaml.v3"

	"github.com/firelay-project/firelay/internal/plan"
	"github.com/firelay-project/firelay/internal/rootfs"
)

var inputFlag = regexp.MustCompile(`^--[\w-]*(?:file|config|certificate|key|authority)=(/.*)`)

// podInputs finds the files that a pod is told to read, and cannot see or open.
func (k *checker) podInputs(name string, manifest []byte) {
	var pod struct {
		Spec struct {
			Security struct {
				User int `yaml:"runAsUser"`
			} `yaml:"securityContext"`
			Containers []struct {
				Command []string
				Mounts  []struct {
					Path string `yaml:"mountPath"`
				} `yaml:"volumeMounts"`
			}
		}
	}
	if yaml.Unmarshal(manifest, &pod) != nil {
		return
	}
	for _, container := range pod.Spec.Containers {
		mounts := []string{"/dev"}
		for _, mount := range container.Mounts {
			mounts = append(mounts, mount.Path)
		}
		for _, arg := range container.Command {
			flag := inputFlag.FindStringSubmatch(arg)
			if flag == nil {
				continue
			}
			file, user := path.Clean(flag[1]), pod.Spec.Security.User
			if !plan.Under(file, mounts...) {
				k.problems = append(k.problems, k.plan.Errorf(k.settingWith(flag[1]), "the pod in %s cannot see %s; put the file under /etc/kubernetes", name, file))
			} else if entry, ok := k.fs.Entries[file]; ok && !canRead(user, entry) {
				k.fail(file, `the pod in %s runs as user %d, who cannot read this; add "user: {id: %[2]d}"`, name, user)
			}
		}
	}
}

// canRead takes the user's group to have the same number, as in our pods.
func canRead(user int, entry rootfs.Entry) bool {
	id := strconv.Itoa(user)
	return user == 0 || entry.Mode&0o004 != 0 || entry.User == id || entry.Group == id && entry.Mode&0o040 != 0
}
