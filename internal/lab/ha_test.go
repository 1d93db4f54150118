//go:build e2e

package lab

import (
	"crypto/sha256"
	"crypto/tls"
	"fmt"
	"net/http"
	"os"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
)

const staticLink = `link: {interface: eth0, subnet: [10.77.0.0/24, "fd00:77::/64"], gateway: [10.77.0.1, "fd00:77::1"], dns: 10.77.0.1}`

// Three masters and two workers, dual-stack, with static addresses and the firewall on.
func TestThreeMasters(t *testing.T) {
	queue(t, largeLane)
	s := newScenario(t, func() *cluster { return newCluster(t, threeMasters) }, func(c *cluster) {
		c.allowSSH(t)
		c.up(t, "m1", "m2", "m3", "w1", "w2")
	})
	s.step("workloads", workloads)
	s.step("firewall", firewall)
	s.step("guards", guards)
	s.step("any master may die", anyMasterMayDie)
	s.step("renew and update", renewAndUpdate)
	s.step("bad flag is put back", badFlagIsPutBack)
	s.step("wiped master rejoins", wipedMasterRejoins)
	s.step("snapshot restores", snapshotRestores)
	s.step("power cut", powerCut)
	s.step("new workers join", newWorkersJoin)
}

var threeMasters = `
network:
  podCIDR: [10.2.0.0/16, "fd00:2::/56"]
  serviceCIDR: [10.3.0.0/24, "fd00:3::/112"]
  nodeCIDR: [10.77.0.0/25, "fd00:77::/64"]
  firewall: true
  firewallAllow: {nodePorts: 10.77.0.200/32}
  ` + staticLink + `
ssh: {bastion: core@w1}
etcd: {keepSnapshots: 2}
pools: [{name: burst, platform: aws, maxSize: 2}]` + nodeList(true, "m1", "m2", "m3", "w1", "w2")

const webService = `
apiVersion: v1
kind: Service
metadata: {name: server}
spec:
  type: NodePort
  ipFamilyPolicy: RequireDualStack
  selector: {app: server}
  ports: [{port: 80, nodePort: 30080}]`

func serveAcrossNodes(t *testing.T, c *cluster) {
	t.Helper()
	c.deploy(t, "server", "w1")
	c.deploy(t, "client", "w2")
	must(c.kubectlWith(webService, "apply", "-f", "-"))(t)
	fetchFrom(t, c, "client", "server.default.svc.cluster.local")
}

func fetchFrom(t *testing.T, c *cluster, client, host string) {
	t.Helper()
	eventually(t, host+" from "+client, func() error {
		return gives(c.exec(client, "timeout", "5", "busybox", "wget", "-qO-", "http://"+host))("I am server")
	})
}

func workloads(t *testing.T, c *cluster) {
	serveAcrossNodes(t, c)
	c.logsAndExec(t, "server")
	addresses := must(get[corev1.Service](c, "api/v1/namespaces/default/services/server"))(t).Spec.ClusterIPs
	fetchFrom(t, c, "client", addresses[0])
	fetchFrom(t, c, "client", "["+addresses[1]+"]")
	for _, n := range c.nodes {
		eventually(t, n.name+" has a certificate from the cluster", func() error {
			return gives(n.run(`serial() { openssl x509 -noout -serial -in $1; }
				issued=$(serial /etc/kubernetes/kubelet/client.crt) && current=$(serial /var/lib/kubelet/pki/kubelet-client-current.pem) &&
				[ $issued != $current ] && echo rotated`))("rotated")
		})
	}
	check(t, gives(c.kubectl("get", "nodes", "-l", "node-role.kubernetes.io/control-plane", "-o", "jsonpath={.items[*].metadata.name}."))("m1 m2 m3."))
}

func firewall(t *testing.T, c *cluster) {
	serveAcrossNodes(t, c)
	outsider := func(octet int) namespace {
		ns := newNamespace(t)
		t.Cleanup(func() { check(t, ns.remove()) })
		c.site.plug(t, ns, fmt.Sprintf("52:54:00:77:01:%x", octet))
		ns.script(t, fmt.Sprintf("ip address add 10.77.0.%d/24 dev eth0 && ip link set eth0 up", octet))
		return ns
	}
	allowed, other := outsider(200), outsider(201)
	for _, probe := range []struct {
		from     namespace
		to, port string
		open     bool
	}{
		{c.site, "m1", "2379", true}, {c.site, "w1", "10250", true},
		{allowed, "m1", "6443", true}, {allowed, "m1", "22", true}, {allowed, "w1", "30080", true},
		{allowed, "m1", "2379", false}, {allowed, "m1", "2380", false}, {allowed, "w1", "10250", false}, {other, "w1", "30080", false},
	} {
		conn, err := probe.from.dial(t.Context(), "tcp", address(probe.to)+":"+probe.port)
		if err == nil {
			check(t, conn.Close())
		}
		if (err == nil) != probe.open {
			t.Errorf("%+v: %v", probe, err)
		}
	}
}

const asKubelet = "curl -sS --max-time 10 --cacert /etc/kubernetes/pki/ca.crt --cert /etc/kubernetes/kubelet/client.crt --key /etc/kubernetes/kubelet/client.key "

// inHandshake makes a refusal arrive as an alert. With TLS 1.3 it races the closing of the connection.
const inHandshake = "--tls-max 1.2 "

func guards(t *testing.T, c *cluster) {
	m1, w1 := c.node("m1"), c.node("w1")
	check(t, refused(w1.run("curl -sSk "+inHandshake+"https://10.77.0.11:2379/version"))("alert"))
	check(t, refused(w1.run(asKubelet+inHandshake+"-k https://10.77.0.11:2379/version"))("alert"))
	check(t, gives(m1.run("curl -sSk --cert /etc/kubernetes/pki/etcd-client.crt --key /etc/kubernetes/pki/etcd-client.key https://10.77.0.11:2379/version"))("etcdserver"))

	must(c.kubectl("create", "secret", "generic", "guarded", "--from-literal=word=swordfish"))(t)
	check(t, gives(w1.run(asKubelet+"https://127.0.0.1:6443/api/v1/namespaces/default/secrets/guarded"))("Forbidden", "system:node:w1"))
	check(t, gives(w1.run(asKubelet+`-X PATCH -H 'Content-Type: application/merge-patch+json' \
		-d '{"metadata": {"labels": {"node-role.kubernetes.io/control-plane": ""}}}' https://127.0.0.1:6443/api/v1/nodes/w1`))("not allowed to modify labels"))
	stored := must(m1.run("firelay-etcd ctl get /registry/secrets/default/guarded"))(t)
	if check(t, holds(stored, "k8s:enc:secretbox")); strings.Contains(stored, "swordfish") {
		t.Error("the Secret can be read in etcd")
	}

	check(t, gives(w1.run("curl -sSk https://10.77.0.22:10250/pods"))("Unauthorized"))
	check(t, refused(w1.run("curl -sS http://127.0.0.1:10255/pods"))("Failed to connect"))
	check(t, gives(m1.run("ps -o user= -C etcd"))("etcd"))
	check(t, holds(m1.read(t, "/var/log/kubernetes/audit.log"), `"name":"guarded"`))
}

func anyMasterMayDie(t *testing.T, c *cluster) {
	for _, m := range c.masters() {
		m.powerOff(t)
		eventually(t, "a write without "+m.name, func() error { return c.store("without-" + m.name) })
		c.waitForHeartbeats(t, "w1", "w2")
		m.powerOn(t)
		c.waitReady(t)
	}
	workersStayedReady(t, c)
}

// A moment of NotReady would have left an event.
func workersStayedReady(t *testing.T, c *cluster) {
	t.Helper()
	events := must(c.kubectl("get", "events", "--field-selector=reason=NodeNotReady,involvedObject.kind=Node", "-o", "jsonpath={.items[*].involvedObject.name}"))(t)
	if strings.Contains(events, "w") {
		t.Errorf("a worker was not Ready: %s", events)
	}
}

func powerCut(t *testing.T, c *cluster) {
	check(t, c.store("before-the-cut"))
	c.cutPower(t)
	c.waitReady(t)
	check(t, c.has("before-the-cut"))
	serveAcrossNodes(t, c)
}

func newWorkersJoin(t *testing.T, c *cluster) {
	sums := func() (list string) {
		for _, name := range []string{"m1", "m2", "m3", "w1", "w2", "burst"} {
			list += fmt.Sprintf("%x ", sha256.Sum256(must(os.ReadFile(c.path("out/ignition/"+name+".ign")))(t)))
		}
		return list
	}
	before := sums()
	c.addNode(t, nodeEntry(true, "w3"))
	c.addNode(t, "{name: debian, role: worker, ip: 10.77.0.24, os: cloud-init}")
	c.addNode(t, "{name: packed, role: worker, ip: 10.77.0.27, os: cloud-init, platform: aws}")
	if c.render(t); sums() != before {
		t.Error("adding workers changed another config")
	}
	seeded := func(name, form string) *node {
		const seed = "/var/lib/cloud/seed/nocloud"
		n := c.adopt(t, name, freshRoot(t, "debian"))
		check(t, runAll([]string{"install", "-D", c.path("out/userdata/" + name + ".yaml"), n.root + seed + "/user-data"}))
		check(t, os.WriteFile(n.root+seed+"/meta-data", []byte("instance-id: lab\n"), 0o644))
		check(t, holds(n.read(t, seed+"/user-data"), form))
		return n
	}
	debian, packed := seeded("debian", "#cloud-config"), seeded("packed", "MIME-Version")
	powerOn(t, []*node{debian, packed, c.install(t, "w3", "ignition/w3.ign"), c.install(t, "p1", "userdata/burst.json"), c.install(t, "p2", "userdata/burst.json")})
	c.waitReady(t)
	check(t, gives(debian.run("cloud-init status --wait; cloud-init schema --config-file /var/lib/cloud/seed/nocloud/user-data"))("status: done", "Valid"))
	check(t, gives(packed.run("cloud-init status --wait"))("status: done"))
	for _, name := range []string{"w3", "debian", "p1", "p2"} {
		c.deploy(t, "on-"+name, name)
		c.logsAndExec(t, "on-"+name)
	}
	check(t, gives(c.firelay("update", "--dry-run", "debian", "w3", "packed"))("Up to date: w3, debian, packed."))
	poolRequestsAreChecked(t, c)
}

// poolRequestsAreChecked asks, as a pool's node, for what is not its to have.
func poolRequestsAreChecked(t *testing.T, c *cluster) {
	t.Helper()
	const ask = `set -e; cd /tmp
ask() {
  request=$(openssl req -new -config <(printf '[req]\nstring_mask=default\ndistinguished_name=req\n') \
    -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout /dev/null -subj "/O=system:nodes/CN=system:node:$3" $5 | base64 -w0)
  curl -fsS --cacert /etc/kubernetes/pki/ca.crt "${login[@]}" -H 'Content-Type: application/json' https://127.0.0.1:6443/apis/certificates.k8s.io/v1/certificatesigningrequests \
    -d '{"metadata": {"name": "'$1'"}, "spec": {"signerName": "kubernetes.io/'$2'", "usages": ["digital signature", "'"$4"'"], "request": "'$request'"}}'
}
login=(-H "Authorization: Bearer $(sed -n 's/^ *token: //p' /etc/kubernetes/kubelet/kubeconfig)")
ask as-master kube-apiserver-client-kubelet m1 'client auth'
ask as-worker kube-apiserver-client-kubelet w1 'client auth'
login=(--cert /var/lib/kubelet/pki/kubelet-client-current.pem)
ask as-api kubelet-serving p1 'server auth' '-addext subjectAltName=DNS:p1,IP:10.3.0.1'`
	must(c.node("p1").run(ask))(t)
	eventually(t, "the approver's refusals", func() error {
		return gives(c.node("m1").run("journalctl -u firelay-approver"))("as-master stays pending: m1 is a named node", "as-worker stays pending: w1 is a named node", "as-api stays pending: 10.3.0.1 is not")
	})
	for _, name := range []string{"as-master", "as-worker", "as-api"} {
		if answer := must(c.call(http.MethodGet, "apis/certificates.k8s.io/v1/certificatesigningrequests/"+name, nil))(t); strings.Contains(string(answer), "Approved") {
			t.Errorf("%s was approved", name)
		}
	}
}

// presented returns the certificate that a port shows.
func presented(t *testing.T, c *cluster, name, port string) (der []byte) {
	t.Helper()
	conn := must(c.site.dial(t.Context(), "tcp", address(name)+":"+port))(t)
	defer conn.Close()
	// The server may then refuse us for having no certificate of our own.
	_ = tls.Client(conn, &tls.Config{InsecureSkipVerify: true, VerifyConnection: func(s tls.ConnectionState) error {
		der = s.PeerCertificates[0].Raw
		return nil
	}}).HandshakeContext(t.Context())
	return der
}
