//go:build e2e

package lab

import (
	"os"
	"strings"
	"testing"
	"time"
)

// startVault runs a dev server on the site's loopback address, with a root CA on each mount.
func startVault(t *testing.T, c *cluster, mounts ...string) *daemon {
	t.Helper()
	c.env = append(c.env, "VAULT_ADDR=http://127.0.0.1:8200", "VAULT_TOKEN=root", "HOME="+c.dir)
	server := startDaemon(t, c.command(conda("vault"), "server", "-dev", "-dev-root-token-id=root", "-dev-no-store-token")...)
	eventually(t, "Vault", func() error { return gives(c.vault("secrets", "list"))("secret/") })
	for _, mount := range mounts {
		must(c.vault("secrets", "enable", "-path="+mount, "-max-lease-ttl=87600h", "pki"))(t)
		must(c.vault("write", mount+"/root/generate/internal", "common_name=vault "+mount, "key_type=ec", "ttl=8760h"))(t)
	}
	return server
}

func (c *cluster) vault(args ...string) (string, error) {
	return run(time.Minute, c.dir, c.command(append([]string{conda("vault")}, args...)...)...)
}

func TestVault(t *testing.T) {
	queue(t, largeLane)
	c := newBareCluster(t, "pki: {vault: {mounts: {kubernetes: k8s, frontProxy: proxy, etcd: etcd}}}"+nodeList(false, "m1", "w1"))
	server := startVault(t, c, "k8s", "proxy", "etcd")
	allow := func(mounts ...string) {
		policy := ""
		for _, mount := range mounts {
			policy += `path "` + mount + `/sign-verbatim" { capabilities = ["update"] }` + "\n"
		}
		c.write(t, "policy.hcl", policy)
		must(c.vault("policy", "write", "firelay", "policy.hcl"))(t)
	}
	for _, args := range []string{
		"audit enable file file_path=" + c.path("audit.log") + " log_raw=true",
		"auth enable userpass", "write auth/userpass/users/ops password=hunter2 policies=firelay",
		"auth enable approle", "write auth/approle/role/ci policies=firelay role_id=ci", "write auth/approle/role/ci/custom-secret-id secret_id=sesame",
	} {
		must(c.vault(strings.Fields(args)...))(t)
	}
	c.env = append(c.env, "VAULT_USERNAME=ops", "VAULT_PASSWORD=hunter2", "VAULT_ROLE_ID=ci", "VAULT_SECRET_ID=sesame")
	read := func(name string) string { return string(must(os.ReadFile(c.path(name)))(t)) }

	// A refusal part-way keeps what was signed.
	allow("k8s", "proxy")
	c.edit(t, "pki: {vault: {auth: userpass}}")
	check(t, refused(c.firelay("render"))("etcd/sign-verbatim", "permission denied"))
	_, admin, _ := strings.Cut(read("secrets.json"), `"admin"`)
	allow("k8s", "proxy", "etcd")
	must(c.firelay("render"))(t)
	check(t, holds(read("secrets.json"), `"admin"`+admin[:400]))

	c.edit(t, "pki: {vault: {auth: approle}}")
	check(t, gives(c.firelay("certs", "renew", "w1"))("Reissued w1/kubelet-client, w1/kubelet-server"))
	check(t, gives(run(time.Minute, c.dir, "sh", "-c", "cd out/assets/tls && openssl verify -CAfile ca.crt admin.crt && openssl x509 -noout -subject -in admin.crt"))("OK", "system:masters"))
	if audit := read("audit.log"); strings.Contains(audit, "PRIVATE KEY") || !strings.Contains(audit, "CERTIFICATE REQUEST") {
		t.Error("Vault should see signing requests, and no key")
	}

	server.kill()
	c.env = append(c.env, "VAULT_MAX_RETRIES=0")
	check(t, gives(c.firelay("render"))("Nothing changed"))
	store := read("secrets.json")
	c.addNode(t, nodeEntry(false, "w2"))
	check(t, gives(c.firelay("diff"))("New, to be booted: w2"))
	check(t, refused(c.firelay("render"))("connection refused"))
	check(t, holds(read("secrets.json"), store[strings.Index(store, `"leaves"`):strings.Index(store, `"hostKeys"`)]))
}
