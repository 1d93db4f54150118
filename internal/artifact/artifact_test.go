package artifact_test

import (
	"crypto/sha256"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path"
	"strings"
	"testing"

	"github.com/firelay-project/firelay/config"
	"github.com/firelay-project/firelay/internal/artifact"
	tc "github.com/firelay-project/firelay/internal/testcluster"
)

// publishers stands in for every publisher, without a socket. A file's contents are its name and a suffix.
type publishers struct{ claimed, served string }

func (p publishers) RoundTrip(r *http.Request) (*http.Response, error) {
	w, name := httptest.NewRecorder(), path.Base(r.URL.Path)
	if file, ok := strings.CutSuffix(name, ".sha256"); ok {
		fmt.Fprintf(w, "%x", sha256.Sum256([]byte(file+p.claimed)))
	} else if file = "etcd-v3.6.5-linux-amd64.tar.gz"; name == "SHA256SUMS" {
		fmt.Fprintf(w, "%064d  other.zip\n%x  %s\n", 0, sha256.Sum256([]byte(file+p.claimed)), file)
	} else {
		fmt.Fprint(w, name+p.served)
	}
	return w.Result(), nil
}

func pin(t *testing.T, c *tc.Cluster, from publishers) error {
	t.Helper()
	job := c.Job()
	tc.Check(t, job.Load(t.Context()))
	return job.Pin(t.Context(), &artifact.Pinner{
		Plan: job.Plan, Downloads: job.Features.AllDownloads(),
		Client: &http.Client{Transport: from}, MirrorDir: c.Path("mirror"), AssetsDir: c.Path("assets"), Report: func(string, config.URL) {},
	})
}

func TestPinFillsAMirrorThatNodesCanUse(t *testing.T) {
	c := tc.New(t, tc.Head+"mirrors: {files: 'http://mirror'}\nboot: {url: 'http://boot', localAssets: true}"+tc.Nodes+"  - {name: w2, role: worker, arch: arm64, mac: 525400000001}")
	tc.Contains(t, c.Render().Warnings.Error(), "run `firelay artifacts pin`")
	tc.Check(t, pin(t, c, publishers{}))
	c.Render()
	for line := range strings.Lines(c.File("m1", "/etc/firelay/downloads") + c.File("w2", "/etc/firelay/downloads")) {
		f := strings.Fields(line)
		if sum := sha256.Sum256([]byte(c.Read(strings.TrimPrefix(f[1], "http://")))); fmt.Sprintf("%x", sum) != f[2] {
			t.Errorf("the mirror does not fit: %s", line)
		}
	}
	const kernel = "assets/flatcar/arm64-usr/4593.2.5/flatcar_production_pxe.vmlinuz"
	tc.Contains(t, c.Read("out/matchbox/profiles/w2.json"), "http://boot/"+kernel)
	tc.Contains(t, c.Read(kernel), "vmlinuz")

	lock := c.Read("firelay.lock")
	if err := pin(t, c, publishers{"2", "2"}); err == nil || !strings.Contains(err.Error(), "but firelay.lock has") || c.Read("firelay.lock") != lock {
		t.Errorf("a pinned checksum must not change: %v", err)
	}
}

func TestADamagedDownloadIsNotKept(t *testing.T) {
	c := tc.New(t, tc.Head+tc.Nodes)
	err := pin(t, c, publishers{served: "damaged"})
	left, _ := os.ReadDir(c.Path("mirror/dl.k8s.io/release/v1.34.3/bin/linux/amd64"))
	if err == nil || !strings.Contains(err.Error(), "does not have the publisher's checksum") || len(left) > 0 {
		t.Errorf("%v; left %v", err, left)
	}
}
