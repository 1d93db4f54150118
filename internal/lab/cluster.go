//go:build e2e

package lab

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"sigs.k8s.io/yaml"

	"github.com/firelay-project/firelay/internal/artifact"
)

// cluster is a folder with a cluster file, a site to boot it in, and its machines.
type cluster struct {
	t      *testing.T
	dir    string
	site   namespace
	mirror *mirror
	file   settings
	env    []string
	nodes  []*node

	address   func(name string) string // Where its operator reaches a node.
	program   string                   // The firelay that its operator runs.
	stopFiles func()
}

// settings is a cluster file, or a part of one.
type settings = map[string]any

func merged(below, above settings) settings {
	for key, value := range above {
		under, isMap := below[key].(settings)
		if over, alsoMap := value.(settings); isMap && alsoMap {
			value = merged(under, over)
		}
		if below[key] = value; value == nil {
			delete(below, key)
		}
	}
	return below
}

// newBareCluster makes an empty site and writes a cluster file: the lab's own, with these keys over it.
func newBareCluster(t *testing.T, keys string) *cluster {
	t.Helper()
	c := &cluster{t: t, dir: filepath.Join(workDir, fmt.Sprintf("cluster-%d", serial.Add(1))), site: newSite(t), mirror: &mirror{}, file: settings{}, address: address}
	c.program, c.env = tool("firelay"), []string{"LAB_REGISTRY_PASSWORD=" + registryPassword}
	check(t, runAll([]string{"mkdir", c.dir}, []string{"cp", "testdata/bridge.bu", "testdata/bridge.sh", "testdata/quick-link.bu", c.dir}))
	c.edit(t, string(must(os.ReadFile("testdata/cluster.yaml"))(t)))
	c.edit(t, keys)
	return c
}

// newCluster also gives the site DHCP, DNS and the mirrors.
func newCluster(t *testing.T, keys string) *cluster {
	t.Helper()
	c := newBareCluster(t, keys)
	dnsmasq := []string{"dnsmasq", "--no-daemon", "--conf-file=/dev/null", "--no-resolv", "--no-hosts", "--local=/#/", "--interface=br0", "--except-interface=lo",
		"--bind-dynamic", "--no-ping", "--leasefile-ro", "--dhcp-range=10.77.0.0,static", "--dhcp-ignore-names"}
	for name := range lastOctets {
		dnsmasq = append(dnsmasq, "--dhcp-host="+mac(name)+","+address(name), "--host-record="+name+".lab.test,"+address(name))
	}
	startDaemon(t, c.site.command(dnsmasq...)...)
	c.startMirrors(t)
	return c
}

// startMirrors makes the site ready for nodes.
func (c *cluster) startMirrors(t *testing.T) {
	t.Helper()
	c.site.serve(t, ":5000", c.mirror.serveImage)
	c.startFiles(t)
	t.Cleanup(func() { c.scrap(t) })
}

// scrap frees the memory of the nodes and their disks.
func (c *cluster) scrap(t *testing.T) {
	t.Helper()
	for _, n := range c.nodes {
		n.powerOff(t)
		check(t, os.RemoveAll(n.root))
	}
}

func (c *cluster) startFiles(t *testing.T) {
	t.Helper()
	c.stopFiles = c.site.serve(t, ":8000", c.mirror.serveFile)
}

// step runs a step that builds on those before it, so a failure ends the test. See [scenario] for steps that do not.
func (c *cluster) step(name string, step func(*testing.T, *cluster)) {
	c.t.Helper()
	if !c.t.Run(name, func(t *testing.T) { step(t, c) }) {
		c.t.FailNow()
	}
}

// edit merges keys over the cluster file. A null removes one.
func (c *cluster) edit(t *testing.T, keys string) {
	t.Helper()
	var above settings
	check(t, yaml.Unmarshal([]byte(keys), &above))
	c.write(t, "cluster.yaml", string(must(yaml.Marshal(merged(c.file, above)))(t)))
}

func (c *cluster) addNode(t *testing.T, node string) {
	t.Helper()
	var entry settings
	check(t, yaml.Unmarshal([]byte(node), &entry))
	c.file["nodes"] = append(c.file["nodes"].([]any), entry)
	c.edit(t, "{}")
}

func (c *cluster) path(name string) string { return filepath.Join(c.dir, name) }

func (c *cluster) write(t *testing.T, name, text string) {
	t.Helper()
	check(t, os.WriteFile(c.path(name), []byte(text), 0o600))
}

func (c *cluster) command(argv ...string) []string {
	return c.site.command(slices.Concat([]string{"env"}, c.env, argv)...)
}

func (c *cluster) firelay(args ...string) (string, error) {
	return run(20*time.Minute, c.dir, c.command(append([]string{c.program}, args...)...)...)
}

// startFirelay runs it beside the test.
func (c *cluster) startFirelay(t *testing.T, args ...string) *daemon {
	t.Helper()
	return startDaemon(t, c.command(slices.Concat([]string{c.program, "-f", c.path("cluster.yaml")}, args)...)...)
}

// rebooting runs a command that reboots containers, and plays their firmware. It returns all that was printed.
func (c *cluster) rebooting(t *testing.T, args ...string) (string, error) {
	t.Helper()
	d := c.startFirelay(t, args...)
	for ; !d.hasEnded(); time.Sleep(200 * time.Millisecond) {
		for _, n := range c.nodes {
			n.hardware.(*container).comeBack(t)
		}
	}
	if t.Log(d.log()); !d.ProcessState.Success() {
		return d.log(), fmt.Errorf("%s: %s\n%s", args, d.ProcessState, d.log())
	}
	return d.log(), nil
}

// render stocks the mirror, pins its checksums and renders, as at a closed site.
func (c *cluster) render(t *testing.T) {
	t.Helper()
	var listed []artifact.Artifact
	check(t, json.Unmarshal([]byte(must(c.firelay("artifacts", "--json"))(t)), &listed))
	c.mirror.set(func() { c.mirror.listed = listed })
	if c.file["name"] != "unpinned" {
		must(c.firelay("artifacts", "pin"))(t)
	}
	must(c.firelay("render"))(t)
}

// install gives a machine a blank disk, and runs Ignition on it with a rendered config.
func (c *cluster) install(t *testing.T, name, config string) *node {
	t.Helper()
	return c.adopt(t, name, must(ignite(c.site, freshRoot(t, "flatcar"), c.path("out/"+config)))(t))
}

func (c *cluster) adopt(t *testing.T, name, root string) *node {
	t.Helper()
	for _, old := range each(c.nodes, name) {
		old.powerOff(t)
		check(t, os.RemoveAll(old.root))
		old.root = root
		return old
	}
	n := &node{name: name, root: root, cluster: c}
	n.hardware, c.nodes = &container{node: n}, append(c.nodes, n)
	return n
}

// boot installs and starts nodes, in a random order.
func (c *cluster) boot(t *testing.T, names ...string) {
	t.Helper()
	var nodes []*node
	for _, name := range names {
		nodes = append(nodes, c.install(t, name, "ignition/"+name+".ign"))
	}
	powerOn(t, nodes)
}

func powerOn(t *testing.T, nodes []*node) {
	t.Helper()
	var order []string
	for _, i := range rand.Perm(len(nodes)) {
		nodes[i].powerOn(t)
		order = append(order, nodes[i].name)
	}
	t.Logf("started %s", order)
}

// cutPower kills every node, and starts them again.
func (c *cluster) cutPower(t *testing.T) {
	t.Helper()
	for _, n := range c.nodes {
		n.powerOff(t)
	}
	powerOn(t, c.nodes)
}

func (c *cluster) node(name string) *node { return each(c.nodes, name)[0] }

func (c *cluster) masters() []*node {
	return slices.DeleteFunc(slices.Clone(c.nodes), func(n *node) bool { return !strings.HasPrefix(n.name, "m") || !n.isOn() })
}

// A first boot unpacks programs and images with every core, so clusters take turns at it.
var firstBoot sync.Mutex

// start renders and boots, and returns once the API has stored an object.
func (c *cluster) start(t *testing.T, names ...string) {
	t.Helper()
	c.render(t)
	firstBoot.Lock()
	defer firstBoot.Unlock()
	c.boot(t, names...)
	eventually(t, "the first write", func() error { return c.store("first-write") })
}

// up starts a cluster, and waits until it works.
func (c *cluster) up(t *testing.T, names ...string) {
	t.Helper()
	c.start(t, names...)
	c.waitReady(t)
}

// nodeList writes the nodes of a cluster file, with their addresses.
func nodeList(dualStack bool, names ...string) string {
	text := "\nnodes:\n"
	for _, name := range names {
		text += "  - " + nodeEntry(dualStack, name) + "\n"
	}
	return text
}

func nodeEntry(dualStack bool, name string) string {
	ip := address(name)
	if dualStack {
		ip += fmt.Sprintf(", %q", address6(name))
	}
	role := map[byte]string{'m': "master", 'w': "worker", 'e': "etcd"}[name[0]]
	return fmt.Sprintf("{name: %s, role: %s, ip: [%s]}", name, role, ip)
}

// allowSSH lets firelay update log in, through an agent as an operator would.
func (c *cluster) allowSSH(t *testing.T) {
	t.Helper()
	key, socket := c.path("id"), c.path("agent")
	check(t, runAll([]string{"ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-C", "lab", "-f", key}))
	startDaemon(t, c.site.command("ssh-agent", "-D", "-a", socket)...) // There, the sweep finds it after an interrupt.
	c.env = append(c.env, "SSH_AUTH_SOCK="+socket)
	eventually(t, "the ssh agent", func() error { return runAll(c.command("ssh-add", key)) })
	c.edit(t, fmt.Sprintf("ssh: {authorizedKeys: [%q]}", must(os.ReadFile(key+".pub"))(t)))
}

// dropNodes takes nodes out of the cluster file.
func (c *cluster) dropNodes(t *testing.T, names ...string) {
	t.Helper()
	c.file["nodes"] = slices.DeleteFunc(c.file["nodes"].([]any), func(n any) bool { return slices.Contains(names, n.(settings)["name"].(string)) })
	c.edit(t, "{}")
}
