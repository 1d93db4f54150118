//go:build e2e

package lab

import (
	"errors"
	"fmt"
	"path/filepath"
	"strings"
	"sync"
)

var (
	vmPackages = rootPackages + ",udev,systemd-resolved,systemd-boot-efi,network-manager,libpam-systemd,gdisk,e2fsprogs,dosfstools"
	vmRoot     = versioned("vm", vmPackages)

	bootFiles  = filepath.Join(workDir, "os") // The lab's OS, as a network boot loads it.
	bootKernel = bootFiles + "/flatcar_production_pxe.vmlinuz"
	bootInitrd = bootFiles + "/flatcar_production_pxe_image.cpio.gz"
)

// labImage builds the lab's OS, and returns a disk that has it and has never booted.
// It is Debian with real Ignition in the initramfs. See testdata/vm.
var labImage = sync.OnceValues(func() (string, error) {
	if err := errors.Join(installHostPackages("squashfs-tools"), bootstrapRoot(vmRoot, vmPackages)); err != nil {
		return "", err
	}
	disk := filepath.Join(workDir, "os.raw")
	err := errors.Join(makeTemplate(vmRoot, "flatcar", bootFiles+"/flatcar"), makeTemplate(vmRoot, "fcos", bootFiles+"/fcos"), runAll(
		[]string{"cp", tool("ignition"), vmRoot + "/usr/bin"},
		[]string{"testdata/vm/build", vmRoot, kernelDir + "/unpacked", bootFiles},
		[]string{"truncate", "-s", diskSize, disk}))
	if err != nil {
		return "", err
	}
	const install = `console=ttyS0 quiet systemd.run="/usr/bin/flatcar-install -d /dev/vda" systemd.run_success_action=poweroff-immediate systemd.run_failure_action=poweroff-immediate`
	console, err := run(patience, "", append(qemu(disk), "-nic", "none", "-kernel", bootKernel, "-initrd", bootInitrd, "-append", install)...)
	if err == nil && !strings.Contains(console, "is installed") {
		err = fmt.Errorf("the lab's OS did not install:\n%s", console)
	}
	return disk, err
})
