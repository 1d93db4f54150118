//go:build e2e

package lab

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
)

// Three masters and two workers through the years: an upgrade, a reboot, the loss of every master, and a removal.
func TestUpgradeRebootAndRestore(t *testing.T) {
	queue(t, largeLane)
	c := olderCluster(t, s3Backup)
	defer c.explainOnFailure(t)
	c.step("upgrade", func(t *testing.T, c *cluster) {
		c.mirror.set(func() { c.mirror.corrupt = true })
		check(t, refused(c.firelay("update", "--yes"))("cannot fetch the new release", "wrong checksum", "nothing was changed"))
		c.mirror.set(func() { c.mirror.corrupt = false })
		finish := c.callThroughout(t)
		said := must(c.rebooting(t, "update", "--yes"))(t)
		finish()
		check(t, holds(said, "w1: draining", "w2: uncordoned", "saved a snapshot"))
		isUpgraded(t, c)
	})
	c.step("rolling reboot", func(t *testing.T, c *cluster) {
		before := c.bootIDs(t)
		finish := c.callThroughout(t)
		must(c.rebooting(t, "reboot", "--yes"))(t)
		finish()
		for i, id := range c.bootIDs(t) {
			if id == before[i] {
				t.Errorf("%s has not rebooted", c.nodes[i].name)
			}
		}
		check(t, gives(c.firelay("status", "--wait=5m"))("Healthy."))
	})
	c.step("blank masters from S3", blankMastersFromS3)
	c.step("masters are removed", mastersAreRemoved)
}

// It is killed while a master is cordoned and half changed.
func TestUpgradeKilled(t *testing.T) {
	queue(t, mediumLane)
	c := olderCluster(t, "{}")
	defer c.explainOnFailure(t)
	finish := c.callThroughout(t)
	reached, open := c.node("m3").gate(t, "kubelet.service")
	first := c.startUpdate(t)
	reached(first)
	first.kill()
	open()
	check(t, refused(c.firelay("status"))("m3"))
	said := must(c.rebooting(t, "update", "--yes", "--break-lock"))(t)
	finish()
	if strings.Contains(said, "saved a snapshot") {
		t.Error("the snapshot from before the upgrade was replaced")
	}
	isUpgraded(t, c)
}

const budgetedService = `
apiVersion: apps/v1
kind: Deployment
metadata: {name: shop}
spec:
  replicas: 2
  selector: {matchLabels: {app: shop}}
  template:
    metadata: {labels: {app: shop}}
    spec:
      containers:
        - name: web
          image: ` + workloadImage + `
          command: [busybox, sh, -c, "trap exit TERM; echo open >/index.html; busybox httpd -f -h / & wait"]
          readinessProbe: {httpGet: {port: 80}, periodSeconds: 2, timeoutSeconds: 10}
          lifecycle: {preStop: {sleep: {seconds: 10}}}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: shop}
spec: {minAvailable: 1, selector: {matchLabels: {app: shop}}}
---
apiVersion: v1
kind: Service
metadata: {name: shop}
spec: {type: NodePort, selector: {app: shop}, ports: [{port: 80, nodePort: 30080}]}`

// olderCluster boots the older release, and then renders the lab's own.
func olderCluster(t *testing.T, keys string) *cluster {
	t.Helper()
	check(t, stockOlder())
	c := newCluster(t, "kubernetes: {version: "+olderVersion+"}"+nodeList(false, "m1", "m2", "m3", "w1", "w2"))
	defer c.explainOnFailure(t)
	c.env = append(c.env, "LAB_S3_SECRET="+s3Secret)
	c.edit(t, keys)
	c.allowSSH(t)
	c.up(t, "m1", "m2", "m3", "w1", "w2")
	must(c.kubectlWith(budgetedService, "apply", "-f", "-"))(t)
	eventually(t, "the shop", func() error { return c.podsReady("default", "app=shop", 2) })
	check(t, gives(c.firelay("status", "--wait=5m"))(olderVersion, "Healthy."))
	c.edit(t, "kubernetes: {version: v1.34.3}")
	older := c.mirror.listed
	c.render(t)
	c.mirror.set(func() { c.mirror.listed = append(c.mirror.listed, older...) }) // A drain starts old pods on other nodes.
	return c
}

func isUpgraded(t *testing.T, c *cluster) {
	t.Helper()
	for _, n := range must(get[corev1.NodeList](c, "api/v1/nodes"))(t).Items {
		if version := n.Status.NodeInfo.KubeletVersion; !strings.HasPrefix(version, "v1.34.3") || n.Spec.Unschedulable {
			t.Errorf("%s runs %s, and its cordon is %t", n.Name, version, n.Spec.Unschedulable)
		}
	}
	for _, m := range c.masters() {
		check(t, holds(string(must(c.callMaster(m.name, http.MethodGet, "version", nil))(t)), "v1.34.3"))
	}
	check(t, gives(c.firelay("update", "--dry-run"))("Up to date: m1, m2, m3, w1, w2."))
	check(t, gives(c.firelay("etcd", "restore", "--dry-run", c.node("m1").root+"/var/lib/etcd-snapshots/before-upgrade.db"))("is whole"))
	t.Log(must(c.firelay("status", "--wait=5m"))(t))
}

func (c *cluster) bootIDs(t *testing.T) (ids []string) {
	t.Helper()
	for _, n := range c.nodes {
		ids = append(ids, must(n.run("cat /proc/sys/kernel/random/boot_id"))(t))
	}
	return ids
}

// callThroughout calls the shop and writes to the API, until the returned function is called. That one wants no
// call or write to have failed. Like a load balancer, the writer tries each master, and the caller enters by one
// that is not cordoned. The caller never tries again.
func (c *cluster) callThroughout(t *testing.T) (finish func()) {
	t.Helper()
	ctx, stop := context.WithCancel(t.Context())
	client := &http.Client{Timeout: 10 * time.Second, Transport: &http.Transport{DialContext: c.site.dial, DisableKeepAlives: true}}
	callShop := func() error {
		nodes, err := get[corev1.NodeList](c, "api/v1/nodes")
		if err != nil {
			return err
		}
		entry := nodes.Items[slices.IndexFunc(nodes.Items, func(n corev1.Node) bool { return !n.Spec.Unschedulable })].Name
		response, err := client.Get("http://" + address(entry) + ":30080")
		if err != nil {
			return err
		}
		defer response.Body.Close()
		text, err := io.ReadAll(response.Body)
		return errors.Join(err, holds(string(text), "open"))
	}
	eventually(t, "the shop's Service", callShop)
	run, written := serial.Add(1), 0
	write := func() error {
		written++
		return c.store(fmt.Sprintf("order-%d-%d", run, written))
	}
	var clients sync.WaitGroup
	var counts [2]int
	var failures [2]error
	for i, call := range []func() error{callShop, write} {
		clients.Go(func() {
			for ; ctx.Err() == nil; time.Sleep(500 * time.Millisecond) {
				counts[i]++
				if err := call(); err != nil {
					failures[i] = errors.Join(failures[i], fmt.Errorf("at %s: %w", time.Now().Format(time.TimeOnly), err))
				}
			}
		})
	}
	return func() {
		t.Helper()
		stop()
		clients.Wait()
		t.Logf("%d calls and %d writes", counts[0], counts[1])
		stored := strings.Count(must(c.kubectl("get", "configmaps", "-o", "name"))(t), fmt.Sprintf("order-%d-", run))
		if err := errors.Join(failures[:]...); err != nil || stored != written {
			t.Errorf("%d of %d writes are stored; these failed:\n%.2000v", stored, written, err)
		}
	}
}
