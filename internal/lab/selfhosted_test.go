//go:build e2e

package lab

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"time"
)

func TestSelfHostedThreeMastersAndEtcd(t *testing.T) { selfHosted(t, "self-hosted", "m1", "m2", "m3") }
func TestSelfHostedThreeMasters(t *testing.T)        { selfHosted(t, "systemd", "m1", "m2", "m3") }
func TestSelfHostedOneMasterAndEtcd(t *testing.T)    { selfHosted(t, "self-hosted", "m1") }
func TestSelfHostedOneMaster(t *testing.T)           { selfHosted(t, "systemd", "m1") }

func selfHosted(t *testing.T, etcd string, masters ...string) {
	t.Helper()
	queue(t, map[int]lane{1: smallLane, 3: mediumLane}[len(masters)])
	// DNS and services are tested elsewhere, and cost time here.
	c := newCluster(t, fmt.Sprintf(`
controlPlane: {mode: self-hosted, schedulable: true}
etcd: {deployment: %s}
dns: {coreDNS: false}
kubernetes: {kubeProxy: {enabled: false, config: null}}`, etcd)+nodeList(false, masters...))
	defer c.explainOnFailure(t)
	c.allowSSH(t)
	c.start(t, masters...)

	// The first cut comes in the middle of the hand-over, when both forms run.
	eventually(t, "a hand-over in progress", func() error {
		return gives(c.node("m1").run("cat /proc/[0-9]*/environ 2>/dev/null | tr '\\0' '\\n' | grep FIRELAY_POD"))("hosted/kube-apiserver", "static/")
	})
	c.cutPower(t)
	waitHandedOver(t, c)
	check(t, c.has("first-write"))

	c.step("power cut", func(t *testing.T, c *cluster) {
		c.cutPower(t)
		waitHandedOver(t, c)
		check(t, c.has("first-write"))
	})
	c.step("scheduler scaled to zero", func(t *testing.T, c *cluster) {
		must(c.kubectl("-n", "kube-system", "scale", "deploy/kube-scheduler", "--replicas=0"))(t)
		eventually(t, "no scheduler", func() error { return c.podsReady("kube-system", "k8s-app=kube-scheduler", 0) })
		must(c.kubectl("-n", "kube-system", "scale", "deploy/kube-scheduler", fmt.Sprint("--replicas=", len(masters))))(t)
		c.deploy(t, "web", "")
		waitHandedOver(t, c)
	})
	if len(masters) > 1 {
		c.step("kubectl rolls a flag out", rollsFlagOut)
	} else {
		c.step("renew and update", selfHostedUpdate)
	}
}

func waitHandedOver(t *testing.T, c *cluster) {
	t.Helper()
	c.waitReady(t)
	components := []string{"kube-apiserver", "kube-controller-manager", "kube-scheduler"}
	if c.file["etcd"].(settings)["deployment"] == "self-hosted" {
		components = append(components, "etcd")
	}
	eventually(t, "the end of the hand-over", func() (err error) {
		for _, m := range c.masters() {
			static, readErr := os.ReadDir(m.root + "/etc/kubernetes/manifests")
			if static = slices.DeleteFunc(static, func(e os.DirEntry) bool { return e.Name() == "api-proxy.yaml" }); len(static) > 0 || readErr != nil {
				return fmt.Errorf("%s still has %v (%w)", m.name, static, readErr)
			}
		}
		for _, component := range components { // This counts the mirrors of static pods too.
			err = errors.Join(err, c.podsReady("kube-system", "component="+component, len(c.masters())))
		}
		return err
	})
}

func runsWithFlag(t *testing.T, c *cluster, flag string) {
	t.Helper()
	for _, m := range c.masters() {
		eventually(t, m.name+" running with "+flag, func() error {
			servers, err := m.run("pgrep -ax kube-apiserver")
			if strings.Count(servers, "\n") != 1 {
				return fmt.Errorf("not one API server:\n%s", servers)
			}
			return gives(servers, err)(flag)
		})
	}
}

func rollsFlagOut(t *testing.T, c *cluster) {
	finish := c.writeThroughout(t)
	must(c.kubectl("-n", "kube-system", "patch", "daemonset", "kube-apiserver", "--type=json",
		`-p=[{"op": "add", "path": "/spec/template/spec/containers/0/command/-", "value": "--event-ttl=2h"}]`))(t)
	runsWithFlag(t, c, "--event-ttl=2h")
	waitHandedOver(t, c)
	if longest := finish(); longest > 15*time.Second {
		t.Errorf("the API took no write for %s", longest)
	}
}

func selfHostedUpdate(t *testing.T, c *cluster) {
	old := presented(t, c, "m1", "2379")
	c.edit(t, "kubernetes: {apiServer: {extraArgs: {event-ttl: 3h}}}")
	check(t, gives(c.firelay("diff"))("30-kube-apiserver.yaml [update, restarts bootstrap.service]"))
	must(c.firelay("certs", "renew"))(t)
	must(c.firelay("update", "--yes"))(t)
	runsWithFlag(t, c, "--event-ttl=3h")
	waitHandedOver(t, c)
	if slices.Equal(old, presented(t, c, "m1", "2379")) {
		t.Error("etcd presents its old certificate")
	}
}
