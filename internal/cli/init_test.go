package cli

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/firelay-project/firelay/config"
	tc "github.com/firelay-project/firelay/internal/testcluster"
)

func TestANewClusterIsNamedAfterItsFolder(t *testing.T) {
	for folder, want := range map[string]config.Name{
		"prod": "prod", "My Cluster_2.old": "my-cluster-2-old", "Zürich": "zurich", "集群": "cluster", "null": "null", "007": "007",
		strings.Repeat("a", 62) + "-b": config.Name(strings.Repeat("a", 62)),
	} {
		file := filepath.Join(t.TempDir(), folder, "cluster.yaml")
		tc.Check(t, writeStarter(file))
		c, problems := config.Load(file)
		if len(problems) > 0 || c.Name != want || c.Network.ServiceCIDR[0].Bits() >= 24 {
			t.Errorf("%s: %v, %q, %s", folder, problems, c.Name, c.Network.ServiceCIDR)
		}
	}
}
