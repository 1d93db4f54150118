package feature

import (
	"cmp"
	"fmt"

	"github.com/firelay-project/firelay/config"
	"github.com/firelay-project/firelay/internal/plan"
)

// companions are the versions that go with a minor release of Kubernetes. etcd,
// CoreDNS and pause are kubeadm's, except that etcd must reach 3.6.11 before 3.7, and that
// our config needs 3.6 where kubeadm has 3.5.
type companions struct{ etcd, coreDNS, pause, openStack string }

var releases = map[int]companions{
	33: {"3.6.5", "v1.12.0", "3.10", "v1.33.1"},
	34: {"3.6.5", "v1.12.1", "3.10.1", "v1.34.1"},
	35: {"3.6.6", "v1.13.1", "3.10.1", "v1.35.0"},
	36: {"3.6.11", "v1.14.2", "3.10.2", "v1.36.0"},
	37: {"3.7.0", "v1.14.6", "3.10.2", "v1.36.0"},
}

func release(p *plan.Plan) companions { return releases[p.Kubernetes.Version.Minor] }

const kubernetesRegistry = "registry.k8s.io/"

// newImage returns the publisher's image, or the user's replacement.
func newImage(p *plan.Plan, name, reference string) Image {
	return Image{Name: name, Reference: cmp.Or(p.Images[name], config.Image(reference))}
}

func kubernetesImage(p *plan.Plan, name string) Image {
	return newImage(p, name, kubernetesRegistry+name+":"+p.Kubernetes.Version.String())
}

func kubernetesProgram(p *plan.Plan, name string, at Machines) Download {
	u := config.URL(fmt.Sprintf("https://dl.k8s.io/release/%s/bin/linux/{arch}/%s", p.Kubernetes.Version, name))
	return Download{Name: name, URL: u, ChecksumURL: u + ".sha256", Folder: "/opt/bin", For: at}
}
