package feature

import (
	"github.com/firelay-project/firelay/config"
	"github.com/firelay-project/firelay/internal/plan"
)

// cloudInit gives Debian and Ubuntu what a container OS has built in.
func cloudInit(*plan.Plan) Feature {
	return Feature{
		On:        true,
		Fragments: []Fragment{{File: "os/cloud-init", When: "cloud-init", For: running(config.CloudInit)}},
		Readers:   []Reader{unit("firelay-debian.service", "/opt/bin/firelay-debian", proxyFile).early()},
	}
}
