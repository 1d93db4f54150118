package asset

import (
	"cmp"
	"encoding/base64"
	"fmt"
	"path"
	"strings"

	"github.com/firelay-project/firelay/config"
	"github.com/firelay-project/firelay/internal/encode"
	"github.com/firelay-project/firelay/internal/plan"
)

func (s *Set) nodeEnv(m *plan.Machine) []byte {
	e := encode.Env{"CLUSTER_NAME": string(s.Name), "NODE_ROLE": string(m.Role), "NODE_NAME": string(m.Name), "NODE_IP": ""}
	e["NODE_OS"], e["NODE_ARCH"] = string(m.OS.Name), string(m.Arch)
	if m.Pool {
		e["NODE_NAME"], e["NODE_POOL"] = "", string(m.Name)
	}
	if len(m.IP) > 0 {
		e["NODE_IP"] = m.IP[0].String()
	}
	return e.File()
}

func (s *Set) authorizedKeys(*plan.Machine) []byte {
	return []byte(encode.Join(s.SSH.AuthorizedKeys, "\n") + "\n")
}

func (s *Set) downloads(m *plan.Machine) (text []byte) {
	for _, d := range s.Downloads(m) {
		checksum := cmp.Or(s.checksums[d.URL], string(s.Source(d.ChecksumURL)))
		text = fmt.Appendln(text, strings.Join(append([]string{d.Name, string(s.Source(d.URL)), checksum, d.Folder}, d.Members...), " "))
	}
	return text
}

func (s *Set) sysctls(*plan.Machine) []byte {
	text := "net.ipv4.ip_forward=1\nnet.bridge.bridge-nf-call-iptables=1\nnet.bridge.bridge-nf-call-ip6tables=1\n"
	if s.Network.IPv6() {
		text += "net.ipv6.conf.all.forwarding=1\n"
	}
	return []byte(text)
}

func (s *Set) proxyEnv(m *plan.Machine) []byte {
	e := encode.Env{}
	for name, value := range map[string]string{
		"http_proxy": string(s.Proxy.HTTP), "https_proxy": string(s.Proxy.HTTPS), "no_proxy": strings.Join(s.NoProxy(m), ","),
	} {
		if value != "" {
			e[name], e[strings.ToUpper(name)] = value, value // Programs disagree on the case.
		}
	}
	return e.File()
}

func (s *Set) installEnv(m *plan.Machine) []byte {
	return encode.Env{
		"INSTALL_DISK": string(m.InstallDisk),
		"CONFIG_URL":   s.InstalledConfigURL(m),
		"REPORT_URL":   s.BootRoute(m, "installed"),
		"OS_CHANNEL":   string(m.OS.Channel),
		"OS_VERSION":   string(m.OS.Version),
		"OS_BOARD":     string(m.Arch) + "-usr",
		"OS_BASE_URL":  strings.TrimSuffix(string(s.OSImageFolder(m)), "/"+string(m.OS.Version)),
	}.File()
}

func (s *Set) containerdConfig(m *plan.Machine) []byte {
	cri := object{
		"sandbox_image": string(s.images["pause"]),
		"registry":      object{"config_path": "/etc/containerd/certs.d"},
		"containerd": object{"runtimes": object{"runc": object{
			"runtime_type": "io.containerd.runc.v2", "options": object{"SystemdCgroup": true},
		}}},
	}
	if m.OS.Name == config.CloudInit {
		cri["cni"] = object{"bin_dir": "/opt/cni/bin", "conf_dir": "/etc/cni/net.d"}
	} else {
		cri["enable_selinux"] = true
	}
	ours := object{"version": 2, "plugins": object{"io.containerd.grpc.v1.cri": cri}}
	if m.OS.Name == config.Flatcar { // As in its own config, which ours replaces.
		ours["oom_score"] = -999
	}
	return encode.TOML(encode.Overlay(ours, s.Containerd.Config))
}

func (s *Set) registryHosts() Tree {
	tree := Tree{}
	for registry, mirror := range s.Mirrors.Registries {
		host := object{"capabilities": []string{"pull", "resolve"}}
		if mirror.URL.Parsed().Path != "" {
			host["override_path"] = true
		}
		if mirror.Username != "" {
			pair := mirror.Username + ":" + s.Secret(mirror.Password)
			host["header"] = object{"Authorization": "Basic " + base64.StdEncoding.EncodeToString([]byte(pair))}
		}
		text := encode.TOML(object{"host": object{string(mirror.URL): host}})
		tree[path.Join(registry, "hosts.toml")] = File{text, mirror.Username != ""}
	}
	return tree
}
