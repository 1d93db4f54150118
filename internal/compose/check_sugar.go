package compose

import (
	"fmt"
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

// sugar refuses those keys on another system, whose disks they would wipe or fail to find.
func (k *checker) sugar() {
	for _, f := range k.shape.list {
		var s fedoraSugar
		if k.m.OS.Name == config.FCOS || !f.isUsers() || f.source.Decode(&s) != nil { // Butane has checked the types.
			continue
		}
		for field, used := range map[string]bool{
			"boot_device.mirror.devices": len(s.BootDevice.Mirror.Devices) > 0,
			"boot_device.luks.tang":      len(s.BootDevice.LUKS.Tang) > 0,
			"boot_device.luks.tpm2":      s.BootDevice.LUKS.TPM2,
			"grub.users":                 len(s.Grub.Users) > 0,
		} {
			if used {
				at := yamltext.Get(f.source, strings.Split(field, ".")...)
				k.problems = append(k.problems, config.Problem{
					Position: config.Position{File: f.file, Line: max(1, at.Line), Column: max(1, at.Column)}, Field: field,
					Message: fmt.Sprintf("this is for Fedora CoreOS's boot disk, and %s runs %s; keep this fragment to nodes with os: fcos, or spell the disks out under storage", k.m.Name, k.m.OS.Name),
				})
			}
		}
	}
}
