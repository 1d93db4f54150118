package support

import (
	"bytes"
	"compress/gzip"
	"context"
	"encoding/base64"
	"fmt"
	"io"
	"strings"
	"testing"

	"github.com/firelay-project/firelay/internal/plan"
	"github.com/firelay-project/firelay/internal/remote"
	tc "github.com/firelay-project/firelay/internal/testcluster"
	"github.com/firelay-project/firelay/internal/testremote"
)

func TestNoSecretGetsIntoTheArchive(t *testing.T) {
	c := tc.New(t, tc.Head+`# The old password was hunter1.
x-unused: hunter2
x-login: &login "hunter\x33"
mirrors: {registries: {docker.io: {url: "https://mirror.example", username: me, password: *login}}}
etcd: {backup: {s3: {url: "https://s3.example/b", accessKey: hunter4, secretKey: {file: key}}}}
proxy: {https: "http://me:hunter6@proxy.example:3128"}
pools: [{name: burst, platform: aws}]`+tc.Nodes, "key", "hunter5\n")
	job := c.Render()
	bundle := job.State.Bundle
	key, token := bundle.ServiceAccountKey, bundle.Tokens["burst"].Secret
	scrubber := NewScrubber(job.Plan, bundle)
	var zipped bytes.Buffer
	archive := New(&zipped, scrubber)
	text, err := scrubber.YAML([]byte(c.Read("cluster.yaml")))
	tc.Check(t, err)
	archive.Add("cluster.yaml", text)

	silent := archive.AddNodes(t.Context(), testremote.Runner(func(_ context.Context, m *plan.Machine, c remote.Command) (string, error) {
		if !m.IsMaster() {
			return "", testremote.Failure("no route to host")
		}
		for name, text := range map[string]string{
			"journals/a.log": "started with hunter5 and " + token + "\n" + key + "still here\n" + key[:len(key)/2],
			"files/a.yaml":   "kind: Secret\ndata: {word: hunter7}\n", "../outside": "hunter8",
		} {
			fmt.Fprintf(c.Output, "%s\t%s\n", name, base64.StdEncoding.EncodeToString([]byte(text)))
		}
		return "", nil
	}), job.Plan.Machines[:2], nil)
	tc.Check(t, archive.Close())
	reader, err := gzip.NewReader(&zipped)
	tc.Check(t, err)
	packed, err := io.ReadAll(reader)
	tc.Check(t, err)
	tc.Contains(t, fmt.Sprint(silent, string(packed)), "[w1]", "nodes/w1/error.txt", "no route to host", "still here", "192.0.2.11", "mirror.example")
	for _, secret := range []string{"hunter", token, strings.Split(key, "\n")[1]} {
		if i := bytes.Index(packed, []byte(secret)); i >= 0 {
			t.Errorf("the archive has %.20q", packed[i:])
		}
	}
}
