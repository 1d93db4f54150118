package config

import (
	"maps"
	"strings"
)

const kubeletConfig = "kubernetes.kubelet.config"

// kubeletKeys has the keys that are not called as their flags are.
var kubeletKeys = map[string]string{
	"image-gc-high-threshold": "imageGCHighThresholdPercent", "image-gc-low-threshold": "imageGCLowThresholdPercent",
	"reserved-cpus": "reservedSystemCPUs", "pod-manifest-path": "staticPodPath",
}

// kubelet is the kubelet's config as the file gives it, with the flags that beat its keys laid over them.
type kubelet struct {
	Settings
	flags map[string]string // The field of each key that is set by a flag.
}

func (k kubelet) fieldOf(key string) string {
	if field, isFlag := k.flags[key]; isFlag {
		return field
	}
	return kubeletConfig + "." + key
}

func (r *report) kubelet() kubelet {
	k := kubelet{Settings{}, map[string]string{}}
	maps.Copy(k.Settings, r.Kubernetes.Kubelet.Config)
	keys := r.release().Below("setting/kubelet")
	for flag, value := range r.Kubernetes.Kubelet.ExtraArgs {
		for _, key := range keys {
			if value != "" && (kubeletKeys[flag] == key || strings.EqualFold(strings.ReplaceAll(flag, "-", ""), key)) {
				k.Settings[key], k.flags[key] = asSetting(value, settingType(r.release()["setting/kubelet/"+key])), r.flagField("kubelet", flag)
			}
		}
	}
	return k
}

// asSetting reads a flag's value. A map is written as a=b,c<d.
func asSetting(value string, kind settingType) any {
	list, entries := []any{}, Settings{}
	for _, item := range commaList(value) {
		key, entry, _ := strings.Cut(strings.Replace(item, "<", "=", 1), "=")
		list, entries[strings.TrimSpace(key)] = append(list, item), strings.TrimSpace(entry)
	}
	switch kind {
	case settingList:
		return list
	case settingMap:
		return entries
	case settingBoolean:
		return value == "true"
	}
	return value
}
