//go:build e2e

package lab

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"sigs.k8s.io/yaml"

	"github.com/firelay-project/firelay/internal/lab/matrix"
)

// renderedMatrix returns a rendered folder for each cluster of the matrix, in its order.
var renderedMatrix = sync.OnceValues(func() (dirs []string, err error) {
	for i, cluster := range matrix.Clusters() {
		dir := filepath.Join(workDir, fmt.Sprint("matrix-", i))
		if err := errors.Join(os.Mkdir(dir, 0o700), cluster.Write(dir)); err != nil {
			return nil, err
		}
		if _, err := run(time.Minute, dir, tool("firelay"), "render"); err != nil {
			return nil, err
		}
		dirs = append(dirs, dir)
	}
	return dirs, nil
})

// The programs that read our files check them, for clusters that cover every pair of options.
func TestConsumersAcceptEveryOption(t *testing.T) {
	queue(t, largeLane)
	site, seen := newSite(t), map[string]bool{}
	accept := func(file string, argv ...string) {
		t.Helper()
		if text, err := os.ReadFile(file); err == nil && !seen[string(text)] {
			seen[string(text)] = true
			must(run(time.Minute, "", site.command(argv...)...))(t)
		}
	}
	for i, dir := range must(renderedMatrix())(t) {
		accept(dir+"/out/site/dnsmasq.conf", "dnsmasq", "--test", "--conf-file="+dir+"/out/site/dnsmasq.conf")
		accept(dir+"/out/site/haproxy.cfg", "haproxy", "-c", "-f", dir+"/out/site/haproxy.cfg")
		must(run(time.Minute, "", "ssh", "-G", "-F", dir+"/out/site/ssh_config", "m1"))(t)
		for _, name := range []string{"ignition/m1", "ignition/w1", "ignition/burst", "matchbox/ignition/m1_install"} {
			config := dir + "/out/" + name + ".ign"
			if _, err := os.Stat(config); err != nil {
				continue
			}
			flavour := "debian" // It stands in for Fedora CoreOS too, since neither has Flatcar's accounts.
			if matrix.Clusters()[i]["os"] == "flatcar" {
				flavour = "flatcar"
			}
			root := must(ignite(site, freshRoot(t, flavour), config))(t)
			inRoot := func(argv ...string) []string { return withUsr(root, append([]string{"chroot", root}, argv...)...) }
			accept(root+"/etc/firelay/firewall-rules.nft", inRoot("nft", "--check", "--file", "/etc/firelay/firewall.nft")...)
			accept(root+"/etc/containerd/config.toml", inRoot("containerd", "--config", "/etc/containerd/config.toml", "config", "dump")...)
			accept(root+"/etc/kubernetes/api-proxy/haproxy.cfg", inRoot("haproxy", "-c", "-f", "/etc/kubernetes/api-proxy/haproxy.cfg")...)
			verifyUnits(t, root, seen)
			check(t, os.RemoveAll(root))
		}
	}
}

// verifyUnits fails on any word from systemd-analyze, which only warns of an unknown key.
func verifyUnits(t *testing.T, root string, seen map[string]bool) {
	t.Helper()
	const script = `cd /etc/systemd/system && cp /usr/bin/true /opt/bin/kubelet && cp /usr/bin/true /opt/bin/etcd
units=$(find . -maxdepth 1 -type f)
[ -z "$units" ] || systemd-analyze verify --man=no $units 2>&1`
	texts := must(run(time.Minute, root+"/etc/systemd/system", "sh", "-c", "find . -type f | sort | xargs -r cat"))(t)
	if !seen[texts] {
		seen[texts] = true
		if said := must(run(time.Minute, "", withUsr(root, "chroot", root, "sh", "-ec", script)...))(t); said != "" {
			t.Errorf("systemd-analyze verify:\n%s", said)
		}
	}
}

// Awkward text reaches the kubelet's command line through real systemd, and a pod's
// through the real kubelet, as it was typed.
func TestTextStaysText(t *testing.T) {
	queue(t, largeLane)
	values := []string{`a b`, `"q" 'r'`, `$HOME ${HOME} $(HOST_IP) $$`, `%h 100%`, `back\slash\n\`, "`id`; #", `{{.X}} é世`, ` edge `}
	components, lines := settings{}, map[string][]string{}
	for component, names := range map[string]string{
		"kubelet":   "runtime-cgroups system-cgroups kubelet-cgroups cgroup-root lock-file provider-id cert-dir volume-plugin-dir",
		"scheduler": "master cert-dir write-config-to allow-metric-labels-manifest leader-elect-resource-name leader-elect-resource-namespace leader-elect-resource-lock show-hidden-metrics-for-version",
	} {
		flags := map[string]string{}
		for i, name := range strings.Fields(names) {
			flags[name], lines[component] = values[i], append(lines[component], fmt.Sprintf("--%s=%s\n", name, values[i]))
		}
		components[component] = settings{"extraArgs": flags}
	}
	c := newCluster(t, "disable: [etcd]\nfragments: [recorder.bu]"+nodeList(false, "m1"))
	defer c.explainOnFailure(t)
	// The programs would refuse these values, so each runs behind a script that records them.
	c.write(t, "recorder.bu", `
variant: flatcar
version: 1.1.0
systemd:
  units:
    - name: kubelet.service
      dropins:
        - name: record.conf
          contents: |
            [Service]
            ExecStartPre=/bin/sh -c 'printf "%%s\n" "$$@" >/run/kubelet-args' - $KUBELET_ARGS
            ExecStart=
            ExecStart=/opt/bin/kubelet --config=/etc/kubernetes/kubelet/config.yaml --kubeconfig=/etc/kubernetes/kubelet/kubeconfig`)
	c.edit(t, string(must(yaml.Marshal(settings{"kubernetes": components}))(t)))
	c.render(t)
	c.boot(t, "m1")
	m1 := c.node("m1")
	eventually(t, "the kubelet's arguments", func() error { return gives(m1.run("cat /run/kubelet-args"))(lines["kubelet"]...) })
	eventually(t, "the scheduler's arguments", func() error {
		info, err := m1.run("ctr -n k8s.io containers list -q | xargs -n1 ctr -n k8s.io containers info --spec | python3 -c '" + printArgs + "'")
		return gives(info, err)(lines["scheduler"]...)
	})
}

const printArgs = `import json, sys
for spec in json.loads("[" + sys.stdin.read().replace("\n}\n{", "\n},{") + "]"): print(*spec["process"]["args"], sep="\n")`

// Stock age opens an encrypted store, and openssl's CAs work as our own.
func TestStockTools(t *testing.T) {
	queue(t, largeLane)
	c := newBareCluster(t, "pki: {ca: {cert: chain.crt, key: middle.key}, etcdCA: {cert: etcd.crt, key: etcd.key}}"+nodeList(false, "m1", "w1"))
	shell := func(script string) (string, error) { return run(time.Minute, c.dir, "sh", "-ec", script) }
	must(shell(`openssl req -x509 -newkey rsa:2048 -nodes -keyout root.key -out root.crt -subj /CN=root -days 4000
		openssl ecparam -genkey -name secp384r1 -out middle.key
		openssl req -x509 -new -key middle.key -CA root.crt -CAkey root.key -out middle.crt -subj /CN=middle -days 400
		cat middle.crt root.crt >chain.crt
		openssl genrsa -traditional -out etcd.key 2048 && openssl req -x509 -new -key etcd.key -out etcd.crt -subj /CN=etcd -days 4000
		age-keygen -o age.key`))(t)
	c.env = append(c.env, "FIRELAY_AGE_KEY_FILE=age.key")
	c.edit(t, "secrets: {recipients: "+strings.TrimSpace(must(shell("age-keygen -y age.key"))(t))+"}")
	must(c.firelay("render"))(t)
	check(t, gives(shell("age -d -i age.key secrets.age"))(`"serviceAccountKey"`))
	check(t, gives(shell(`tls=out/assets/tls
		openssl verify -CAfile root.crt -untrusted $tls/apiserver.crt -purpose sslserver -verify_ip 10.77.0.11 $tls/apiserver.crt
		openssl verify -CAfile etcd.crt $tls/etcd/peer.crt`))("apiserver.crt: OK", "peer.crt: OK"))
	if plain := must(filepath.Glob(c.path("*secrets.json*")))(t); len(plain) > 0 {
		t.Errorf("a plain store exists: %s", plain)
	}
}
