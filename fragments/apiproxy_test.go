package fragments_test

import (
	"strings"
	"testing"

	"gopkg.in/yaml.v3"

	tc "github.com/firelay-project/firelay/internal/testcluster"
	"github.com/firelay-project/firelay/internal/testnode"
)

const (
	proxyConfig  = "/etc/kubernetes/api-proxy/haproxy.cfg"
	namedMasters = `
nodes:
  - {name: m1, role: master}
  - {name: m2.example.com, role: master}
  - {name: m3, role: master, ip: 192.0.2.13}
  - {name: w1, role: worker}
`
)

func TestNoMasterDependsOnHAProxysResolver(t *testing.T) {
	local, site := tc.New(t, tc.Head+namedMasters), tc.New(t, tc.Head+"controlPlane: {endpoint: api.example.com}"+namedMasters)
	local.Render()
	site.Render()
	for _, text := range []string{local.File("w1", proxyConfig), site.Read("out/site/haproxy.cfg")} {
		tc.Contains(t, text, " m1:6443 init-addr libc,none\n", " m2.example.com:6443 init-addr libc,none\n", " 192.0.2.13:6443\n",
			`"m1:6443" backup resolvers`, `"m1.${SEARCH3}:6443" backup resolvers`, `"m2.example.com:6443" backup resolvers`)
	}
	tc.Contains(t, local.File("w1", proxyConfig), "hard-stop-after")
	if strings.Contains(site.Read("out/site/haproxy.cfg"), "hard-stop-after") {
		t.Error("a reload of the site's load balancer would cut its connections")
	}
}

func TestTheProxyIsGivenTheSearchDomains(t *testing.T) {
	c := tc.New(t, tc.Head+namedMasters)
	c.Render()
	var pod struct {
		Spec struct{ Containers []struct{ Command []string } }
	}
	tc.Check(t, yaml.Unmarshal([]byte(c.File("w1", "/etc/kubernetes/manifests/api-proxy.yaml")), &pod))
	n := testnode.New(t)
	command := pod.Spec.Containers[0].Command
	n.Write("/test/start", n.Relocate(command[2]))
	n.Fake("haproxy", `echo "[$SEARCH1|$SEARCH2|$SEARCH3] $*"`)
	for line, want := range map[string]string{
		"":                        "[||]",
		"search a.test":           "[a.test||]",
		"search a.test b-c d_e f": "[a.test|b-c|d_e]",
		"search a.test,b.test":    "[||]", // haproxy would refuse the rest, and not start.
		"search .":                "[||]",
		"search a.test .b.test":   "[||]",
		"search a..test":          "[||]",
	} {
		n.Write("/etc/resolv.conf", line+"\nnameserver 192.0.2.53\n")
		tc.Contains(t, n.Must(`sh -c "$(</test/start)" `+strings.Join(command[3:], " ")), want+" -W -db -f "+proxyConfig)
	}
}

// An image that replaces haproxy's need not have one.
func TestTheProxyNeedsAShellOnlyForShortNames(t *testing.T) {
	c := tc.New(t, tc.Head+strings.Replace(namedMasters, "m1,", "m1.example.com,", 1))
	c.Render()
	tc.Contains(t, c.File("w1", "/etc/kubernetes/manifests/api-proxy.yaml"), "command:\n        - haproxy\n        - -W\n")
}

func TestShortNamesRenderForEveryOS(t *testing.T) {
	for _, os := range []string{"flatcar", "fcos", "cloud-init"} {
		c := tc.New(t, tc.Head+"os: {name: "+os+"}"+namedMasters)
		c.Render()
		tc.Contains(t, c.File("w1", "/etc/kubernetes/manifests/api-proxy.yaml"), "SEARCH1")
	}
}
