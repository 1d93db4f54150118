//go:build e2e

package lab

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"
)

// The cache outlives a run. The work folder does not.
var (
	cacheDir = cmp.Or(os.Getenv("FIRELAY_LAB_CACHE"), "/var/cache/firelay-lab")
	workDir  = filepath.Join(cacheDir, "work")
)

const kernelPackage = "linux-image-cloud-amd64"

var (
	hostPackages = []string{
		"age", "cpio", "debian-archive-keyring", "debootstrap", "dnsmasq-base", "gcc", "haproxy", "iproute2", "ipxe", "ipxe-qemu",
		"libblkid-dev", "libc6-dev", "nftables", "openssh-client", "openssl", "qemu-system-x86", "systemd-container",
	}
	rootPackages = "systemd,systemd-sysv,dbus,containerd,runc,containernetworking-plugins,iproute2,iptables,nftables,conntrack," +
		"curl,ca-certificates,openssl,procps,busybox-static,kmod,sudo,openssh-server,haproxy,cloud-init,python3-cffi-backend"
	condaPackages = []string{"kubernetes-server=1.34.3", "kubernetes-node=1.34.3", "kubernetes-client=1.34.3", "vault=1.21.4"}

	baseRoot  = versioned("root", rootPackages)
	kernelDir = versioned("kernel", kernelPackage)
	condaDir  = versioned("conda", fmt.Sprint(condaPackages))
)

func versioned(name, recipe string) string {
	return filepath.Join(cacheDir, fmt.Sprintf("%s-%.4x", name, sha256.Sum256([]byte(recipe))))
}

func tool(name string) string  { return filepath.Join(cacheDir, "bin", name) }
func conda(name string) string { return filepath.Join(condaDir, "bin", name) }

// run runs a command to its end, and puts its output into the error.
func run(limit time.Duration, dir string, argv ...string) (string, error) {
	return runWith(limit, dir, nil, argv...)
}

func runWith(limit time.Duration, dir string, input []byte, argv ...string) (string, error) {
	ctx, cancel := context.WithTimeout(context.Background(), limit)
	defer cancel()
	cmd := exec.CommandContext(ctx, argv[0], argv[1:]...)
	var stdout, stderr bytes.Buffer
	cmd.Dir, cmd.Stdin, cmd.Stdout, cmd.Stderr, cmd.WaitDelay = dir, bytes.NewReader(input), &stdout, &stderr, time.Second
	if err := cmd.Run(); err != nil {
		return stdout.String(), fmt.Errorf("%.300s: %w\n%s%s", strings.Join(argv, " "), err, &stdout, &stderr)
	}
	return stdout.String(), nil
}

func runAll(commands ...[]string) error {
	for _, argv := range commands {
		if _, err := run(20*time.Minute, "", argv...); err != nil {
			return err
		}
	}
	return nil
}

// once fills a folder of the cache, unless an earlier run has finished doing so.
func once(dir string, commands ...[]string) error {
	if _, err := os.Stat(dir + ".done"); err == nil {
		return nil
	}
	log.Printf("making %s", dir)
	if err := errors.Join(unmountBelow(dir), os.RemoveAll(dir), runAll(commands...)); err != nil {
		return err
	}
	return os.WriteFile(dir+".done", nil, 0o644)
}

// setUp installs and builds what is missing.
func setUp() error {
	if _, err := exec.LookPath("micromamba"); err != nil {
		return errors.New("the lab needs micromamba on PATH, to install Kubernetes and Vault from conda-forge")
	}
	if err := errors.Join(installHostPackages(), makeWorkDir()); err != nil {
		return err
	}
	var group errgroup.Group
	group.Go(buildTools)
	group.Go(func() error {
		return errors.Join(
			once(baseRoot, []string{"unshare", "--mount", "debootstrap", "--variant=minbase", "--include=" + rootPackages, "bookworm", baseRoot}),
			once(kernelDir, []string{"debootstrap", "--download-only", "--variant=minbase", "--include=" + kernelPackage, "bookworm", kernelDir},
				[]string{"sh", "-ec", `cd "$1" && dpkg-deb -x var/cache/apt/archives/linux-image-[0-9]*.deb unpacked && rm -r var`, "-", kernelDir}),
			once(condaDir, append([]string{"micromamba", "create", "-y", "-q", "-p", condaDir, "-c", "conda-forge"}, condaPackages...)))
	})
	if err := group.Wait(); err != nil {
		return err
	}
	return errors.Join(makeTemplates(), makeImages(), makeDownloads())
}

// makeWorkDir keeps the nodes' disks in memory. On one real disk, every etcd waits for the others' images.
func makeWorkDir() error {
	return runAll([]string{"mkdir", "-p", workDir}, []string{"mount", "-t", "tmpfs", "-o", "mode=755,size=75%,huge=within_size", prefix, workDir})
}

func installHostPackages() (err error) {
	var missing []string
	for _, name := range hostPackages {
		if status, _ := run(time.Minute, "", "dpkg-query", "-W", "-f=${Status}", name); status != "install ok installed" {
			missing = append(missing, name)
		}
	}
	if len(missing) == 0 {
		return nil
	}
	log.Printf("installing %s", missing)
	const policy = "/usr/sbin/policy-rc.d" // Keeps the packages from starting their services.
	if _, absent := os.Stat(policy); absent != nil {
		if err := os.WriteFile(policy, []byte("#!/bin/sh\nexit 101\n"), 0o755); err != nil {
			return err
		}
		defer func() { err = errors.Join(err, os.Remove(policy)) }()
	}
	return runAll([]string{"apt-get", "update", "-qq"},
		append([]string{"env", "DEBIAN_FRONTEND=noninteractive", "apt-get", "install", "-y", "-qq", "--no-install-recommends"}, missing...))
}

// buildTools leaves it to Go's own cache to skip what has not changed.
func buildTools() error {
	const ignition = "github.com/coreos/ignition/v2/internal"
	build := func(dir, name string, args ...string) []string {
		cgo := "CGO_ENABLED=0"
		if name == "ignition" {
			cgo = "CGO_ENABLED=1"
		}
		return append([]string{"env", cgo, "go", "build", "-C", dir, "-buildvcs=false", "-o", tool(name)}, args...)
	}
	return runAll(
		build("../..", "firelay", "./cmd/firelay"),
		build(".", "standin", "-ldflags=-s", "./standin"),
		build("tools/ignition", "ignition", "-ldflags=-X "+ignition+"/distro.selinuxRelabel=false -X "+ignition+"/version.Raw=v2.24.0", ignition),
		build("tools/etcd", "etcd", "-ldflags=-s", "go.etcd.io/etcd/server/v3"),
		build("tools/etcd", "etcdctl", "-ldflags=-s", "go.etcd.io/etcd/etcdctl/v3"),
		build("tools/etcd", "etcdutl", "-ldflags=-s", "go.etcd.io/etcd/etcdutl/v3"),
		build(".", "coredns", "-ldflags=-s", "-tags=e2e", "./coredns"),
	)
}

func template(flavour string) string { return filepath.Join(workDir, "template-"+flavour) }

// makeTemplates makes the roots that nodes start from. Both share the base's /usr, read-only.
func makeTemplates() error {
	const script = `set -eu
cp -r testdata/usr "$1/"
mkdir -p "$3/usr" "$3/opt/bin" "$1/usr/lib/modules"
tar -C "$1" -c --exclude=./usr --exclude=./dev/* --exclude=./var/cache --exclude=./var/lib/apt --exclude=./var/lib/dpkg . | tar -C "$3" -xp
cp -r "testdata/$2/etc" "$3/"
cd "$3"
rm -rf etc/machine-id var/lib/dbus/machine-id etc/hostname etc/resolv.conf etc/containerd etc/ssh/ssh_host_* etc/systemd/system/*.wants
echo 'nameserver 10.77.0.1' >etc/resolv.conf
echo '127.0.0.1 localhost' >etc/hosts
if [ "$2" = flatcar ]; then
  useradd --prefix "$3" -m -u 500 -U -p '*' -s /bin/bash core
  groupadd --prefix "$3" -g 232 etcd && useradd --prefix "$3" -r -u 232 -g 232 etcd
fi`
	return runAll([]string{"sh", "-c", script, "-", baseRoot, "flatcar", template("flatcar")}, []string{"sh", "-c", script, "-", baseRoot, "debian", template("debian")})
}
