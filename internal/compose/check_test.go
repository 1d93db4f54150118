package compose_test

import (
	"strings"
	"testing"

	tc "github.com/firelay-project/firelay/internal/testcluster"
)

const fedora = "variant: fcos\nversion: 1.7.0\n"

func TestFragmentsThatBreakANode(t *testing.T) {
	const swap = "storage: {filesystems: [{device: /dev/disk/by-id/b, format: swap, with_mount_unit: true}]}"
	for _, test := range []struct{ keys, fragment, want string }{
		{"", swap, "error: a.bu:3:61: ...turns swap on"},
		{"  kubelet: {config: {failSwapOn: false}}", swap, ""},
		{"  kubelet: {extraArgs: {fail-swap-on: no}}", swap, ""},
		{"", strings.Replace(swap, "{", "{files: [{path: /etc/a, contents: {inline: '# failSwapOn: false'}}], ", 1), "error: turns swap on"},
		{"", "systemd: {units: [{name: var-s.swap, enabled: true}]}", "error: turns swap on"},
		{"", "storage: {files: [{path: /etc/systemd/zram-generator.conf, contents: {inline: '[zram0]'}}]}", "warning: seems to turn swap on"},
		{"", "storage: {files: [{path: /etc/fstab, append: [{inline: '/var/s none swap sw'}]}]}", "warning: seems to turn swap on"},
		{"", "systemd: {units: [{name: s.service, contents: \"[Service]\\nExecStart=swapon /var/s\"}]}", "warning: seems to turn swap on"},

		{"", "systemd: {units: [{name: docker.service, enabled: true}]}", "warning: a.bu:3:26: ...masked by the fragment fcos"},
		{"", "systemd: {units: [{name: docker.service, enabled: true, mask: false}]}", ""},
		{"", "systemd: {units: [{name: a.service, enabled: true, mask: true}]}", "warning: will not start"},
		{"", "systemd: {units: [{name: calico-node.service, mask: true}]}", ""},

		{"", "storage: {files: [{path: /etc/hostname, contents: {inline: a}}]}", "warning: m1 and w1 get the same contents"},
		{"", "storage: {files: [{path: /etc/hostname, mode: 0644}]}", ""},
		{"", "storage: {files: [{path: /etc/systemd/network/a.network, contents: {inline: 'Address=192.0.2.5/24'}}]}", "warning: each needs its own"},
		{"", "storage: {files: [{path: /etc/firelay/register.env, contents: {inline: ''}}]}", "warning: each needs its own"},

		{"", "storage: {directories: [{path: /var/a, mode: 1777}]}", "error: write 01777"},
		{"", "storage: {files: [{path: /var/a, mode: 440}]}", "error: write 0440"},
		{"", "storage: {files: [{path: /var/a, mode: 420}, {path: /var/b, mode: 457}, {path: /var/c, mode: 472}]}", ""},
		{"", "storage: {directories: [{path: /var/a, mode: 01777}]}", "error: sticky bit needs a newer Ignition spec"},
		{"", "storage: {trees: [{local: ., path: /var/a, file_mode: 0600}]}", "error: a.bu:3:44: storage.trees[0].file_mode: firelay's Butane is older"},
		{"", "passwd: {users: [{name: a, uid: 01000}]}", "warning: as octal"},
		{"", "x-a: &a {mdoe: 384}\nstorage: {files: [{<<: *a, path: /var/a}]}", "error: a.bu:3:10: storage.files[0].mdoe: Butane does not know"},
		{"", "x-a: &a [{path: /var/a, mode: 755}]\nstorage: {files: *a}", "error: a.bu:3:31: ...write 0755"},
		{"", "x-a: &a {config: {replace: {source: 'https://a'}}}\nignition: {<<: *a}", "error: would throw away"},
		{"", "x-a: &a {mode: 0600}\nx-b: {mode: 755}\nstorage: {files: [{<<: *a, path: /var/a}]}", ""},
	} {
		t.Run(test.fragment, func(t *testing.T) {
			t.Parallel()
			tc.New(t, tc.Head+test.keys+"\nos: fcos\nfragments: [a.bu]"+tc.Nodes, "a.bu", fedora+test.fragment).Finds(test.want)
		})
	}
}

func TestAFragmentMayBeJSON(t *testing.T) {
	c := withFragment(t, `{"variant": "fcos", "version": "1.7.0", "storage": {"files": [{"path": "\/etc\/a", "contents": {"inline": "1.7.0 \ud83d\ude80 \\/"}}]}}`)
	if c.Render(); c.File("w1", "/etc/a") != `1.7.0 🚀 \/` {
		t.Error(c.File("w1", "/etc/a"))
	}
}

func TestWhatMustDifferBetweenNodes(t *testing.T) {
	c := tc.New(t, tc.Head+"roles: {master: {fragments: [a.bu]}}"+tc.Nodes, "a.bu", file("{path: /etc/etcd/etcd.yaml, contents: {inline: 'name: m1'}}"))
	c.Finds("")
	c.Edit("nodes:\n", "nodes:\n  - {name: m2, role: master}\n  - {name: m3, role: master}\n")
	c.Finds("error: m2 and m3 get the same contents")
	c.Write("cluster.yaml", tc.Head+"pools: [{name: p, fragments: [a.bu]}]"+tc.Nodes)
	c.Write("a.bu", file("{path: /etc/hostname, contents: {inline: a}}"))
	c.Finds("warning: every node of the pool p")
	c.Edit("pools: [{name: p, fragments: [a.bu]}]", "roles: {worker: {fragments: [a.bu]}}")
	c.Write("a.bu", file("{path: /etc/ssh/ssh_host_ed25519_key, contents: {inline: a}}"))
	c.Finds("warning: put ssh-host-key under disable")
}

func TestFragmentsMustFitTheWayANodeBoots(t *testing.T) {
	const live, installed, mitigations = "os: fcos", "os: fcos, installDisk: /dev/disk/by-id/a", "kernel_arguments: {should_exist: [mitigations=off]}"
	formats := func(device, more string) string {
		return "storage: {filesystems: [{device: " + device + ", format: xfs, wipe_filesystem: true" + more + "}]}"
	}
	for _, test := range []struct{ node, fragment, want string }{
		{live, mitigations, `error: a.bu:3:35: ..."w2" runs from RAM`},
		{live, "kernel_arguments: {should_exist: [quiet], should_not_exist: [splash]}", ""},
		{live, "kernel_arguments: {should_not_exist: [quiet]}", "error: make boot.kernelArgs agree"},
		{"os: flatcar", mitigations, "warning: Flatcar cannot change kernel arguments"},
		{installed, mitigations, ""},
		{live, "storage: {disks: [{device: /dev/disk/by-id/coreos-boot-disk}]}", "error: has no boot disk"},
		{live, "boot_device: {luks: {tpm2: true}}", "warning: an installed system's boot disk"},
		{live, formats("/dev/disk/by-id/b", ""), "warning: erases this each time"},

		{installed, formats("/dev/disk/by-id/a", ""), `error: a.bu:3:34: ...erases the disk that "w2" is installed on`},
		{installed, "storage: {disks: [{device: /dev/disk/by-id/coreos-boot-disk, wipe_table: true}]}", "error: erases the disk"},
		{installed, "storage: {raid: [{name: a, level: raid1, devices: [/dev/disk/by-id/a, /dev/disk/by-id/b]}]}", "error: erases the disk"},
		{installed, "boot_device: {layout: x86_64, mirror: {devices: [/dev/disk/by-id/a, /dev/disk/by-id/b]}}", ""},
		{installed, formats("/dev/disk/by-id/a-part4", ""), `error: give one "label: root"`},
		{installed, formats("/dev/disk/by-id/a-part4", ", label: root"), ""},
		{installed, formats("/dev/disk/by-id/a-part5", ""), ""},
		{installed, formats("/dev/disk/by-id/a4", ""), ""},
		{installed, "storage: {disks: [{device: /dev/disk/by-id/a, partitions: [{number: 4, should_exist: false, wipe_partition_entry: true}]}]}", "error: root partition"},
		{installed, "storage: {disks: [{device: /dev/disk/by-id/a, partitions: [{number: 4, label: root, size_mib: 9000, wipe_partition_entry: true}]}]}", ""},
		{installed, formats("/dev/sdb", ""), "warning: may be the disk"},
		{"installDisk: /dev/disk/by-id/a", formats("/dev/disk/by-partlabel/USR-A", ""), "error: USR-A partition"},
	} {
		t.Run(test.node+" "+test.fragment, func(t *testing.T) {
			t.Parallel()
			nodes := strings.ReplaceAll(tc.Nodes, "}", ", platform: qemu}") + "  - {name: w2, role: worker, mac: 525400000001, fragments: [a.bu], " + test.node + "}"
			tc.New(t, tc.Head+"boot: {url: 'http://192.0.2.2', kernelArgs: [quiet]}"+nodes, "a.bu", fedora+test.fragment).Finds(test.want)
		})
	}
}

func TestIgnitionGetsTheProxyIfItFetches(t *testing.T) {
	c := withFragment(t, file("{path: /opt/x, contents: {inline: y}}"))
	c.Edit("fragments:", "proxy: {https: 'http://proxy:3128'}\nfragments:")
	if c.Render(); c.Node("w1").Rest.Ignition.Proxy.HTTPSProxy != nil {
		t.Error("a config that fetches nothing has grown")
	}
	c.Write("site/a.bu", file("{path: /opt/x, contents: {source: 'https://example.com/x'}}"))
	c.Finds("")
	c.Render()
	tc.Contains(t, c.Read("out/ignition/w1.ign"), `"httpsProxy":"http://proxy:3128"`, `"192.0.2.21"`)
	c.Write("site/a.bu", c.Read("site/a.bu")+"ignition: {proxy: {https_proxy: 'https://mine'}}")
	c.Render()
	tc.Contains(t, c.Read("out/ignition/w1.ign"), `"proxy":{"httpsProxy":"https://mine"}`)
}
