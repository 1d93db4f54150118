package render_test

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/firelay-project/firelay/config"
	tc "github.com/firelay-project/firelay/internal/testcluster"
)

func clusterAt(t *testing.T, minor int, keys string) *tc.Cluster {
	t.Helper()
	return tc.New(t, strings.Replace(tc.Head, "v1.34.3", fmt.Sprintf("v1.%d.0", minor), 1)+keys+tc.Nodes)
}

func TestUpgradesTakeEtcdAlongItsPath(t *testing.T) {
	const leastBefore37 = 11 // The patch release of 3.6 that etcd's upgrade guide asks for.
	lastMinor, lastPatch := 6, 0
	for kubernetes := config.OldestMinor; kubernetes <= config.NewestMinor; kubernetes++ {
		c := clusterAt(t, kubernetes, "")
		c.Render()
		found := regexp.MustCompile(`etcd-v3\.(\d+)\.(\d+)-`).FindStringSubmatch(c.File("m1", "/etc/firelay/downloads"))
		minor, _ := strconv.Atoi(found[1])
		patch, _ := strconv.Atoi(found[2])
		if (minor != lastMinor || patch < lastPatch) && (minor != lastMinor+1 || minor == 7 && lastPatch < leastBefore37) {
			t.Errorf("1.%d takes etcd from 3.%d.%d to 3.%d.%d", kubernetes, lastMinor, lastPatch, minor, patch)
		}
		lastMinor, lastPatch = minor, patch
	}
}

func TestContainerdAdvice(t *testing.T) {
	for _, c := range []struct {
		flatcar string
		minor   int
		want    string
	}{
		{"4593.2.5", 35, ""},
		{"4593.2.5", 36, "a release with containerd 2.2"},
		{"4593.2.5", 37, "a release with containerd 2.3"},
		{"4459.2.0", 35, "a release with containerd 2.1"},
		{"4790.0.0", 36, ""},
		{"4790.0.0", 37, "a release with containerd 2.3"},
		{"9999.0.0", 37, ""},
	} {
		got := fmt.Sprint(clusterAt(t, c.minor, "os: {version: "+c.flatcar+"}").Render().Warnings)
		if !strings.Contains(got, c.want) || c.want == "" && strings.Contains(got, "containerd") {
			t.Errorf("Flatcar %s with 1.%d: %q, want %q", c.flatcar, c.minor, got, c.want)
		}
	}
}
