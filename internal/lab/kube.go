//go:build e2e

package lab

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
)

const adminKubeconfig = "out/assets/auth/kubeconfig"

func (c *cluster) apiOf(master string) string {
	return "https://" + net.JoinHostPort(c.address(master), "6443")
}

// call asks each master in turn until one answers, as a load balancer would.
func (c *cluster) call(method, path string, body []byte) (answer []byte, err error) {
	err = errors.New("no master is on")
	for _, m := range c.masters() {
		if answer, err = c.callMaster(m.name, method, path, body); err == nil {
			break
		}
	}
	return answer, err
}

func (c *cluster) callMaster(name, method, path string, body []byte) ([]byte, error) {
	config, err := clientcmd.BuildConfigFromFlags("", c.path(adminKubeconfig))
	if err != nil {
		return nil, err
	}
	config.ServerName = "kubernetes"
	tlsConfig, err := rest.TLSConfigFor(config)
	if err != nil {
		return nil, err
	}
	client := &http.Client{Timeout: 10 * time.Second, Transport: &http.Transport{DialContext: c.site.dial, TLSClientConfig: tlsConfig, DisableKeepAlives: true}}
	request, err := http.NewRequest(method, c.apiOf(name)+"/"+path, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	request.Header.Set("Content-Type", "application/json")
	response, err := client.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	answer, err := io.ReadAll(response.Body)
	if response.StatusCode >= http.StatusBadRequest {
		return nil, fmt.Errorf("%s %s: %s", method, path, answer)
	}
	return answer, err
}

func get[T any](c *cluster, path string) (value T, err error) {
	answer, err := c.call(http.MethodGet, path, nil)
	if err == nil {
		err = json.Unmarshal(answer, &value)
	}
	return value, err
}

func (c *cluster) kubectl(args ...string) (string, error) { return c.kubectlWith("", args...) }

func (c *cluster) kubectlWith(input string, args ...string) (string, error) {
	server := "m1"
	for _, m := range c.masters() {
		if _, err := c.callMaster(m.name, http.MethodGet, "readyz", nil); err == nil {
			server = m.name
			break
		}
	}
	return runWith(patience, c.dir, []byte(input), c.site.command(append([]string{conda("kubectl"), "--kubeconfig=" + adminKubeconfig,
		"--cache-dir=.kube", "--server=" + c.apiOf(server), "--tls-server-name=kubernetes"}, args...)...)...)
}

// nodesReady needs a heartbeat after a time too, since Ready outlasts a node that died.
func (c *cluster) nodesReady(since time.Time, nodes []*node) error {
	for _, n := range nodes {
		if strings.HasPrefix(n.name, "e") {
			continue
		}
		object, err := get[corev1.Node](c, "api/v1/nodes/"+n.name)
		lease, leaseErr := get[coordinationv1.Lease](c, "apis/coordination.k8s.io/v1/namespaces/kube-node-lease/leases/"+n.name)
		if err := errors.Join(err, leaseErr); err != nil {
			return err
		}
		isReady := func(c corev1.NodeCondition) bool {
			return c.Type == corev1.NodeReady && c.Status == corev1.ConditionTrue
		}
		if !slices.ContainsFunc(object.Status.Conditions, isReady) || lease.Spec.RenewTime.Time.Before(since) {
			return fmt.Errorf("%s is not Ready", n.name)
		}
	}
	return nil
}

func (c *cluster) waitReady(t *testing.T) {
	t.Helper()
	start := time.Now()
	eventually(t, "every node Ready with no failed unit", func() (err error) {
		for _, m := range c.masters() {
			if _, err := c.callMaster(m.name, http.MethodGet, "readyz", nil); err != nil {
				return err
			}
		}
		if err := c.nodesReady(start, c.nodes); err != nil {
			return err
		}
		for _, n := range c.nodes {
			err = errors.Join(err, n.settled())
		}
		return err
	})
}

// pods leaves out failed ones, whose records a Deployment keeps beside their replacements.
// A kubelet fails a pod that arrives before it has seen its own node's label.
func (c *cluster) pods(namespace, selector string) ([]corev1.Pod, error) {
	list, err := get[corev1.PodList](c, "api/v1/namespaces/"+namespace+"/pods?labelSelector="+selector)
	return slices.DeleteFunc(list.Items, func(pod corev1.Pod) bool { return pod.Status.Phase == corev1.PodFailed }), err
}

// podsReady reports whether exactly so many pods match, all of them ready.
func (c *cluster) podsReady(namespace, selector string, count int) error {
	pods, err := c.pods(namespace, selector)
	if err == nil && len(pods) != count {
		return fmt.Errorf("%d pods match %s, not %d", len(pods), selector, count)
	}
	for _, pod := range pods {
		isReady := func(c corev1.PodCondition) bool { return c.Type == corev1.PodReady && c.Status == corev1.ConditionTrue }
		if pod.DeletionTimestamp != nil || !slices.ContainsFunc(pod.Status.Conditions, isReady) {
			return fmt.Errorf("the pod %s is not ready", pod.Name)
		}
	}
	return err
}

// deploy runs a web server that answers with its name, on a node or, with "", wherever it is scheduled.
func (c *cluster) deploy(t *testing.T, name, nodeName string) {
	t.Helper()
	selector := "{}"
	if nodeName != "" {
		selector = "{kubernetes.io/hostname: " + nodeName + "}"
	}
	manifest := fmt.Sprintf(`
apiVersion: apps/v1
kind: Deployment
metadata: {name: %s}
spec:
  selector: {matchLabels: {app: %[1]s}}
  template:
    metadata: {labels: {app: %[1]s, web: "yes"}}
    spec:
      nodeSelector: %s
      terminationGracePeriodSeconds: 1
      containers:
        - name: web
          image: %s
          command: [busybox, sh, -c, "trap exit TERM; echo started %[1]s; echo I am %[1]s >/index.html; busybox httpd -f -h / & wait"]`, name, selector, workloadImage)
	eventually(t, "creating "+name, func() error { return gives(c.kubectlWith(manifest, "apply", "-f", "-"))() })
	eventually(t, name+" running", func() error { return c.podsReady("default", "app="+name, 1) })
}

// logsAndExec shows that the API server reaches a kubelet, whose certificate it verifies.
func (c *cluster) logsAndExec(t *testing.T, name string) {
	t.Helper()
	eventually(t, "logs of "+name, func() error { return gives(c.kubectl("logs", "deploy/"+name))("started " + name) })
	eventually(t, "exec in "+name, func() error { return gives(c.exec(name, "cat", "/index.html"))("I am " + name) })
}

func (c *cluster) exec(name string, argv ...string) (string, error) {
	return c.kubectl(append([]string{"exec", "deploy/" + name, "--", "busybox"}, argv...)...)
}

const configMaps = "api/v1/namespaces/default/configmaps"

func (c *cluster) store(name string) error {
	_, err := c.call(http.MethodPost, configMaps, fmt.Appendf(nil, `{"metadata": {"name": %q}}`, name))
	if err != nil && strings.Contains(err.Error(), "AlreadyExists") { // An attempt that timed out went through.
		return nil
	}
	return err
}

func (c *cluster) has(name string) error {
	_, err := c.call(http.MethodGet, configMaps+"/"+name, nil)
	return err
}

// writeThroughout stores objects until the returned function is called. That one
// checks that none which the API acknowledged is lost.
func (c *cluster) writeThroughout(t *testing.T) (finish func()) {
	t.Helper()
	var acknowledged []string
	var longest time.Duration
	stop, stopped, run := make(chan struct{}), make(chan struct{}), serial.Add(1)
	go func() {
		defer close(stopped)
		for i, last := 0, time.Now(); ; i++ {
			if name := fmt.Sprintf("write-%d-%d", run, i); c.store(name) == nil {
				acknowledged, longest, last = append(acknowledged, name), max(longest, time.Since(last)), time.Now()
			}
			select {
			case <-stop:
				longest = max(longest, time.Since(last))
				return
			case <-t.Context().Done():
				return
			case <-time.After(500 * time.Millisecond):
			}
		}
	}()
	return func() {
		t.Helper()
		close(stop)
		<-stopped
		stored := must(get[corev1.ConfigMapList](c, configMaps))(t)
		for _, name := range acknowledged {
			if !slices.ContainsFunc(stored.Items, func(m corev1.ConfigMap) bool { return m.Name == name }) {
				t.Errorf("the acknowledged write %s is lost", name)
			}
		}
		if t.Logf("%d acknowledged writes; longest wait %s", len(acknowledged), longest.Round(time.Second/10)); len(acknowledged) == 0 {
			t.Error("no write was acknowledged")
		}
	}
}

func (c *cluster) waitForHeartbeats(t *testing.T, names ...string) {
	t.Helper()
	start := time.Now()
	eventually(t, fmt.Sprint("heartbeats of ", names), func() error { return c.nodesReady(start, each(c.nodes, names...)) })
}
