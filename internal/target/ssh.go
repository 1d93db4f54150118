package target

import (
	"fmt"
	"strings"

	"github.com/firelay-project/firelay/internal/encode"
	"github.com/firelay-project/firelay/internal/pki"
	"github.com/firelay-project/firelay/internal/plan"
)

// The files with which ssh reaches the nodes.
const (
	SSHConfigPath  = "site/ssh_config"
	KnownHostsPath = "site/known_hosts"
)

// SSHFiles returns those two for some machines.
func SSHFiles(p *plan.Plan, bundle *pki.Bundle, machines []*plan.Machine) Files {
	var knownHosts, sshConfig []byte
	for _, m := range machines {
		if m.Pool {
			continue
		}
		key := ""
		if p.HasHostKeys() {
			key = strings.TrimSpace(bundle.HostKeys[m.Name].Public)
		}
		if key != "" {
			knownHosts = fmt.Appendf(knownHosts, "%s %s\n", encode.Join(m.Hosts(), ","), key)
		}
		sshConfig = append(sshConfig, sshHost(p, m, key)...)
	}
	return Files{
		KnownHostsPath: knownHosts,
		SSHConfigPath:  fmt.Appendf(nil, "IgnoreUnknown KnownHostsCommand\n\n%sHost *\n  Include ~/.ssh/config\n", sshConfig),
	}
}

// sshHost names known_hosts from the cluster's folder. An absolute path would make
// the output depend on where it lies, so the key is also given by a command.
func sshHost(p *plan.Plan, m *plan.Machine, key string) []byte {
	// A node may be the bastion. It must not jump through itself, and a jump to its address finds its key.
	aliases := ""
	if host, _ := p.SSH.Bastion.HostAndPort(); p.IsBastion(m) && host != string(m.Name) {
		aliases = " " + host
	}
	text := fmt.Appendf(nil, "Host %s%s\n  HostName %s\n  User core\n  ForwardAgent no\n", m.Name, aliases, m.Host())
	if key != "" {
		text = fmt.Appendf(text, `  HostKeyAlias %s
  StrictHostKeyChecking yes
  UserKnownHostsFile out/%s
  KnownHostsCommand /bin/echo %[1]s %[3]s
`, m.Name, KnownHostsPath, key)
	}
	if p.SSH.Bastion != "" && !p.IsBastion(m) {
		text = fmt.Appendf(text, "  ProxyJump %s\n", p.SSH.Bastion)
	}
	return append(text, '\n')
}
