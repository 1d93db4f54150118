package compose

import (
	"strings"

	"github.com/firelay-project/firelay/config"
	"github.com/firelay-project/firelay/internal/yamltext"
)

// fedoraSugar holds the keys that Butane expands into Fedora CoreOS's own partitions and boot files.
type fedoraSugar struct {
	BootDevice struct {
		Mirror struct{ Devices []any }
		LUKS   struct {
			Tang []any
			TPM2 bool
		}
	} `yaml:"boot_device"`
	Grub struct{ Users []any }
}

// sugar reports those keys on a machine without that disk, whose own they would wipe or fail to find.
func (k *checker) sugar(warning bool, message string) {
	for _, f := range k.shape.list {
		var s fedoraSugar
		if !f.isUsers() || f.source.Decode(&s) != nil { // Butane has checked the types.
			continue
		}
		for field, used := range map[string]bool{
			"boot_device.mirror.devices": len(s.BootDevice.Mirror.Devices) > 0,
			"boot_device.luks.tang":      len(s.BootDevice.LUKS.Tang) > 0,
			"boot_device.luks.tpm2":      s.BootDevice.LUKS.TPM2,
			"grub.users":                 len(s.Grub.Users) > 0,
		} {
			if at := yamltext.Get(f.source, strings.Split(field, ".")...); used {
				k.report(config.Position{File: f.file, Line: at.Line, Column: at.Column}, field, warning, "%s", message)
			}
		}
	}
}
