package config

import (
	"regexp"
	"slices"
	"strings"
)

const (
	criPlugin        = "io.containerd.grpc.v1.cri"
	criField         = "containerd.config.plugins." + criPlugin
	runcOptionsField = criField + ".containerd.runtimes.runc.options"
)

var pluginName = regexp.MustCompile(`^[^.]+(\.[^.]+){3,}$`)

func (r *report) runcOptions() Settings {
	return r.Containerd.Config.at("plugins", criPlugin, "containerd", "runtimes", "runc", "options")
}

func (r *report) validateContainerd() {
	settings := r.Containerd.Config
	if r.IsSet("containerd.config.version") && settings.integer("version", 0) != 2 {
		r.warnf("containerd.config.version", "firelay's own settings are in the layout of version 2, and containerd would ignore or refuse them; remove it")
	}
	if slices.ContainsFunc(settings.list("disabled_plugins"), func(name string) bool { return name == "cri" || name == criPlugin }) {
		r.errorf("containerd.config.disabled_plugins", "the kubelet needs the cri plugin; take it off the list")
	}
	for name, value := range settings.at("plugins") {
		switch field := "containerd.config.plugins." + name; {
		case value == nil:
		case !pluginName.MatchString(name):
			r.errorf(field, "containerd wants a plugin's full name, as one key; write one such as %s", criPlugin)
		case strings.HasPrefix(name, "io.containerd.cri.v1."):
			r.warnf(field, "is a name of version 3: containerd 1.7 ignores it, and 2 lets it and firelay's settings replace each other; put its keys under %s", criPlugin)
		}
	}
	cri := settings.at("plugins", criPlugin)
	if registry := cri.at("registry"); len(registry.at("mirrors")) > 0 && (!r.IsSet(criField+".registry.config_path") || registry.text("config_path") != "") {
		r.errorf(criField+".registry.mirrors", "containerd refuses this beside firelay's config_path, and would run no pod; use mirrors.registries")
	}
	for host := range cri.at("registry", "configs") {
		if cri.at("registry", "configs", host)["tls"] != nil && !r.IsSet(criField+".registry.config_path") {
			r.warnf(criField+".registry.configs."+host+".tls", "containerd 1.7 refuses this beside firelay's config_path; use trustedCAs")
		}
	}
	if cri["systemd_cgroup"] == true {
		r.warnf(criField+".systemd_cgroup", "is for an older runtime, and containerd 1.7 refuses it; remove it, since firelay uses systemd's cgroups already")
	}
	if name := cri.at("containerd").text("default_runtime_name"); name != "" && name != "runc" && cri.at("containerd", "runtimes", name) == nil && settings["imports"] == nil {
		r.errorf(criField+".containerd.default_runtime_name", "containerd would run no pod; define %s under runtimes", name)
	}
	if _, isBoolean := r.runcOptions()["SystemdCgroup"].(bool); !isBoolean && r.runcOptions()["SystemdCgroup"] != nil {
		r.errorf(runcOptionsField+".SystemdCgroup", "write true or false, without quotes")
	}
}
