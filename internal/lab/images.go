//go:build e2e

package lab

import (
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"time"
)

// image is an OCI image with one uncompressed layer.
type image struct {
	manifest, config []byte
	layerPath        string
	layerDigest      string
}

// images holds the lab's builds, by the names that firelay artifacts gives them.
var images = map[string]*image{}

type recipe struct {
	command  string            // The image's default command, as Entrypoint or Cmd.
	programs map[string]string // The files to copy, by their path in the image.
	fromRoot []string          // Programs of the base root, which bring their libraries.
	user     string
}

func recipes() map[string]recipe {
	kube := func(name string, fromRoot ...string) recipe {
		return recipe{programs: map[string]string{"/usr/local/bin/" + name: conda(name)}, fromRoot: append(fromRoot, "/lib64/ld-linux-x86-64.so.2")}
	}
	standIn := func(paths ...string) recipe {
		r := recipe{command: paths[0], programs: map[string]string{}}
		for _, path := range paths {
			r.programs[path] = tool("standin")
		}
		return r
	}
	proxyTools := []string{"/usr/sbin/nft", "/usr/sbin/conntrack", "/usr/lib/x86_64-linux-gnu/xtables"}
	for _, name := range []string{"iptables", "ip6tables"} {
		proxyTools = append(proxyTools, "/usr/sbin/"+name, "/usr/sbin/"+name+"-save", "/usr/sbin/"+name+"-restore")
	}
	controllers := standIn("/usr/bin/kube-controllers", "/usr/bin/check-status")
	controllers.user = "999"
	return map[string]recipe{
		"kube-apiserver":          kube("kube-apiserver"),
		"kube-controller-manager": kube("kube-controller-manager"),
		"kube-scheduler":          kube("kube-scheduler"),
		"kube-proxy":              kube("kube-proxy", proxyTools...),
		"etcd":                    {programs: map[string]string{"/usr/local/bin/etcd": tool("etcd")}},
		"coredns":                 {command: "/coredns", programs: map[string]string{"/coredns": tool("coredns")}},
		"haproxy":                 {fromRoot: []string{"/usr/sbin/haproxy", "/bin/sh"}},
		"busybox":                 {fromRoot: []string{"/bin/busybox"}},
		"pause":                   standIn("/pause"),
		"calico-node":             standIn("/sbin/start_runit", "/bin/calico-node", "/etc/calico/confd"),
		"calico-cni":              standIn("/opt/cni/bin/install"),
		"calico-kube-controllers": controllers,
	}
}

func makeImages() (err error) {
	for name, r := range recipes() {
		if images[name], err = r.build(filepath.Join(workDir, "image-"+name)); err != nil {
			return fmt.Errorf("image %s: %w", name, err)
		}
	}
	return nil
}

var libraryPath = regexp.MustCompile(`(/\S+) \(0x`)

// copyFromRoot copies files of the base root, and the libraries that they load, into a folder.
func copyFromRoot(dir string, paths ...string) error {
	const script = `cd / && ldd "$@" 2>/dev/null; true`
	listing, err := run(time.Minute, "", append([]string{"chroot", baseRoot, "sh", "-c", script, "-"}, paths...)...)
	if err != nil {
		return err
	}
	for _, match := range libraryPath.FindAllStringSubmatch(listing, -1) {
		paths = append(paths, match[1])
	}
	archive, err := run(time.Minute, "", append([]string{"chroot", baseRoot, "tar", "-ch", "--hard-dereference"}, paths...)...)
	if err == nil {
		_, err = runWith(time.Minute, dir, []byte(archive), "tar", "-x")
	}
	return err
}

func (r recipe) build(dir string) (*image, error) {
	err := os.MkdirAll(dir, 0o755)
	for path, source := range r.programs {
		err = errors.Join(err, os.MkdirAll(filepath.Dir(dir+path), 0o755), runAll([]string{"cp", "-L", source, dir + path}))
	}
	if len(r.fromRoot) > 0 {
		err = errors.Join(err, copyFromRoot(dir, r.fromRoot...))
	}
	built := &image{layerPath: dir + ".tar"}
	if err := errors.Join(err, runAll([]string{"tar", "-C", dir, "-cf", built.layerPath, "."}), os.RemoveAll(dir)); err != nil {
		return nil, err
	}
	sum, size, err := checksum(built.layerPath)
	built.layerDigest = "sha256:" + sum
	entrypoint, jsonErr := json.Marshal(strings.Fields(r.command))
	// The Go settings are those of the nodes, in testdata/usr/lib/systemd/system.conf.d.
	built.config = fmt.Appendf(nil, `{"architecture": "amd64", "os": "linux", "rootfs": {"type": "layers", "diff_ids": [%q]},
		"config": {"Entrypoint": %s, "User": %q, "Env": ["PATH=/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin", "GOMAXPROCS=1", "GOGC=300"]}}`, built.layerDigest, entrypoint, r.user)
	built.manifest = fmt.Appendf(nil, `{"schemaVersion": 2, "mediaType": %q,
		"config": {"mediaType": "application/vnd.oci.image.config.v1+json", "digest": %q, "size": %d},
		"layers": [{"mediaType": "application/vnd.oci.image.layer.v1.tar", "digest": %q, "size": %d}]}`,
		manifestType, digestOf(built.config), len(built.config), built.layerDigest, size)
	return built, errors.Join(err, jsonErr)
}

const manifestType = "application/vnd.oci.image.manifest.v1+json"

func digestOf(data []byte) string { return fmt.Sprintf("sha256:%x", sha256.Sum256(data)) }

func checksum(path string) (sum string, size int64, err error) {
	f, err := os.Open(path)
	if err != nil {
		return "", 0, err
	}
	defer f.Close()
	hash := sha256.New()
	size, err = io.Copy(hash, f)
	return fmt.Sprintf("%x", hash.Sum(nil)), size, err
}

type download struct{ path, sum string }

// downloads holds the lab's builds of the publishers' files, by the names that firelay artifacts gives them.
var downloads = map[string]download{}

func makeDownloads() error {
	etcd, plugins := filepath.Join(workDir, "etcd.tar.gz"), filepath.Join(workDir, "cni.tgz")
	err := runAll(
		[]string{"tar", "-I", "gzip -1", "-cf", etcd, "-C", tool(""), "--transform=s,^,etcd-linux-amd64/,", "etcd", "etcdctl", "etcdutl"},
		[]string{"tar", "-I", "gzip -1", "-cf", plugins, "-C", baseRoot + "/usr/lib/cni", "./bridge", "./host-local", "./loopback", "./portmap"})
	for name, path := range map[string]string{"kubelet": conda("kubelet"), "kubectl": conda("kubectl"), "etcd": etcd, "cni-plugins": plugins} {
		sum, _, sumErr := checksum(path)
		downloads[name], err = download{path, sum}, errors.Join(err, sumErr)
	}
	return err
}
