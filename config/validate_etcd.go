package config

import (
	"slices"
	"strconv"
	"strings"
	"time"
)

func (r *report) validateEtcd() {
	if external := r.Etcd.External; external != nil {
		r.refuse("with an external etcd", "etcd.deployment", "etcd.config", "etcd.keepSnapshots", "etcd.backup", "pki.etcdCA", "pki.vault.mounts.etcd")
		r.validateEtcdURLs("etcd.external.endpoints", external.Endpoints)
		if r.Count(RoleEtcd) > 0 {
			r.errorf("etcd.external", "there are also nodes with the etcd role; use one or the other")
		}
		return
	}
	if r.Etcd.KeepSnapshots < 1 {
		r.errorf("etcd.keepSnapshots", "must be at least 1; to take none, put etcd-snapshots under disable")
	}
	r.refuse("because firelay sets it for each member", "etcd.config.name", "etcd.config.data-dir", "etcd.config.initial-cluster", "etcd.config.initial-cluster-state")
	r.validateEtcdSettings(r.Etcd.Config)
	r.validateBackup()
	if members := r.Count(r.EtcdRole()); members > 0 && members%2 == 0 {
		r.warnf("nodes", "%d etcd members survive no more failures than %d do; use an odd number", members, members-1)
	}
	switch {
	case r.Etcd.Deployment != EtcdSelfHosted:
	case r.ControlPlane.Mode != ModeSelfHosted:
		r.errorf("etcd.deployment", "self-hosted etcd needs controlPlane.mode: self-hosted; set that, or use systemd")
	case r.Count(RoleEtcd) > 0:
		r.errorf("etcd.deployment", "self-hosted etcd runs on the masters; remove the etcd nodes, or use systemd")
	default:
		r.warnf("etcd.deployment", "self-hosted etcd is experimental; use systemd for data that you cannot lose")
	}
}

func (r *report) validateEtcdURLs(field string, urls []URL) {
	if len(urls) == 0 {
		r.errorf(field, "is empty; list at least one URL")
	}
	for i, u := range urls {
		if parsed := u.Parsed(); parsed.Scheme != "https" || parsed.Port() == "" || parsed.Path != "" || parsed.User != nil {
			r.errorf(index(field, i), "etcd is reached over TLS at a host and port; write a URL such as https://etcd1.example.com:2379")
		}
	}
}

func (r *report) validateEtcdSettings(settings Settings) {
	const at = "etcd.config."
	if heartbeat, election := settings.integer("heartbeat-interval", 100), settings.integer("election-timeout", 1000); election < 5*heartbeat || election > 50000 {
		r.errorf(at+settings.given("election-timeout", "heartbeat-interval"), "etcd would not start; keep election-timeout (1000 by default) between 5 times heartbeat-interval (100) and 50000")
	}
	r.validateChoices(under("etcd.config"), settings, map[string][]string{"auto-compaction-mode": {"periodic", "revision"}})
	if settings.text("auto-compaction-mode") == "revision" && !r.IsSet(at+"auto-compaction-retention") {
		r.warnf(at+"auto-compaction-mode", "with firelay's auto-compaction-retention of 1h, etcd would never compact; set that to a number of revisions")
	}
	if retention := settings.text("auto-compaction-retention"); strings.Trim(retention, "0123456789") != "" {
		if _, err := time.ParseDuration(retention); err != nil {
			r.errorf(at+"auto-compaction-retention", "etcd would not start; write a number, or a length of time such as 24h")
		}
	}
	for key := range settings {
		if r.release()["setting/etcd/"+key] == string(settingInteger) && settings.integer(key, 0) < 0 && key != "quota-backend-bytes" {
			r.warnf(at+key, "etcd refuses most negative numbers; give one from 0 up")
		}
	}
	checksAtStart := !r.IsSet(at + "feature-gates")
	for _, item := range commaList(settings.text("feature-gates")) {
		name, value, _ := strings.Cut(item, "=")
		if _, err := strconv.ParseBool(strings.TrimSpace(value)); err != nil {
			r.errorf(at+"feature-gates", "%q is not a gate with a value; write one such as CompactHashCheck=true", item)
		}
		checksAtStart = checksAtStart || name == "InitialCorruptCheck"
		if !r.release().Has("etcd-gate/"+name) && !strings.HasPrefix(name, "All") {
			r.errorf(at+"feature-gates", "etcd has no feature gate %s, and would not start; %s", name, r.lacks("etcd-gate/"+name))
		}
	}
	const oldCheck = "experimental-initial-corrupt-check"
	if settings[oldCheck] != nil && checksAtStart && r.release().Has("setting/etcd/"+oldCheck) {
		r.errorf(at+oldCheck, "etcd does not start with both this and the feature gate that firelay sets for it; remove it")
	} else if !checksAtStart && settings[oldCheck] == nil {
		r.warnf(at+"feature-gates", "replaces firelay's; add InitialCorruptCheck=true")
	}
	if settings["force-new-cluster"] == true {
		r.warnf(at+"force-new-cluster", "at every start, each member would drop the others; remove it")
	}
	for _, key := range []string{"advertise-client-urls", "initial-advertise-peer-urls"} {
		if r.IsSet(at+key) && r.Count(r.EtcdRole()) > 1 {
			r.errorf(at+key, "every member would have the same; remove it, and give each node its ip")
		}
	}
	for key, port := range map[string]string{"listen-client-urls": ":2379", "listen-metrics-urls": ":2381"} {
		isLocal := func(host string) bool { return strings.Contains(settings.text(key), "//"+host+port) }
		if r.IsSet(at+key) && !slices.ContainsFunc([]string{"127.0.0.1", "0.0.0.0", "[::]", "localhost"}, isLocal) {
			r.warnf(at+key, "firelay's health checks ask 127.0.0.1%s; list that too", port)
		}
	}
}
