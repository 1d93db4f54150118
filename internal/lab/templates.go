//go:build e2e

package lab

import (
	"errors"
	"path/filepath"
	"strings"
)

// flavours are the systems that a Debian root plays, each with the folders of testdata that go over its /etc.
var flavours = map[string]string{"flatcar": "coreos flatcar", "fcos": "coreos debian fcos", "debian": "debian"}

func template(flavour string) string { return filepath.Join(workDir, "template-"+flavour) }

// makeTemplates makes the roots that containers start from. All share the base's /usr, read-only.
func makeTemplates() error {
	return errors.Join(
		runAll([]string{"cp", "-r", "testdata/usr", baseRoot}, []string{"mkdir", "-p", baseRoot + "/usr/lib/modules"}),
		makeTemplate(baseRoot, "flatcar", template("flatcar")),
		makeTemplate(baseRoot, "debian", template("debian")))
}

// makeTemplate copies all of a base but its /usr, as it is before a first boot.
func makeTemplate(base, flavour, root string) error {
	const script = `base=$1 flavour=$2 root=$3 && shift 3
mkdir -p "$root/usr" "$root/opt/bin"
tar -C "$base" -c --exclude=./usr --exclude=./dev/* --exclude=./var/cache --exclude=./var/lib/apt --exclude=./var/lib/dpkg . | tar -C "$root" -xp
for layer; do cp -r "testdata/$layer/etc" "$root/"; done
cd "$root"
rm -rf etc/machine-id var/lib/dbus/machine-id etc/hostname etc/resolv.conf etc/containerd etc/ssh/ssh_host_* etc/systemd/system/*.wants
echo 'nameserver 10.77.0.1' >etc/resolv.conf
echo '127.0.0.1 localhost' >etc/hosts
[ $flavour = debian ] || useradd --prefix "$root" -m -u 500 -U -p '*' -s /bin/bash core
[ $flavour != flatcar ] || { groupadd --prefix "$root" -g 232 etcd && useradd --prefix "$root" -r -u 232 -g 232 etcd; }`
	return runAll(append([]string{"sh", "-ec", script, "-", base, flavour, root}, strings.Fields(flavours[flavour])...))
}
