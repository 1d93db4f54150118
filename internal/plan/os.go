package plan

import (
	"slices"
	"strings"

	"github.com/firelay-project/firelay/config"
)

// Under reports whether a clean path is one of the folders or lies in one.
func Under(path string, folders ...string) bool {
	return slices.ContainsFunc(folders, func(folder string) bool {
		rest, ok := strings.CutPrefix(path, folder)
		return ok && (rest == "" || rest[0] == '/')
	})
}

// ReadOnly reports whether an OS forbids writing to a path.
func ReadOnly(os config.OSName, path string) bool {
	switch os {
	case config.Flatcar: // The others are links into /usr.
		return Under(path, "/usr", "/bin", "/sbin", "/lib", "/lib64")
	case config.FCOS: // Only /etc and /var are writable. The others are links into /var.
		return !Under(path, "/etc", "/var", "/home", "/root", "/opt", "/srv", "/mnt", "/usr/local")
	default:
		return false
	}
}

var (
	everyOSShips = []string{
		"/etc/group", "/etc/gshadow", "/etc/hosts", "/etc/nsswitch.conf", "/etc/os-release", "/etc/passwd",
		"/etc/profile", "/etc/resolv.conf", "/etc/shadow", "/etc/ssh/ssh_config", "/etc/ssh/sshd_config", "/etc/sudoers",
	}
	osShips = map[config.OSName][]string{
		config.Flatcar: append([]string{"/etc/flatcar/update.conf", "/home/core/.bashrc", "/home/core/.bash_profile"}, everyOSShips...),
		config.FCOS:    append([]string{"/etc/chrony.conf", "/etc/containerd/config.toml", "/etc/selinux/config"}, everyOSShips...),
	}
)

// Ships reports whether an OS is known to have a file already, so that Ignition
// stops unless it may overwrite it.
func Ships(os config.OSName, path string) bool { return slices.Contains(osShips[os], path) }

// IsUsualAccount reports whether an OS is likely to have a user or group.
func IsUsualAccount(name string) bool {
	return strings.HasPrefix(name, "systemd-") || slices.Contains([]string{"root", "core", "nobody", "adm", "wheel", "sudo", "docker", "etcd"}, name)
}

// TrustFolders lists the host folders that a pod needs to use the system's CAs.
// The first holds links into the others.
func (p *Plan) TrustFolders() []string {
	folders := []string{"/etc/ssl/certs"}
	for _, m := range p.Masters {
		folder := "/usr/share/ca-certificates"
		if m.OS.Name == config.FCOS {
			folder = "/etc/pki"
		}
		if m.OS.Name != p.Masters[0].OS.Name { // One manifest serves all masters, and a missing folder would stop the pod.
			return folders[:1]
		}
		folders = append(folders[:1], folder)
	}
	return folders
}
