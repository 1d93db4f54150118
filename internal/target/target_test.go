package target_test

import (
	"crypto/sha512"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"path"
	"slices"
	"strings"
	"testing"

	ignerrors "github.com/coreos/ignition/v2/config/shared/errors"
	"github.com/coreos/ignition/v2/config/v3_4"

	"github.com/firelay-project/firelay/internal/rootfs"
	"github.com/firelay-project/firelay/internal/target"
	tc "github.com/firelay-project/firelay/internal/testcluster"
)

func TestADefaultWorkerFitsInlineOnAWS(t *testing.T) {
	c := tc.New(t, tc.Head+"pools: [{name: burst, platform: aws}]"+tc.Nodes+
		"  - {name: m2, role: master}\n  - {name: m3, role: master}\n  - {name: ip-10-0-100-200.eu-central-1.compute.internal, role: worker, platform: aws}")
	c.Render()
	for _, name := range []string{"burst", "ip-10-0-100-200.eu-central-1.compute.internal"} {
		if c.Read("out/userdata/"+name+".json") != c.Read("out/ignition/"+name+".ign") {
			t.Errorf("%s is not inline", name)
		}
	}
	for path, entry := range c.Node("burst").Entries {
		if path == "/etc/hostname" || strings.Contains(string(entry.Data), "--hostname-override") || strings.Contains(string(entry.Data), "--node-ip") {
			t.Errorf("%s gives the pool a name or address", path)
		}
	}
}

func TestTheLimitIsExact(t *testing.T) {
	c := tc.New(t, tc.Head+tc.Nodes+"  - {name: w2, role: worker, platform: aws, fragments: [pad.bu]}")
	pad := func(size int) {
		c.Write("pad.bu", tc.Butane+"systemd: {units: [{name: pad.service, contents: \"#"+strings.Repeat("#########\\n#", size/12)+strings.Repeat("x", size%12)+"\"}]}")
		c.Render()
	}
	pad(0)
	room := 16384 - len(c.Read("out/ignition/w2.ign"))
	if pad(room); len(c.Read("out/userdata/w2.json")) != 16384 {
		t.Errorf("got %d bytes", len(c.Read("out/userdata/w2.json")))
	}
	pad(room + 1)
	wrapper, report, err := v3_4.Parse([]byte(c.Read("out/userdata/w2.json")))
	if inner, _ := rootfs.Contents(wrapper.Ignition.Config.Replace); err != nil || len(report.Entries) > 0 || len(inner) != 16385 || string(inner) != c.Read("out/ignition/w2.ign") {
		t.Errorf("one byte more is not the compressed form: %v %s", err, report)
	}
}

func TestEachPlatformGetsWhatItTakes(t *testing.T) {
	noise := make([]byte, 2<<20)
	_, _ = rand.NewChaCha8([32]byte{}).Read(noise)
	for platform, limit := range map[string]int{"aws": 16384, "hetzner": 32768, "openstack": 49149, "vmware": 49152, "azure": 65535, "digitalocean": 65536, "gcp": 262144, "proxmox": 1 << 20} {
		c := tc.New(t, tc.Head+tc.Nodes+"  - {name: w2, role: worker, fragments: [big.bu], platform: "+platform+"}",
			"big.bu", tc.Butane+"storage: {files: [{path: /opt/big, contents: {local: big}}]}", "big", string(noise[:limit]))
		tc.Contains(t, c.Refusal(), "nodes[2].platform: the user-data of w2 is", fmt.Sprintf("%s takes %d", platform, limit), "The largest files are /opt/big (")
		c.Edit("\nnodes:", "proxy: {https: 'http://proxy:3128'}\nuserdata: {url: 'https://example.com/k8s/'}\nnodes:")
		c.Render()
		pointer, report, err := v3_4.Parse([]byte(c.Read("out/userdata/w2.json")))
		if err != nil || len(report.Entries) != 1 || report.Entries[0].Message != ignerrors.ErrInsecureProxy.Error() { // As for any plain proxy.
			t.Fatal(err, report)
		}
		replace := pointer.Ignition.Config.Replace
		name, _ := strings.CutPrefix(*replace.Source, "https://example.com/k8s/")
		upload := c.Read("out/userdata/upload/" + name)
		if len(name) < 40 || upload != c.Read("out/ignition/w2.ign") || *replace.Verification.Hash != fmt.Sprintf("sha512-%x", sha512.Sum512([]byte(upload))) || pointer.Ignition.Proxy.HTTPSProxy == nil {
			t.Errorf("%s: %s", platform, c.Read("out/userdata/w2.json"))
		}
		if platform == "vmware" {
			tc.Contains(t, c.Read("out/userdata/w2.vmx"), `guestinfo.ignition.config.data = "eyJ`, `guestinfo.ignition.config.data.encoding = "base64"`)
		}
	}
}

func TestUnderUEFITheInitrdArgumentNamesTheInitrd(t *testing.T) {
	for _, os := range []string{"flatcar", "fcos"} {
		c := tc.New(t, tc.Head+"os: "+os+"\nboot: {url: 'http://192.0.2.2'}"+tc.Nodes+
			"  - {name: w2, role: worker, mac: 525400000001, ip: 192.0.2.22, link: {interface: eno1, subnet: 192.0.2.0/24, gateway: 192.0.2.1}}")
		c.Render()
		var profile target.Profile
		tc.Check(t, json.Unmarshal([]byte(c.Read("out/matchbox/profiles/w2.json")), &profile))
		for _, arg := range []string{"initrd=" + path.Base(profile.Boot.Initrd[0]), "ip=192.0.2.22::192.0.2.1:255.255.255.0:w2:eno1:none"} {
			if !slices.Contains(profile.Boot.Args, arg) {
				t.Errorf("no %s in %s", arg, profile.Boot.Args)
			}
		}
	}
}

func TestCloudConfigNamesWhatItCannotExpress(t *testing.T) {
	c := tc.New(t, tc.Head+"os: cloud-init\nfragments: [a.bu]"+tc.Nodes, "a.bu", tc.Butane+`kernel_arguments: {should_exist: [quiet]}
storage:
  disks: [{device: /dev/vdb, wipe_table: true}]
  files: [{path: /opt/x, contents: {source: "https://example.com/x"}}]`)
	tc.Contains(t, c.Refusal(), "a.bu:5:10: storage.disks: m1 runs cloud-init", "a.bu:6:18: /opt/x: ", "cannot express storage.disks", "cannot express kernel_arguments", "cannot express the remote source of /opt/x")
	c.Write("a.bu", tc.Butane+"storage: {files: [{path: /usr/local/bin/x, mode: 0755, contents: {inline: y}}]}")
	c.Render()
	tc.Contains(t, c.Read("out/userdata/w1.yaml"), "#cloud-config\n", "path: /usr/local/bin/x\n      permissions: \"0755\"")
}
