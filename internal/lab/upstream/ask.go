//go:build ignore

// Command ask prints what one component of Kubernetes takes. It is built against each release in turn.
package main

import (
	"fmt"
	"os"
	"strings"

	"github.com/spf13/pflag"
	"k8s.io/apiserver/pkg/util/feature"
	"k8s.io/component-base/featuregate"
	_ "k8s.io/component-base/logs/json/register"
	"k8s.io/component-base/version/verflag"
	apiserver "k8s.io/kubernetes/cmd/kube-apiserver/app"
	manager "k8s.io/kubernetes/cmd/kube-controller-manager/app"
	proxy "k8s.io/kubernetes/cmd/kube-proxy/app"
	scheduler "k8s.io/kubernetes/cmd/kube-scheduler/app"
	kubelet "k8s.io/kubernetes/cmd/kubelet/app/options"
	"k8s.io/kubernetes/pkg/controlplane"
	"k8s.io/kubernetes/pkg/kubeapiserver/options"
)

func main() {
	flags := pflag.NewFlagSet("", pflag.ContinueOnError)
	component := os.Args[1]
	switch component {
	case "apiServer":
		flags = apiserver.NewAPIServerCommand().Flags()
		printGates()
		for _, plugin := range options.NewAdmissionOptions().GenericAdmission.Plugins.Registered() {
			fmt.Printf("plugin/%s\t\n", plugin)
		}
		for version, enabled := range controlplane.DefaultAPIResourceConfigSource().GroupVersionConfigs {
			fmt.Printf("api/%s\t%t\n", version, enabled)
		}
	case "controllerManager":
		flags = manager.NewControllerManagerCommand().Flags()
		for _, name := range manager.KnownControllers() {
			fmt.Printf("controller/%s\t\n", name)
		}
		for alias := range manager.ControllerAliases() {
			fmt.Printf("controller/%s\t\n", alias)
		}
	case "scheduler":
		flags = scheduler.NewSchedulerCommand().Flags()
	case "kubeProxy":
		flags = proxy.NewProxyCommand().Flags()
		verflag.AddFlags(flags) // cobra adds it when the command runs.
	case "kubelet":
		settings, err := kubelet.NewKubeletConfiguration()
		if err != nil {
			panic(err)
		}
		kubelet.NewKubeletFlags().AddFlags(flags)
		kubelet.AddKubeletConfigFlags(flags, settings)
		kubelet.AddGlobalFlags(flags)
	}
	flags.VisitAll(func(f *pflag.Flag) {
		// kube-proxy takes in the global flags, and here the kubelet's cAdvisor has added to those.
		if name := strings.ReplaceAll(f.Name, "_", "-"); component != "kubeProxy" || name == f.Name || strings.HasSuffix(name, "-id-file") {
			fmt.Printf("flag/%s/%s\t%s\n", component, name, f.Value.Type())
		}
	})
}

func printGates() {
	gates := feature.DefaultMutableFeatureGate
	for name, spec := range gates.GetAll() {
		if spec.LockToDefault {
			fmt.Printf("gate/%s\tlocked %t\n", name, spec.Default)
		} else if spec.PreRelease != featuregate.PreAlpha {
			fmt.Printf("gate/%s\t%t\n", name, spec.Default)
		}
	}
	type dependent interface { // Since 1.35.
		Dependencies() map[featuregate.Feature][]featuregate.Feature
	}
	if gates, ok := gates.(dependent); ok {
		for name, needs := range gates.Dependencies() {
			for _, needed := range needs {
				fmt.Printf("needs/%s/%s\t\n", name, needed)
			}
		}
	}
}
