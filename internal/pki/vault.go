package pki

import (
	"cmp"
	"context"
	"crypto"
	"crypto/rand"
	"crypto/x509"
	"errors"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"github.com/hashicorp/vault/api"

	"github.com/firelay-project/firelay/config"
	"github.com/firelay-project/firelay/internal/certpem"
)

// vault asks Vault's PKI engines to sign. It connects on first use, and sends
// only signing requests.
type vault struct {
	ctx     context.Context
	cluster *config.Cluster
	connect func() (*api.Client, error)
	// warnings holds the text of each as a key.
	warnings sync.Map
}

func newVault(ctx context.Context, c *config.Cluster) *vault {
	v := &vault{ctx: ctx, cluster: c}
	v.connect = sync.OnceValues(v.login)
	return v
}

func (v *vault) login() (*api.Client, error) {
	settings := v.cluster.PKI.Vault
	options := api.DefaultConfig() // Reads VAULT_CACERT and the like.
	if settings.Address != "" {    // The library would put VAULT_AGENT_ADDR before it.
		options.AgentAddress = ""
	}
	options.Address = cmp.Or(string(settings.Address), options.AgentAddress, os.Getenv(api.EnvVaultAddress))
	if options.Address == "" {
		return nil, errors.New("the address of Vault is not known; set pki.vault.address or VAULT_ADDR")
	}
	client, err := api.NewClient(options)
	if err != nil {
		return nil, fmt.Errorf("setting up the Vault client: %w", err)
	}
	if settings.Auth == config.VaultToken {
		return client, useSavedToken(client)
	}
	route, body, err := v.loginRequest(settings)
	if err != nil {
		return nil, err
	}
	client.ClearToken()
	reply, err := client.Logical().WriteWithContext(v.ctx, route, body)
	if err != nil || reply == nil || reply.Auth == nil {
		return nil, fmt.Errorf("logging in to Vault with %s: %w", settings.Auth, cmp.Or(err, errors.New("it gave no token")))
	}
	client.SetToken(reply.Auth.ClientToken)
	return client, nil
}

func useSavedToken(client *api.Client) error {
	if home, err := os.UserHomeDir(); client.Token() == "" && err == nil {
		saved, _ := os.ReadFile(filepath.Join(home, ".vault-token")) // Its absence is reported below.
		client.SetToken(strings.TrimSpace(string(saved)))
	}
	if client.Token() == "" {
		return errors.New("there is no Vault token; set VAULT_TOKEN, or run `vault login`")
	}
	return nil
}

func (v *vault) loginRequest(settings *config.Vault) (route string, body map[string]any, err error) {
	route = path.Join("auth", cmp.Or(string(settings.AuthMount), string(settings.Auth)), "login")
	var problems config.Problems
	reveal := func(key string, credential config.Credential) string {
		value, err := v.cluster.Reveal(credential)
		if err != nil {
			problems = append(problems, v.cluster.Errorf("pki.vault."+key, "%v", err))
		}
		return value
	}
	if settings.Auth == config.VaultUserpass {
		route += "/" + reveal("username", settings.Username)
		body = map[string]any{"password": reveal("password", settings.Password)}
	} else {
		body = map[string]any{"role_id": reveal("roleID", settings.RoleID), "secret_id": reveal("secretID", settings.SecretID)}
	}
	return route, body, problems.Err()
}

// chain returns a mount's CA certificate, followed by its chain.
func (v *vault) chain(mount config.VaultPath) (string, error) {
	client, err := v.connect()
	if err != nil {
		return "", err
	}
	reply, err := client.Logical().ReadWithContext(v.ctx, string(mount)+"/cert/ca_chain")
	certs, err := certificatesIn(reply, err)
	if err != nil {
		return "", fmt.Errorf("reading the CA of Vault's mount %s: %w", mount, err)
	}
	return string(certpem.Encode(certs...)), nil
}

var vaultUsages = map[x509.ExtKeyUsage]string{x509.ExtKeyUsageServerAuth: "ServerAuth", x509.ExtKeyUsageClientAuth: "ClientAuth"}

// sign uses sign-verbatim, since Kubernetes takes a client's groups from the
// subject, which an ordinary role would overwrite.
func (v *vault) sign(mount config.VaultPath, template *x509.Certificate, key crypto.Signer) ([]byte, error) {
	client, err := v.connect()
	if err != nil {
		return nil, err
	}
	request, err := x509.CreateCertificateRequest(rand.Reader, &x509.CertificateRequest{
		Subject: template.Subject, DNSNames: template.DNSNames, IPAddresses: template.IPAddresses,
	}, key)
	if err != nil {
		return nil, err
	}
	usages := []string{"DigitalSignature"}
	if template.KeyUsage&x509.KeyUsageKeyEncipherment != 0 {
		usages = append(usages, "KeyEncipherment")
	}
	var extended []string
	for _, usage := range template.ExtKeyUsage {
		extended = append(extended, vaultUsages[usage])
	}
	// Vault shortens a ttl to its own limit, and refuses one that passes the CA's end.
	ttl := time.Until(template.NotAfter).Truncate(time.Second) - time.Minute
	route := path.Join(string(mount), "sign-verbatim", string(v.cluster.PKI.Vault.Role))
	reply, err := client.Logical().WriteWithContext(v.ctx, route, map[string]any{
		"csr": encodePEM("CERTIFICATE REQUEST", request), "ttl": max(ttl, time.Minute).String(), "key_usage": usages, "ext_key_usage": extended,
	})
	certs, err := certificatesIn(reply, err)
	if err != nil && strings.Contains(err.Error(), "notBefore") {
		return nil, fmt.Errorf("asking Vault at %s: %w; a certificate cannot start before its CA, so shorten the role's not_before_duration", route, err)
	} else if err != nil {
		return nil, fmt.Errorf("asking Vault at %s: %w", route, err)
	}
	for _, warning := range reply.Warnings {
		if !strings.Contains(warning, "maxTTL") { // That shows in the certificate, at every render.
			v.warnings.Store(fmt.Sprintf("Vault warns at %s: %s", route, warning), nil)
		}
	}
	return certs[0].Raw, nil
}

func certificatesIn(reply *api.Secret, err error) ([]*x509.Certificate, error) {
	if refusal, ok := errors.AsType[*api.ResponseError](err); ok {
		return nil, fmt.Errorf("status %d: %s", refusal.StatusCode, strings.Join(strings.Fields(strings.Join(refusal.Errors, "; ")), " "))
	} else if err != nil {
		return nil, err
	}
	if reply != nil {
		if text, _ := reply.Data["certificate"].(string); text != "" {
			return certpem.Parse([]byte(text))
		}
	}
	return nil, errors.New("it has no certificate; check that the mount is a PKI engine with a CA")
}
