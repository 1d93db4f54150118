package config

import (
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/firelay-project/firelay/internal/textfile"
)

// PKI says what keys are made and who signs certificates.
type PKI struct {
	KeyType  KeyType  `yaml:"keyType" default:"ecdsa" doc:"ECDSA P-256, or RSA with 2048 bits. CAs that exist keep their keys."`
	Validity Duration `yaml:"validity" default:"730d" doc:"Life of new leaf certificates and pool tokens. No leaf outlives its CA."`
	CA       *KeyPair `yaml:"ca" doc:"Your own CA for Kubernetes."`
	EtcdCA   *KeyPair `yaml:"etcdCA" doc:"Your own CA for etcd."`
	CalicoCA *KeyPair `yaml:"calicoCA" doc:"Your own CA for Calico's etcd."`
	Vault    *Vault   `yaml:"vault" doc:"Has Vault sign every certificate."`
}

// KeyPair names a CA's files.
type KeyPair struct {
	Cert Path `yaml:"cert" jsonschema:"required" doc:"PEM file with the CA's certificate, and its chain if it is an intermediate."`
	Key  Path `yaml:"key" jsonschema:"required" doc:"PEM file with its unencrypted key."`
}

// Vault describes a Vault server with PKI engines.
type Vault struct {
	Address   URL         `yaml:"address" doc:"Its URL. Default: VAULT_ADDR."`
	Auth      VaultAuth   `yaml:"auth" default:"token" doc:"How to log in. token uses VAULT_TOKEN or ~/.vault-token."`
	AuthMount VaultPath   `yaml:"authMount" doc:"Path of the auth method. Default: its name."`
	Username  Credential  `yaml:"username" default:"{env: VAULT_USERNAME}" doc:"User, for userpass."`
	Password  Credential  `yaml:"password" default:"{env: VAULT_PASSWORD}" doc:"Password, for userpass."`
	RoleID    Credential  `yaml:"roleID" default:"{env: VAULT_ROLE_ID}" doc:"Role ID, for approle."`
	SecretID  Credential  `yaml:"secretID" default:"{env: VAULT_SECRET_ID}" doc:"Secret ID, for approle."`
	Role      VaultPath   `yaml:"role" doc:"Role on each mount whose max_ttl and not_before_duration apply."`
	Mounts    VaultMounts `yaml:"mounts" jsonschema:"required" doc:"One PKI mount for each CA."`
}

// VaultMounts are the paths of the PKI engines.
type VaultMounts struct {
	Kubernetes VaultPath `yaml:"kubernetes" jsonschema:"required" doc:"Mount of the Kubernetes CA."`
	FrontProxy VaultPath `yaml:"frontProxy" jsonschema:"required" doc:"Mount of the front proxy's CA."`
	Etcd       VaultPath `yaml:"etcd" doc:"Mount of etcd's CA. Needed unless etcd is external."`
	Calico     VaultPath `yaml:"calico" doc:"Mount of the CA of Calico's etcd. Needed with that datastore."`
}

// Secrets says how the secrets store is kept.
type Secrets struct {
	Recipients []Recipient `yaml:"recipients" doc:"age or SSH public keys. With any, the store is secrets.age, encrypted to them all."`
}

// Credential is a secret and where to find it. In the file, plain text is the value itself.
type Credential struct {
	Value string `yaml:"value" doc:"The value itself."`
	Env   string `yaml:"env" doc:"Environment variable that holds it."`
	File  Path   `yaml:"file" doc:"File that holds it."`
}

// UnmarshalText reads the short form.
func (c *Credential) UnmarshalText(text []byte) error {
	*c = Credential{Value: string(text)}
	return nil
}

// String hides the value from logs.
func (Credential) String() string { return "(credential)" }

// IsZero reports whether the credential is not set.
func (c Credential) IsZero() bool { return c == Credential{} }

// Reveal returns a credential's value, from the environment or a file if need be.
func (c *Cluster) Reveal(credential Credential) (string, error) {
	value := credential.Value
	switch {
	case credential.Env != "":
		value = os.Getenv(credential.Env)
		if value == "" {
			return "", fmt.Errorf("the environment variable %s is not set; export it", credential.Env)
		}
	case credential.File != "":
		data, err := c.ReadFile(credential.File)
		if err != nil {
			return "", err
		}
		value = strings.TrimRight(string(textfile.Decode(data)), "\n")
		if value == "" {
			return "", fmt.Errorf("%s is empty; put the value in it", credential.File)
		}
	}
	if hasControl(value) {
		return "", errors.New("the value holds a line break or control character; keep it on one line")
	}
	return value, nil
}
