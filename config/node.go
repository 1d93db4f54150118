package config

import (
	"errors"
	"strings"
)

// Node is a named machine.
type Node struct {
	Name        Name         `yaml:"name" jsonschema:"required" doc:"Host name and Kubernetes node name."`
	Role        Role         `yaml:"role" jsonschema:"required" doc:"What it runs. Masters run etcd too, unless there are etcd nodes or etcd is external."`
	IP          Addrs        `yaml:"ip" doc:"Its address, or one for each IP family. Without one, its name must resolve in DNS."`
	MAC         MAC          `yaml:"mac" doc:"MAC address of the card that boots from the network."`
	InstallDisk AbsolutePath `yaml:"installDisk" doc:"Disk to install to after a network boot. Without one, the node runs from RAM."`
	Link        Link         `yaml:"link" doc:"Static address, bond and VLAN, over the defaults in network.link."`
	Machine     `yaml:",inline"`
}

// Pool is a group of nameless workers that share one config.
type Pool struct {
	Name    Name `yaml:"name" jsonschema:"required" doc:"Name of the pool, and of its config."`
	MaxSize int  `yaml:"maxSize" doc:"The most nodes that it will have, to check that the pod range is large enough."`
	Machine `yaml:",inline"`
}

// Machine holds the settings that nodes and pools share.
type Machine struct {
	Arch      Arch              `yaml:"arch" default:"amd64" doc:"Processor architecture."`
	OS        *OS               `yaml:"os" doc:"Operating system, where it is not the cluster's."`
	Platform  Platform          `yaml:"platform" doc:"Cloud or hypervisor to write user-data for."`
	Labels    map[string]string `yaml:"labels" doc:"Labels of the Node. Those under node-role.kubernetes.io/ are set by firelay update."`
	Taints    []Taint           `yaml:"taints" doc:"Taints of the Node, as key=value:Effect."`
	Fragments []Path            `yaml:"fragments" doc:"Butane files, merged after those of the cluster and the role."`
}

// Roles holds settings by role.
type Roles struct {
	Master RoleSettings `yaml:"master" doc:"All masters."`
	Worker RoleSettings `yaml:"worker" doc:"All workers, pools included."`
	Etcd   RoleSettings `yaml:"etcd" doc:"All nodes with the etcd role."`
}

// Of returns the settings of one role.
func (r Roles) Of(role Role) RoleSettings {
	switch role {
	case RoleMaster:
		return r.Master
	case RoleEtcd:
		return r.Etcd
	default:
		return r.Worker
	}
}

// RoleSettings apply to all nodes of a role.
type RoleSettings struct {
	Fragments []Path `yaml:"fragments" doc:"Butane files, merged after those of the cluster."`
}

// Taint is a Kubernetes node taint. In the file, key=value:Effect also does.
type Taint struct {
	Key    string      `yaml:"key" jsonschema:"required" doc:"Its key."`
	Value  string      `yaml:"value" doc:"Its value."`
	Effect TaintEffect `yaml:"effect" jsonschema:"required" doc:"Its effect."`
}

// UnmarshalText reads the short form.
func (t *Taint) UnmarshalText(text []byte) error {
	pair, effect, ok := strings.Cut(string(text), ":")
	if !ok {
		return errors.New("write a taint as key=value:Effect, such as dedicated=db:NoSchedule")
	}
	key, value, _ := strings.Cut(pair, "=")
	t.Key, t.Value = strings.TrimSpace(key), strings.TrimSpace(value)
	return parseChoice(&t.Effect, strings.TrimSpace(effect))
}

func (t Taint) String() string {
	if t.Value == "" {
		return t.Key + ":" + string(t.Effect)
	}
	return t.Key + "=" + t.Value + ":" + string(t.Effect)
}

// Count returns the number of nodes with a role.
func (c *Cluster) Count(role Role) (n int) {
	for i := range c.Nodes {
		if c.Nodes[i].Role == role {
			n++
		}
	}
	return n
}

// EtcdRole returns the role of the nodes that run etcd, or "" if it is external.
func (c *Cluster) EtcdRole() Role {
	switch {
	case c.Etcd.External != nil:
		return ""
	case c.Count(RoleEtcd) > 0:
		return RoleEtcd
	}
	return RoleMaster
}
