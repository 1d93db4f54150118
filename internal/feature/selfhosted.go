package feature

import "github.com/firelay-project/firelay/internal/plan"

// selfHosted runs the control plane as workloads, which the keeper's bootstrap pods start.
// A bootstrap pod's manifest is a spare, so a change of it restarts nothing.
func selfHosted(p *plan.Plan) Feature {
	keeper := append(kubectlFiles(), "/opt/bin/firelay-keeper")
	api, manager, scheduler := apiServerPod(p), controllerManagerPod(p), schedulerPod(p)
	apiServers := api.daemonSet
	if len(p.Masters) == 1 { // Nothing could start the new pod once the only one is gone.
		apiServers = func(a *Assets) documents { return api.rolling(a, object{"maxUnavailable": 0, "maxSurge": 1}) }
	}
	return Feature{
		On:        p.SelfHosted(),
		Fragments: []Fragment{{File: "master/self-hosted", When: "self-hosted masters", For: masters}},
		Manifests: []Manifest{
			{Name: "30-" + api.name, Make: apiServers},
			{Name: "30-" + manager.name, Make: manager.deployment},
			{Name: "30-" + scheduler.name, Make: scheduler.deployment},
		},
		Units: []string{"firelay-keeper.service"},
		Readers: []Reader{
			unit("firelay-keeper.service", append([]string{nodeFile}, keeper...)...).runs("kubectl"),
			dropIn(BootstrapUnit, "10-self-hosted.conf", keeper...),
		},
		Healthy: Health{Workloads: []Workload{
			{Kind: DaemonSet, Name: api.name, Vital: true},
			{Kind: Deployment, Name: manager.name, Vital: true},
			{Kind: Deployment, Name: scheduler.name, Vital: true},
		}},
	}
}
