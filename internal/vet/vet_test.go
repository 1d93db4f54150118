package vet_test

import (
	"os"
	"strings"
	"testing"

	tc "github.com/firelay-project/firelay/internal/testcluster"
)

func TestFlagsBesideOurs(t *testing.T) {
	const file = "/etc/kubernetes/audit-policy.yaml" // Any that the pod has.
	for keys, want := range map[string]string{
		"apiServer: {extraArgs: {authorization-config: " + file + "}}":                                       `error: 5:49: ...remove that with authorization-mode: ""`,
		"apiServer: {extraArgs: {authorization_config: " + file + ", authorization-mode: ''}}":               "",
		"apiServer: {extraArgs: {authorization-mode: ''}}":                                                   "error: every request would be allowed",
		"apiServer: {extraArgs: {authorization-mode: RBAC}}":                                                 "warning: replaces Node,RBAC",
		"apiServer: {extraArgs: {authorization-mode: 'Node,RBAC,Webhook'}}":                                  "error: no --authorization-webhook-config-file",
		"apiServer: {extraArgs: {oidc-issuer-url: 'https://id'}}":                                            "error: no --oidc-client-id",
		"apiServer: {extraArgs: {disable-admission-plugins: NodeRestriction}}":                               "error: firelay enables NodeRestriction",
		"apiServer: {extraArgs: {disable-admission-plugins: NodeRestriction, enable-admission-plugins: ''}}": "",
		"apiServer: {extraArgs: {etcd-servers: ''}}":                                                         "error: does not come up",
		"apiServer: {extraArgs: {allow-privileged: no}}":                                                     "warning: kube-proxy and the network's pods are refused",
		"apiServer: {extraArgs: {event-ttl: ''}}":                                                            "error: an empty value removes only one of firelay's",
		"apiServer: {extraArgs: {api-audiences: vault}}":                                                     "warning: add https://kubernetes.default.svc.cluster.local",
		"apiServer: {extraArgs: {tls-cipher-suites: TLS_AES_256_GCM_SHA384}}":                                "error: add TLS_ECDHE_ECDSA_WITH_AES_128_GCM_SHA256",
		"controllerManager: {extraArgs: {controllers: bootstrapsigner}}":                                     "warning: turns off every controller",
		"controllerManager: {extraArgs: {allocate-node-cidrs: true}}":                                        "error: has no range",
		"controllerManager: {extraArgs: {node-cidr-mask-size: 23}}":                                          "",
		"controllerManager: {extraArgs: {node-cidr-mask-size: 23}}\nnetwork: {plugin: flannel}":              "error: firelay's --node-cidr-mask-size-ipv4",
		"kubelet: {config: {clusterDNS: 10.96.0.10}}":                                                        "warning: cluster DNS is at 10.3.0.10",
		"kubelet: {extraArgs: {cluster-dns: 10.96.0.10}}":                                                    "warning: cluster DNS is at 10.3.0.10",
	} {
		t.Run(keys, func(t *testing.T) { tc.New(t, tc.Head+"  "+keys+tc.Nodes).Finds(want) })
	}
}

func withManifest(t *testing.T, text string) *tc.Cluster {
	t.Helper()
	return tc.New(t, tc.Head+"manifests: [app]"+tc.Nodes, "app/a.yaml", text)
}

func pod(hostPath, mount string) string {
	return "{apiVersion: v1, kind: Pod, metadata: {name: a}, spec: {containers: [{name: a, volumeMounts: [{name: v" + mount + "}]}], volumes: [{name: v, hostPath: {" + hostPath + "}}]}}"
}

func TestEveryObjectGetsTheSameChecksHoweverItIsWrapped(t *testing.T) {
	for object, want := range map[string]string{
		"{apiVersion: policy/v1beta1, kind: PodSecurityPolicy, metadata: {name: a}}":                      "error: has no PodSecurityPolicy in policy/v1beta1",
		"{apiVersion: extensions/v1beta1, kind: Ingress, metadata: {name: a}}":                            "error: write it for networking.k8s.io/v1",
		"{apiVersion: apps/v1, kind: Deploymnet, metadata: {name: a}}":                                    `error: did you mean "Deployment"?`,
		"{apiVersion: coordination.k8s.io/v1beta1, kind: LeaseCandidate, metadata: {name: a}}":            "error: is off by default",
		"{apiVersion: apiextensions.k8s.io/v1beta1, kind: CustomResourceDefinition, metadata: {name: a}}": "error: write it for apiextensions.k8s.io/v1",
		"{apiVersion: v1, kind: ConfigMap}":                                                               "error: needs apiVersion, kind and metadata.name",
		"{apiVersion: v1, kind: ConfigMap, metadata: {name: My_Map}}":                                     "error: not a name",
		"{apiVersion: v1, kind: ConfigMap, metadata: {name: a}, data: {on: on}}":                          "error: only text",
		"{apiVersion: v1, kind: ConfigMap, metadata: {name: a, namespace: b}}":                            "warning: no manifest makes the namespace b",
		"{apiVersion: v1, kind: Namespace, metadata: {name: a, namespace: b}}":                            "",
		"{apiVersion: example.com/v1, kind: Thing, metadata: {name: a}}":                                  "warning: no manifest defines Thing",
		"{apiVersion: crd.projectcalico.org/v1, kind: IPPool, metadata: {name: a}}":                       "",
		"{apiVersion: crd.projectcalico.org/v3, kind: IPPool, metadata: {name: a}}":                       "error: does not serve v3",
		"{apiVersion: apps/v1, kind: Deployment, metadata: {name: coredns, namespace: kube-system}}":      "warning: firelay's 60-coredns.yaml has this Deployment too",
		"{apiVersion: apps/v1, kind: DaemonSet, metadata: {name: cilium}}":                                "warning: set network.plugin: none",
		"{apiVersion: v1, kind: Service, metadata: {name: a}, spec: {clusterIP: 10.3.0.10}}":              "error: firelay's CoreDNS has 10.3.0.10",
		"{apiVersion: v1, kind: Service, metadata: {name: a}, spec: {ports: [{nodePort: 80}]}}":           "error: outside network.nodePortRange",
		pod("path: /usr/share/zoneinfo/UTC", ""):                                                          "",
		pod("path: /usr/lib/x, type: File", ""):                                                           "warning: is read-only on the nodes",
		pod("path: /usr/lib/x", ", readOnly: yes"):                                                        "",
		pod("path: /usr/lib/x, type: DirectoryOrCreate", ", readOnly: true"):                              "error: is read-only on the nodes",
	} {
		for _, wrapping := range []string{"%", "apiVersion: v1\nkind: List\nx: &a %\nitems: [{apiVersion: v1, kind: List, items: [{<<: *a}]}]"} {
			text := strings.Replace(wrapping, "%", object, 1)
			t.Run(text, func(t *testing.T) { t.Parallel(); withManifest(t, text).Finds(want) })
		}
	}
}

func TestManifestFiles(t *testing.T) {
	const namespace = "apiVersion: v1\nkind: Namespace\nmetadata: {name: a}\n"
	for text, want := range map[string]string{
		namespace + "metadata: {name: b}":                               `error: a.yaml:4:1: duplicate key, already set on line 3; keep one, or put "---"`,
		strings.Replace(namespace, "a}", "a, labels: {x: a, x: a}}", 1): "warning: duplicate key",
		namespace + "---\n" + namespace:                                 "warning: a.yaml:7:18: ...is also at app/a.yaml:1:1",
		namespace + "spec: {}\nspec: {}":                                "warning: duplicate key",
		"{apiVersion: apps/v1, kind: Deployment, metadata: {name: a}, spec: {template: {metadata: {annotations: {scrape: true}}}}}": "error: only text",
		strings.Replace(namespace, "a}", "a.b}", 1):                        "error: not a name that a Namespace",
		pod("path: /usr/bin, type: DirectoryOrCreate", ", readOnly: true"): "",
		"# nothing\n": "warning: holds no object",
		namespace + "---\n{apiVersion: v1, kind: SecretList, items: [{metadata: {name: s, namespace: a}}]}":              "",
		`{"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "a"}, "data": {"u": "http:\/\/x \uD83D\uDE80"}}`: "",
		"{apiVersion: apps/v1, kind: Deployment, metadata: {name: a}, spec: {replicas: 010}}":                            "warning: as octal",
		"{apiVersion: v1, kind: Pod, metadata: {name: a}, spec: {volumes: [{secret: {defaultMode: 400}}]}}":              "warning: write 0400",
		"{apiVersion: v1, kind: Pod, metadata: {name: a}, spec: {containers: [{args: [--gates=A=true,B=true]}]}}":        "warning: the comma",
	} {
		t.Run(text, func(t *testing.T) { withManifest(t, text).Finds(want) })
	}
	c := withManifest(t, "---\n"+`{"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "a", "labels": {"a\/b": "c"}}}`)
	c.Render()
	tc.Contains(t, c.Read("out/assets/manifests/user/0000-a.yaml"), `"a/b"`) // kubectl takes this one for YAML.
	for _, name := range []string{"app/.gitkeep", "app/.hidden.yaml", "app/sub/b.yaml.tpl", "other/c.yaml"} {
		c.Write(name, "")
	}
	tc.Check(t, os.Symlink("../other", c.Path("app/link")))
	c.Finds("warning: manifests[0]: .hidden.yaml, link, sub/b.yaml.tpl of app is not applied")
}
