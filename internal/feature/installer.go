package feature

import (
	"strings"

	"github.com/firelay-project/firelay/config"
	"github.com/firelay-project/firelay/internal/encode"
	"github.com/firelay-project/firelay/internal/plan"
)

// installer writes the OS and a node's config to disk, as the first stage of a network boot.
func installer(*plan.Plan) Feature {
	return Feature{
		On: true,
		Fragments: []Fragment{
			{File: "install/install-flatcar", When: "Flatcar nodes with an installDisk", For: running(config.Flatcar), Stage: Installer},
			{File: "install/install-fcos", When: "Fedora CoreOS nodes with an installDisk", For: running(config.FCOS), Stage: Installer},
		},
		Own: Files{"install.env": installEnv},
	}
}

func installEnv(a *Assets, m *plan.Machine) []byte {
	p := a.plan
	return encode.Env{
		"INSTALL_DISK": string(m.InstallDisk),
		"CONFIG_URL":   p.InstalledConfigURL(m),
		"REPORT_URL":   p.BootRoute(m, "installed"),
		"OS_CHANNEL":   string(m.OS.Channel),
		"OS_VERSION":   string(m.OS.Version),
		"OS_BOARD":     string(m.Arch) + "-usr",
		"OS_BASE_URL":  strings.TrimSuffix(string(p.OSImageFolder(m)), "/"+string(m.OS.Version)),
	}.File()
}
