package plan

import (
	"fmt"

	"github.com/firelay-project/firelay/config"
)

// OSImage is the set of files that boot and install one OS release.
type OSImage struct {
	Publisher config.URL // The publisher's folder.
	Assets    string     // The same folder below the boot server's /assets.

	Kernel, Initrd string
	RootFS         string // Fedora CoreOS only.
	Disk           string // Flatcar only. Its signature lies beside it.
}

// BootsFromNetwork reports whether the boot server knows the machine.
func (p *Plan) BootsFromNetwork(m *Machine) bool {
	return p.Boot.URL != "" && !m.MAC.IsZero() && m.OS.Name != config.CloudInit
}

// OSImage returns the files that a machine boots from the network.
func (m *Machine) OSImage() OSImage {
	if m.OS.Name == config.FCOS {
		arch := map[config.Arch]string{config.AMD64: "x86_64", config.ARM64: "aarch64"}[m.Arch]
		prefix := fmt.Sprintf("fedora-coreos-%s-live-", m.OS.Version)
		kernel := "kernel."
		if m.OS.Version.Before("42") || m.OS.Version == "42.20250427.1.0" { // That one was built the old way.
			kernel = "kernel-"
		}
		return OSImage{
			Publisher: config.URL(fmt.Sprintf("https://builds.coreos.fedoraproject.org/prod/streams/%s/builds/%s/%s", m.OS.Channel, m.OS.Version, arch)),
			Assets:    "fedora-coreos",
			Kernel:    prefix + kernel + arch,
			Initrd:    prefix + "initramfs." + arch + ".img",
			RootFS:    prefix + "rootfs." + arch + ".img",
		}
	}
	return OSImage{
		Publisher: config.URL(fmt.Sprintf("https://%s.release.flatcar-linux.net/%s-usr/%s", m.OS.Channel, m.Arch, m.OS.Version)),
		Assets:    fmt.Sprintf("flatcar/%s-usr/%s", m.Arch, m.OS.Version),
		Kernel:    "flatcar_production_pxe.vmlinuz",
		Initrd:    "flatcar_production_pxe_image.cpio.gz",
		Disk:      "flatcar_production_image.bin.bz2",
	}
}

// OSImageFolder returns the URL of the folder from which a machine gets its OS.
func (p *Plan) OSImageFolder(m *Machine) config.URL {
	if p.Boot.LocalAssets {
		return p.Boot.URL + "/assets/" + config.URL(m.OSImage().Assets)
	}
	return m.OSImage().Publisher
}

// OSFiles lists the files of its OS image that a machine fetches.
func (m *Machine) OSFiles() []string {
	image := m.OSImage()
	switch {
	case image.RootFS != "":
		return []string{image.Kernel, image.Initrd, image.RootFS}
	case m.InstallDisk != "":
		return []string{image.Kernel, image.Initrd, image.Disk, image.Disk + ".sig"}
	}
	return []string{image.Kernel, image.Initrd}
}

// BootRoute returns the URL of one of the boot server's routes, for a machine.
func (p *Plan) BootRoute(m *Machine, route string) string {
	return fmt.Sprintf("%s/%s?mac=%s", p.Boot.URL, route, m.MAC)
}

// InstalledConfigURL is where an installer gets the config to put on disk.
func (p *Plan) InstalledConfigURL(m *Machine) string {
	return p.BootRoute(m, "ignition") + "&os=installed"
}
