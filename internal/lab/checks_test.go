//go:build e2e

package lab

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/firelay-project/firelay/internal/certpem"
	"github.com/firelay-project/firelay/internal/upstream"
)

var (
	listedFlag = regexp.MustCompile(`(?m)^ {2,6}(?:-\w, )?--([\w-]+)`)
	listedGate = regexp.MustCompile(`(\w+)=true\|false \(\w+ - default=(\w+)\)`)
)

// render refuses what the table lacks, so the table must have all that the programs list.
func TestTheTableHasWhatTheProgramsList(t *testing.T) {
	queue(t, largeLane)
	table := upstream.Of(34)
	for component, program := range map[string]string{
		"apiServer": "kube-apiserver", "controllerManager": "kube-controller-manager", "scheduler": "kube-scheduler", "kubelet": "kubelet", "kubeProxy": "kube-proxy",
	} {
		help := must(run(time.Minute, "", conda(program), "--help"))(t)
		flags, gates := listedFlag.FindAllStringSubmatch(help, -1), listedGate.FindAllStringSubmatch(help, -1)
		if len(flags) < 40 || len(gates) < 100 {
			t.Errorf("%s lists only %d flags and %d gates", program, len(flags), len(gates))
		}
		for _, flag := range flags {
			if !table.Has("flag/"+component+"/"+flag[1]) && flag[1] != "help" {
				t.Errorf("the table lacks --%s of %s", flag[1], program)
			}
		}
		for _, gate := range gates {
			if got := table["gate/"+gate[1]]; got != gate[2] && (got == "" || component == "apiServer") { // Another may have a default of its own.
				t.Errorf("%s has %s=%s, and the table %q", program, gate[1], gate[2], got)
			}
		}
	}
}

// The name of the files' server resolves nowhere, so Ignition gets them through the proxy or not at all.
func TestIgnitionUsesTheProxy(t *testing.T) {
	queue(t, largeLane)
	c := newBareCluster(t, `
proxy: {https: "http://10.77.0.1:3128"}
trustedCAs: [files.crt]
userdata: {url: "https://example.com/upload"}
nodes: [{name: m1, role: master, platform: aws, fragments: [remote.bu]}]`)
	files := httptest.NewTLSServer(http.FileServer(http.Dir(c.path("out/userdata"))))
	defer files.Close()
	c.write(t, "files.crt", string(certpem.Encode(files.Certificate())))
	c.write(t, "remote.bu", "variant: flatcar\nversion: 1.1.0\nstorage: {files: [{path: /opt/remote, contents: {source: 'https://example.com/remote'}}]}")
	must(c.firelay("render"))(t)
	c.write(t, "out/userdata/remote", "through the proxy")
	c.site.serve(t, "10.77.0.1:3128", func(w http.ResponseWriter, r *http.Request) {
		server, err := new(net.Dialer).DialContext(r.Context(), "tcp", files.Listener.Addr().String())
		if err != nil {
			return
		}
		defer server.Close()
		if client, _, err := http.NewResponseController(w).Hijack(); err == nil {
			defer client.Close()
			fmt.Fprint(client, "HTTP/1.1 200 OK\r\n\r\n")
			go func() { _, _ = io.Copy(client, server) }()
			_, _ = io.Copy(server, client)
		}
	})
	root := must(ignite(c.site, freshRoot(t, "flatcar"), c.path("out/userdata/m1.json")))(t)
	check(t, holds(string(must(os.ReadFile(root+"/opt/remote"))(t)), "through the proxy"))
}

func TestVaultsLimitsAreNamed(t *testing.T) {
	queue(t, largeLane)
	c := newBareCluster(t, "pki: {validity: 300d, vault: {address: 'http://127.0.0.1:8200', mounts: {kubernetes: k8s, frontProxy: proxy, etcd: etcd}}}"+nodeList(false, "m1", "w1"))
	startVault(t, c, "k8s", "proxy", "etcd")
	must(c.vault("secrets", "tune", "-max-lease-ttl=768h", "k8s"))(t)
	says := func(command string) (string, error) {
		return run(time.Minute, c.dir, c.command("sh", "-c", "VAULT_AGENT_ADDR=http://127.0.0.1:1 "+tool("firelay")+" "+command+" 2>&1")...)
	}
	const cure = "vault secrets tune -max-lease-ttl=7200h k8s"
	for range 2 { // Also when Vault is not asked.
		said := must(says("render"))(t)
		if check(t, holds(said, "last 768h, not 7200h", cure)); strings.Contains(said, "expire soon") || strings.Count(said, "pki.") != 1 {
			t.Error(said)
		}
	}
	must(c.vault(strings.Fields(cure)[1:]...))(t)
	if said := must(says("certs renew"))(t); strings.Contains(said, "pki.") {
		t.Error(said)
	}

	for _, mount := range []string{"k8s", "proxy", "etcd"} {
		must(c.vault("write", mount+"/roles/slow", "not_before_duration=24h"))(t)
	}
	c.edit(t, "pki: {vault: {role: slow}}")
	check(t, refused(says("certs renew"))("shorten the role's not_before_duration"))
}
