package render_test

import (
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/firelay-project/firelay/internal/pki"
	tc "github.com/firelay-project/firelay/internal/testcluster"
)

type stamp struct {
	contents string
	modified time.Time
}

func snapshot(t *testing.T, dir string) map[string]stamp {
	t.Helper()
	files := map[string]stamp{}
	tc.Check(t, filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		data, _ := os.ReadFile(path)
		info, err := entry.Info()
		files[strings.TrimPrefix(path, dir+"/")] = stamp{string(data), info.ModTime()}
		return err
	}))
	return files
}

const busy = tc.Head + `proxy: {https: "http://proxy.example.com:3128"}
network: {firewall: true, nodeCIDR: 192.0.2.0/24, calico: {datastore: etcd}}
userdata: {url: "s3://bucket/configs"}
pools: [{name: burst, platform: aws}]` + tc.Nodes + "  - {name: m2, role: master, ip: 192.0.2.12, platform: aws}\n"

func TestASecondRenderTouchesNothing(t *testing.T) {
	c := tc.New(t, busy)
	c.Render()
	before := snapshot(t, c.Dir)
	c.Now = c.Now.Add(time.Hour)
	if c.Render(); !maps.Equal(before, snapshot(t, c.Dir)) {
		t.Error("a file was rewritten")
	}
	tc.Check(t, os.RemoveAll(c.Path("out")))
	if c.Render(); !maps.EqualFunc(before, snapshot(t, c.Dir), func(a, b stamp) bool { return a.contents == b.contents }) {
		t.Error("the same input and secrets gave other bytes")
	}
	if info, _ := os.Stat(c.Path("out")); info.Mode().Perm() != 0o700 {
		t.Errorf("out has mode %s", info.Mode())
	}
}

func TestWorkersComeAndGoAlone(t *testing.T) {
	c := tc.New(t, busy)
	c.Render()
	c.Write("out/ignition/mine.ign", "not firelay's")
	before := snapshot(t, c.Path("out/ignition"))
	c.Edit("nodes:\n", "nodes:\n  - {name: w0, role: worker, ip: 192.0.2.20, arch: arm64, os: fcos}\n  - {name: named, role: worker}\n")
	c.Render()
	tc.Contains(t, c.File("w0", "/etc/firelay/downloads"), "linux/arm64/kubelet")
	c.Write("cluster.yaml", busy)
	if c.Render(); !maps.Equal(before, snapshot(t, c.Path("out/ignition"))) {
		t.Error("another config changed, or a removed one stayed")
	}
}

func TestEtcdKeepsAMember(t *testing.T) {
	c := tc.New(t, tc.Head+tc.Nodes)
	c.Render()
	c.Edit("name: m1", "name: m2")
	tc.Contains(t, c.Refusal(), "nodes[0].name: no etcd member of the last render (m1) is left", "--allow-unsafe")
	c.Write("cluster.yaml", tc.Head+tc.Nodes+"  - {name: m2, role: master, ip: 192.0.2.12}\n")
	c.Render()
	c.Edit("name: m1", "name: m3")
	c.Render()
}

func TestDNSDoesNotAskItself(t *testing.T) {
	c := tc.New(t, tc.Head+"dns: {nodeCache: true, upstreams: [10.3.0.10, 169.254.20.10]}"+tc.Nodes)
	tc.Contains(t, c.Refusal(), "5:36: dns.upstreams[0]: 10.3.0.10 is the cluster's own DNS", "5:47: dns.upstreams[1]: 169.254.20.10 is")
}

func TestAFileOfTheUsersIsNeverReplaced(t *testing.T) {
	c := tc.New(t, tc.Head+tc.Nodes, "out/site/hosts", "mine")
	if tc.Contains(t, c.Refusal(), "out/site/hosts is in the way"); c.Read("out/site/hosts") != "mine" {
		t.Error("it was replaced")
	}
}

func TestAFailedRenderAndAPreviewWriteNothing(t *testing.T) {
	c := tc.New(t, tc.Head+tc.Nodes, "usr.bu", tc.Butane+"storage: {files: [{path: /usr/x}]}")
	before := snapshot(t, c.Dir)
	if tc.Check(t, c.Job().Preview(t.Context())); !maps.Equal(before, snapshot(t, c.Dir)) {
		t.Error("a preview wrote something")
	}
	c.Render()
	c.Edit("nodes:\n", "nodes:\n  - {name: w2, role: worker, fragments: [usr.bu]}\n")
	before = snapshot(t, c.Dir)
	if c.Refusal(); !maps.Equal(before, snapshot(t, c.Dir)) {
		t.Error("a failed render wrote something")
	}
}

func TestFaultsOfEveryFileComeInOneRun(t *testing.T) {
	c := tc.New(t, tc.Head+"naem: x\nfragments: [a.bu, gone.bu]\nmanifests: [m.yaml]\nmirrors: {registries: {a.io: {url: 'https://b', username: u, password: {env: NOT_SET_AT_ALL}}}}\nnodes: []",
		"a.bu", tc.Butane+"storag: {}", "m.yaml", "a: [")
	tc.Contains(t, c.Refusal(), "cluster.yaml:5:1: naem", "fragments[1]: gone.bu does not exist", "a.bu:3:1", "m.yaml:", "NOT_SET_AT_ALL is not set", "there is no master")
}

func TestAWorkerHoldsOnlyItsOwnKeys(t *testing.T) {
	c := tc.New(t, busy)
	bundle := c.Render().Keys.Bundle
	var held []string
	for _, entry := range c.Node("w1").Entries {
		if pki.HoldsKey(entry.Data) {
			held = append(held, string(entry.Data))
		}
	}
	own := []string{bundle.Leaves["w1/kubelet-client"].Key, bundle.Leaves["w1/kubelet-server"].Key, bundle.Leaves["w1/calico-client"].Key, bundle.HostKeys["w1"].Private}
	if slices.Sort(held); !slices.Equal(held, slices.Sorted(slices.Values(own))) {
		t.Errorf("w1 holds %d keys, not its own %d", len(held), len(own))
	}
	for path, entry := range c.Node("m1").Entries {
		if string(entry.Data) == bundle.Authorities[pki.EtcdCA].Key {
			t.Errorf("%s is the etcd CA's key", path)
		}
	}
}

func TestEverythingUsesTheDeclaredAddress(t *testing.T) {
	c := tc.New(t, tc.Head+tc.Nodes)
	c.Render()
	tc.Contains(t, c.File("m1", "/etc/etcd/etcd.yaml"), "listen-peer-urls: https://192.0.2.11:2380", "advertise-client-urls: https://192.0.2.11:2379")
	tc.Contains(t, c.File("m1", "/etc/kubernetes/manifests/kube-apiserver.yaml"), "--advertise-address=192.0.2.11")
	tc.Contains(t, c.File("w1", "/etc/firelay/kubelet.env"), "--node-ip=192.0.2.21")
	tc.Contains(t, c.File("w1", "/etc/firelay/calico.env"), "\nIP=192.0.2.21\n")
}

func TestNoProxyCoversTheCluster(t *testing.T) {
	c := tc.New(t, tc.Head+"proxy: {https: 'http://proxy:3128', noProxy: .corp}\ncontrolPlane: {endpoint: api.example.com}"+tc.Nodes)
	c.Render()
	_, list, _ := strings.Cut(c.File("w1", "/etc/firelay/proxy.env"), "no_proxy=")
	for _, entry := range []string{"10.2.0.0/16", "10.3.0.0/24", "192.0.2.0/24", "api.example.com", "localhost", "127.0.0.1", ".cluster.local", ".svc", ".corp"} {
		if !slices.Contains(strings.Split(strings.TrimSpace(list), ","), entry) {
			t.Errorf("no %s in %s", entry, list)
		}
	}
	for _, unit := range []string{"containerd", "firelay-fetch"} {
		tc.Contains(t, c.File("w1", "/etc/systemd/system/"+unit+".service.d/20-proxy.conf"), "/etc/firelay/proxy.env")
	}
}

func TestOptionsReachTheirComponents(t *testing.T) {
	c := tc.New(t, tc.Head+`  featureGates: {ImageVolume: true}
  apiServer: {extraArgs: {audit-log-maxsize: 7}}
  kubelet: {config: {maxPods: 50, volumePluginDir: null, authentication: {webhook: {cacheTTL: 1m}}}}
  kubeProxy: {config: {mode: nftables}}
network: {clusterDomain: corp.internal, nodePortRange: 20000-21000}
images: {pause: "mirror.example.com/pause:1"}`+tc.Nodes)
	c.Render()
	for _, pod := range []string{"kube-apiserver", "kube-controller-manager", "kube-scheduler"} {
		tc.Contains(t, c.File("m1", "/etc/kubernetes/manifests/"+pod+".yaml"), "--feature-gates=ImageVolume=true")
	}
	tc.Contains(t, c.Read("out/assets/bootstrap-manifests/bootstrap-apiserver.yaml"), "--audit-log-maxsize=7\n", "--service-node-port-range=20000-21000")
	tc.Contains(t, c.Read("out/assets/manifests/40-kube-proxy.yaml"), "ImageVolume: true", "mode: nftables")
	tc.Contains(t, c.Read("out/assets/manifests/60-coredns.yaml"), "kubernetes corp.internal")
	tc.Contains(t, c.File("w1", "/etc/containerd/config.toml"), "mirror.example.com/pause:1")
	kubelet := c.File("w1", "/etc/kubernetes/kubelet/config.yaml")
	if tc.Contains(t, kubelet, "ImageVolume: true", "maxPods: 50", "cacheTTL: 1m\n    enabled: true", "clusterDomain: corp.internal"); strings.Contains(kubelet, "volumePluginDir") {
		t.Error("a null did not remove its key")
	}
}

func TestExtraArgsDropNothingUnseen(t *testing.T) {
	c := tc.New(t, tc.Head+`  featureGates: {ImageVolume: true}
  apiServer: {extraArgs: {feature-gates: WatchList=true, enable-admission-plugins: AlwaysPullImages, profiling: null, anonymous-auth: false}}
controlPlane: {endpoint: api.example.com}`+tc.Nodes)
	c.Render()
	text := c.File("m1", "/etc/kubernetes/manifests/kube-apiserver.yaml") + c.Read("out/site/haproxy.cfg")
	tc.Contains(t, text, "--feature-gates=ImageVolume=true,WatchList=true\n", "--enable-admission-plugins=AlwaysPullImages,NodeRestriction\n", "tcpSocket")
	for _, gone := range []string{"--profiling", "/livez", "/readyz"} {
		if strings.Contains(text, gone) {
			t.Errorf("%s is still there", gone)
		}
	}
}

func TestAFolderHoldsOneCluster(t *testing.T) {
	c := tc.New(t, tc.Head+tc.Nodes, "staging.yaml", strings.Replace(tc.Head, "test", "staging", 1)+tc.Nodes)
	c.Render()
	c.Edit("name: test", "name: renamed")
	c.Render()
	job := c.Job()
	job.File = c.Path("staging.yaml")
	tc.Contains(t, fmt.Sprint(job.Write(t.Context())), `staging.yaml:2:7: name: the keys in this folder are those of "renamed", from cluster.yaml`)
	tc.Check(t, os.Remove(c.Path("cluster.yaml")))
	tc.Check(t, job.Write(t.Context()))
}

// A release of firelay may move etcd to a later patch release, for which the lock has no checksum.
func TestAPinThatIsMissingIsNamed(t *testing.T) {
	c := tc.New(t, tc.Head+tc.Nodes, "firelay.lock", "version: 1\nchecksums: {'https://example.com/old': '"+strings.Repeat("a", 64)+"'}\n")
	tc.Contains(t, fmt.Sprint(c.Render().Warnings), "pins some downloads but not all")
}
