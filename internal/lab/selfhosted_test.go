//go:build e2e

package lab

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
)

func TestSelfHostedThreeMastersAndEtcd(t *testing.T) { selfHosted(t, "self-hosted", "m1", "m2", "m3") }
func TestSelfHostedThreeMasters(t *testing.T)        { selfHosted(t, "systemd", "m1", "m2", "m3") }
func TestSelfHostedOneMasterAndEtcd(t *testing.T)    { selfHosted(t, "self-hosted", "m1") }
func TestSelfHostedOneMaster(t *testing.T)           { selfHosted(t, "systemd", "m1") }

func selfHosted(t *testing.T, etcd string, masters ...string) {
	t.Helper()
	queue(t, map[int]lane{1: smallLane, 3: mediumLane}[len(masters)])
	s := newScenario(t, func() *cluster {
		return newCluster(t, lean+fmt.Sprintf(`
controlPlane: {mode: self-hosted, schedulable: true}
etcd: {deployment: %s}
roles: {master: {fragments: [held.bu]}}`, etcd)+nodeList(false, masters...))
	}, func(c *cluster) {
		c.write(t, "held.bu", heldBootstrap)
		c.allowSSH(t)
		c.start(t, masters...)
		cutTheHandOverShort(t, c)
	})
	s.step("power cut", func(t *testing.T, c *cluster) {
		c.cutPower(t)
		waitHandedOver(t, c)
		check(t, c.has("first-write"))
	})
	s.step("scheduler scaled to zero", func(t *testing.T, c *cluster) {
		must(c.kubectl("-n", "kube-system", "scale", "deploy/kube-scheduler", "--replicas=0"))(t)
		eventually(t, "no scheduler", func() error { return c.podsReady("kube-system", "k8s-app=kube-scheduler", 0) })
		must(c.kubectl("-n", "kube-system", "scale", "deploy/kube-scheduler", fmt.Sprint("--replicas=", len(masters))))(t)
		c.deploy(t, "web", "")
		waitHandedOver(t, c)
	})
	if len(masters) > 1 {
		s.step("kubectl rolls a flag out", rollsFlagOut)
		s.step("wiped master rejoins", func(t *testing.T, c *cluster) {
			m2 := c.install(t, "m2", "ignition/m2.ign")
			check(t, os.WriteFile(m2.root+"/etc/lab-go", nil, 0o644))
			m2.powerOn(t)
			waitHandedOver(t, c)
			// A pod is ready once its member votes. etcd opens the client port after it has
			// published its name, and waits 7 s before it sends a lost proposal again.
			eventually(t, "m2's etcd serving clients", func() error { return gives(m2.run("firelay-etcd ctl endpoint health"))() })
			check(t, gives(m2.run("firelay-etcd ctl member list | grep -c ', started, .*, false$'"))("3"))
		})
	} else {
		s.step("renew and update", selfHostedUpdate)
	}
	s.step("blank machines are restored", func(t *testing.T, c *cluster) {
		check(t, c.store("before-the-loss"))
		must(c.firelay("etcd", "snapshot", "saved.db"))(t)
		c.scrap(t)
		for _, name := range masters {
			check(t, os.WriteFile(c.install(t, name, "ignition/"+name+".ign").root+"/etc/lab-go", nil, 0o644))
		}
		powerOn(t, c.nodes)
		c.awaitSSH(t, masters...)
		must(c.firelay("etcd", "restore", "saved.db", "--yes"))(t)
		check(t, c.has("before-the-loss"))
		waitHandedOver(t, c)
	})
}

// heldBootstrap keeps the self-hosted pods from being made until the test is ready for them.
const heldBootstrap = `
variant: flatcar
version: 1.1.0
systemd:
  units:
    - name: bootstrap.service
      dropins:
        - name: held.conf
          contents: |
            [Service]
            ExecStartPre=/bin/sh -c 'until [ -e /etc/lab-go ]; do sleep 0.2; done'
`

// cutTheHandOverShort cuts the power while both forms run. With no keeper, that state lasts.
func cutTheHandOverShort(t *testing.T, c *cluster) {
	t.Helper()
	onSomeMaster := func(markers ...string) {
		eventually(t, fmt.Sprint(markers, " on one master"), func() (err error) {
			for _, m := range c.masters() {
				if _, err = m.run("for marker in " + strings.Join(markers, " ") + "; do firelay-pods $marker | grep . || exit; done"); err == nil {
					break
				}
			}
			return err
		})
	}
	onSomeMaster("static/kube-apiserver", "static/kube-controller-manager", "static/kube-scheduler")
	for _, m := range c.masters() {
		must(m.run("systemctl stop firelay-keeper"))(t)
	}
	for _, m := range c.masters() {
		must(m.run("touch /etc/lab-go"))(t)
	}
	onSomeMaster("static/kube-apiserver", "hosted/kube-apiserver")
	c.cutPower(t)
	waitHandedOver(t, c)
	check(t, c.has("first-write"))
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
	eventually(t, "the rollout", func() error {
		pods, err := c.pods("kube-system", "k8s-app=kube-apiserver")
		if err != nil {
			return err
		}
		staying := slices.DeleteFunc(pods, func(pod corev1.Pod) bool {
			return pod.DeletionTimestamp != nil || pod.Status.Phase != corev1.PodRunning
		})
		if len(staying) < len(c.masters())-1 {
			fail(t, "the rollout took more than one API server away at once")
		}
		return gives(c.kubectl("-n", "kube-system", "rollout", "status", "--watch=false", "daemonset/kube-apiserver"))("successfully rolled out")
	})
	runsWithFlag(t, c, "--event-ttl=2h")
	waitHandedOver(t, c)
	finish()
}

// refusedServer fails as the API server's pods do when a kubelet has not yet seen its node's label.
const refusedServer = `
---
apiVersion: v1
kind: Pod
metadata: {generateName: refused-, namespace: kube-system, labels: {refused: ""}}
spec: {nodeName: m1, nodeSelector: {unseen: label}, containers: [{name: none, image: none}]}`

// failedServersGo has the DaemonSet adopt twenty. It would need hours to delete them, and does not roll until then.
func failedServersGo(t *testing.T, c *cluster) {
	t.Helper()
	const count = 20
	waitForFailed := func(want int) {
		eventually(t, fmt.Sprint(want, " failed pods"), func() error {
			failed, err := get[corev1.PodList](c, "api/v1/namespaces/kube-system/pods?labelSelector=refused&fieldSelector=status.phase=Failed")
			if err == nil && len(failed.Items) != want {
				return fmt.Errorf("there are %d", len(failed.Items))
			}
			return err
		})
	}
	must(c.kubectlWith(strings.Repeat(refusedServer, count), "create", "-f", "-"))(t)
	waitForFailed(count)
	must(c.kubectl("-n", "kube-system", "label", "pods", "-l", "refused", "k8s-app=kube-apiserver"))(t)
	waitForFailed(0)
}

func selfHostedUpdate(t *testing.T, c *cluster) {
	failedServersGo(t, c)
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
