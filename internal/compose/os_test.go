package compose_test

import (
	"path"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/firelay-project/firelay/internal/rootfs"
	tc "github.com/firelay-project/firelay/internal/testcluster"
)

// These check what is rendered. Neither system boots in any test.

func rendered(t *testing.T, keys string) *tc.Cluster {
	t.Helper()
	c := tc.New(t, tc.Head+keys+tc.Nodes)
	c.Render()
	return c
}

func TestFedorasSugarIsRefusedElsewhere(t *testing.T) {
	for sugar, want := range map[string]string{
		"boot_device: {layout: x86_64, mirror: {devices: [/dev/vda, /dev/vdb]}}":          "a.bu:3:49: boot_device.mirror.devices: ",
		"boot_device: {luks: {tpm2: true}}":                                               "a.bu:3:28: boot_device.luks.tpm2: ",
		"boot_device: {luks: {tang: [{url: 'https://tang.example.com', thumbprint: x}]}}": "a.bu:3:28: boot_device.luks.tang: ",
		"grub: {users: [{name: root, password_hash: x}]}":                                 "a.bu:3:15: grub.users: ",
	} {
		t.Run(sugar, func(t *testing.T) {
			c := withFragment(t, "variant: fcos\nversion: 1.5.0\n"+sugar)
			tc.Contains(t, c.Refusal(), want+"this is for Fedora CoreOS's boot disk, and \"m1\" runs flatcar")
		})
	}
	withFragment(t, "variant: fcos\nversion: 1.5.0\nboot_device: {layout: x86_64, luks: {tpm2: false}}").Render()
	tc.New(t, tc.Head+"os: fcos\nfragments: [a.bu]"+tc.Nodes, "a.bu", "variant: fcos\nversion: 1.5.0\nboot_device: {layout: x86_64, mirror: {devices: [/dev/vda, /dev/vdb]}}").Render()
}

func TestFedoraHasNoSwapUnlessAFragmentAsks(t *testing.T) {
	const config = "/etc/systemd/zram-generator.conf"
	if got := rendered(t, "os: fcos").File("w1", config); strings.Contains(got, "[") {
		t.Errorf("it sets up a device:\n%s", got)
	}
	c := tc.New(t, tc.Head+"os: fcos\nfragments: [a.bu]"+tc.Nodes, "a.bu", file("{path: "+config+", contents: {inline: '[zram0]'}}"))
	c.Render()
	tc.Contains(t, c.File("w1", config), "[zram0]")
}

func TestFedoraLabelsProgramsBeforeItRunsThem(t *testing.T) {
	unit := rendered(t, "os: fcos").File("m1", rootfs.UnitDir+"firelay-selinux.service")
	tc.Contains(t, unit, "ExecStart=/bin/sh /opt/bin/firelay-selinux")
	tc.Contains(t, regexp.MustCompile(`Before=.*`).FindString(unit), "firelay-trust.service", "firelay-fetch.service", "kubelet.service")
}

// Fedora's installer boots into a target of its own, so being enabled starts nothing.
func TestFedorasInstallerWaitsForLabelsAndCAs(t *testing.T) {
	c := tc.New(t, tc.Head+`os: fcos
trustedCAs: [a.crt]
boot: {url: 'http://192.0.2.2:8080'}
controlPlane: {schedulable: true}
nodes: [{name: m1, role: master, ip: 192.0.2.11, mac: '52:54:00:00:00:11', installDisk: /dev/disk/by-id/a}]`)
	c.WriteCA("a")
	c.Render()
	fs, err := rootfs.Parse([]byte(c.Read("out/matchbox/ignition/m1_install.ign")))
	tc.Check(t, err)
	dropin := string(fs.Entries[rootfs.UnitDir+"coreos-installer.service.d/10-firelay.conf"].Data)
	for _, unit := range []string{"firelay-selinux.service", "firelay-trust.service"} {
		tc.Contains(t, strings.Join(fs.Paths(), " "), rootfs.UnitDir+unit)
		for _, key := range []string{"Wants", "After"} {
			tc.Contains(t, regexp.MustCompile(key+`=.*`).FindString(dropin), unit)
		}
	}
}

func TestFlatcarsContainerdKeepsItsOOMScore(t *testing.T) {
	tc.Contains(t, rendered(t, "").File("w1", "/etc/containerd/config.toml"), "oom_score = -999\n")
}

func TestOSUpdatersGetTheProxy(t *testing.T) {
	for os, units := range map[string][]string{"flatcar": {"update-engine"}, "fcos": {"rpm-ostreed", "zincati"}} {
		keys := "proxy: {https: 'http://proxy.example.com:3128'}\nos: " + os
		c := rendered(t, keys)
		for _, unit := range units {
			tc.Contains(t, c.File("w1", rootfs.UnitDir+unit+".service.d/20-proxy.conf"), "/etc/firelay/proxy.env")
		}
		rendered(t, keys+"\ndisable: [proxy]")
	}
}

func TestFlatcarLeavesPodLinksAlone(t *testing.T) {
	text := rendered(t, "").File("w1", "/etc/systemd/network/90-firelay-pods.network")
	tc.Contains(t, text, "Unmanaged=yes")
	patterns := strings.Fields(regexp.MustCompile(`Name=(.*)`).FindStringSubmatch(text)[1])
	for link, want := range map[string]bool{
		"cali0123456789a": true, "tunl0": true, "vxlan.calico": true, "vxlan-v6.calico": true, "flannel.1": true, "flannel-v6.1": true, "cni0": true, "veth01234567": true,
		"eth0": false, "eno1": false, "bond0": false, "vlan10": false,
	} {
		if got := slices.ContainsFunc(patterns, func(pattern string) bool { ok, _ := path.Match(pattern, link); return ok }); got != want {
			t.Errorf("%s is unmanaged: %t", link, got)
		}
	}
}
