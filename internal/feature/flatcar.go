package feature

import (
	"github.com/firelay-project/firelay/config"
	"github.com/firelay-project/firelay/internal/plan"
)

// flatcar fits Flatcar Container Linux for Kubernetes.
func flatcar(p *plan.Plan) Feature {
	on := running(config.Flatcar)
	return Feature{
		On: true,
		Fragments: []Fragment{
			{File: "os/flatcar", When: "Flatcar masters and workers", For: on.and(kubelets)},
			{File: "os/flatcar-no-reboots", When: "Flatcar", For: on},
			{File: "os/flatcar-proxy", When: "Flatcar with a proxy", For: on.provided(p.Proxy.Enabled())},
		},
		Readers: proxied("update-engine.service"),
	}
}
