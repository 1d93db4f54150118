package feature_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/firelay-project/firelay/internal/feature"
	"github.com/firelay-project/firelay/internal/plan"
	tc "github.com/firelay-project/firelay/internal/testcluster"
	"github.com/firelay-project/firelay/internal/yamltext"
)

func TestEachRoleFetchesItsOwnPrograms(t *testing.T) {
	job := tc.New(t, tc.Head+tc.Nodes+"  - {name: e1, role: etcd, ip: 192.0.2.31, arch: arm64}\n").Render()
	for i, want := range [][]string{{"kubelet", "kubectl", "cni-plugins"}, {"kubelet", "cni-plugins"}, {"etcd"}} {
		m := job.Plan.Machines[i]
		var got []string
		for _, d := range job.Features.Downloads(m) {
			got = append(got, d.Name)
			tc.Contains(t, string(d.URL), string(m.Arch))
		}
		if !slices.Equal(got, want) {
			t.Errorf("%s fetches %q, want %q", m.Name, got, want)
		}
	}
}

func TestAFeatureThatIsOffKeepsItsNamesAndAddsNothing(t *testing.T) {
	job := tc.New(t, tc.Head+"disable: [firewall]\nimages: {node-local-dns: example.com/cache:1}"+tc.Nodes).Render()
	if text := fmt.Sprint(job.Features.Images(), job.Features.Health()); strings.Contains(text, "node-local-dns") {
		t.Error(text)
	}
	if got := job.Features.PodDNS(); got != job.Plan.DNSService() {
		t.Errorf("pods ask %s", got)
	}
}

// Otherwise a broken add-on would go unseen, or a sound cluster would never count as healthy.
func TestTheWorkloadsAndImagesThatAreDeclaredAreThoseThatAreShipped(t *testing.T) {
	for _, keys := range []string{
		"",
		"  metricsServer: true\ndns: {nodeCache: true, autoscaler: true}\nnetwork: {plugin: flannel}",
		"network: {plugin: canal}\ncontrolPlane: {mode: self-hosted}\netcd: {deployment: self-hosted}",
		"network: {calico: {datastore: etcd, deployment: daemonset}}",
		"  cloudProvider: external\nopenstack: {authURL: 'https://example.com/v3', applicationCredentialID: a, applicationCredentialSecret: b}",
	} {
		c := tc.New(t, tc.Head+keys+tc.Nodes)
		features, master := c.Render().Features, c.Node("m1")
		var declared, shipped []string
		var everything string
		for _, w := range features.Health().Workloads {
			declared = append(declared, string(w.Kind)+"/"+w.Name)
		}
		for path, entry := range master.Entries {
			everything += string(entry.Data)
			if strings.HasPrefix(path, "/etc/kubernetes/addons/") {
				shipped = append(shipped, workloadsIn(t, entry.Data)...)
			}
		}
		slices.Sort(declared)
		slices.Sort(shipped)
		if !slices.Equal(declared, shipped) {
			t.Errorf("with %q\ndeclared %s\nshipped  %s", keys, declared, shipped)
		}
		for _, image := range features.Images() {
			tc.Contains(t, everything, string(image.Reference))
			everything = strings.ReplaceAll(everything, "image: "+string(image.Reference), "")
		}
		if _, rest, found := strings.Cut(everything, " image: "); found {
			t.Errorf("with %q no feature declares the image %.60s", keys, rest)
		}
	}
}

func workloadsIn(t *testing.T, manifest []byte) (names []string) {
	t.Helper()
	docs, err := yamltext.ParseAll(manifest)
	if err != nil {
		t.Fatal(err)
	}
	for _, doc := range docs {
		for _, o := range plan.ObjectsIn("", doc) {
			if kind := feature.WorkloadKind(o.Kind); kind == feature.DaemonSet || kind == feature.Deployment {
				names = append(names, o.Kind+"/"+o.Name)
			}
		}
	}
	return names
}
