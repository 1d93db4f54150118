package target_test

import (
	"math/rand/v2"
	"reflect"
	"strings"
	"testing"

	"github.com/coreos/ignition/v2/config/v3_4"

	"github.com/firelay-project/firelay/internal/rootfs"
	tc "github.com/firelay-project/firelay/internal/testcluster"
)

// Each node has as much of the user's own data as the first release could fit. Our own files
// may grow, but never so that such a cluster file stops rendering. The lab boots the packed forms.
func TestUserDataThatOnceFittedStillDoes(t *testing.T) {
	noise := make([]byte, 9400)
	_, _ = rand.NewChaCha8([32]byte{}).Read(noise)
	for node, size := range map[string]int{
		"role: master, platform: openstack":             6750,
		"role: worker, platform: aws":                   4650,
		"role: master, platform: azure, os: cloud-init": 9400,
		"role: worker, platform: aws, os: cloud-init":   1450,
	} {
		c := tc.New(t, tc.Head+tc.Nodes+"  - {name: m2, role: master, ip: 192.0.2.12}\n  - {name: full, ip: 192.0.2.30, fragments: [own.bu], "+node+"}",
			"own.bu", tc.Butane+"storage: {files: [{path: /opt/own, contents: {local: own}}]}", "own", string(noise[:size]))
		if c.Render(); !strings.Contains(node, "cloud-init") {
			wrapper, _, err := v3_4.Parse([]byte(c.Read("out/userdata/full.json")))
			tc.Check(t, err)
			text, _ := rootfs.Contents(wrapper.Ignition.Config.Replace)
			inner, _, err := v3_4.Parse(text)
			if tc.Check(t, err); !reflect.DeepEqual(rootfs.Decode(inner), c.Node("full")) {
				t.Errorf("%s: the user-data makes another machine", node)
			}
		}
	}
}
