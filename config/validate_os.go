package config

import (
	"slices"
	"strconv"
	"strings"
)

var channels = map[OSName][]string{
	Flatcar: {"stable", "beta", "alpha", "lts"},
	FCOS:    {"stable", "testing", "next"},
}

func (r *report) validateOS(os OS, field string) {
	switch {
	case os.Name == CloudInit:
		r.refuse("with cloud-init, where you choose the image", field+".channel", field+".version")
	case channels[os.Name] == nil:
	case !slices.Contains(channels[os.Name], string(os.Channel)):
		r.errorf(field+".channel", "%s has no channel %q; %s", os.Name, os.Channel, Suggest(string(os.Channel), channels[os.Name]))
	case os.Name == FCOS && strings.Count(string(os.Version), ".") != 3:
		r.errorf(field+".version", "Fedora CoreOS needs an exact release; write one such as %s", stableRelease[FCOS])
	case os.Name == Flatcar && strings.Count(string(os.Version), ".") == 3:
		r.errorf(field+".version", "%s is no Flatcar release; write one such as %s", os.Version, stableRelease[Flatcar])
	case os.Version == "current" && r.Boot.LocalAssets:
		r.errorf(field+".version", "boot.localAssets needs an exact release; write one such as %s", stableRelease[Flatcar])
	case os.Version != "current" && os.Version.Before(oldestRelease[os.Name]):
		unused := r.Boot.URL == "" // Only a network boot uses it.
		r.faultf(unused, field+".version", "%s is older than %s, the first that reads Ignition spec 3.4.0; choose a release such as %s", os.Version, oldestRelease[os.Name], stableRelease[os.Name])
	case os.Name == Flatcar:
		r.checkContainerd(os.Version, field+".version")
	default:
		if stream := fedoraStreams[strings.Split(string(os.Version), ".")[2]]; stream != "" && stream != os.Channel {
			r.warnf(field+".version", "%s is a release of the %s stream, and %s has no files for it; set channel: %[2]s", os.Version, stream, os.Channel)
		}
	}
}

var (
	oldestRelease = map[OSName]OSVersion{Flatcar: "3535.0.0", FCOS: "37.20230303.1.0"}
	// fedoraStreams is indexed by the third number of a release.
	fedoraStreams = map[string]Name{"1": "next", "2": "testing", "3": "stable"}
)

// Before reports whether a release is older than another of the same system.
func (v OSVersion) Before(other OSVersion) bool {
	return slices.CompareFunc(strings.Split(string(v), "."), strings.Split(string(other), "."), func(a, b string) int {
		x, _ := strconv.Atoi(a)
		y, _ := strconv.Atoi(b)
		return x - y
	}) < 0
}

// flatcarContainerd gives the containerd of Flatcar's major releases, and the
// last minor release of Kubernetes for which containerd's makers list it.
var flatcarContainerd = map[string]struct {
	version   string
	lastMinor int
}{"4081": {"1.7", 35}, "4459": {"2.0", 34}, "4593": {"2.1", 35}, "4790": {"2.2", 36}}

// advisedContainerd is the first containerd 2 that is listed for a minor release of Kubernetes.
var advisedContainerd = map[int]string{35: "2.1.5", 36: "2.2", 37: "2.3"}

func (r *report) checkContainerd(flatcar OSVersion, field string) {
	major, _, _ := strings.Cut(string(flatcar), ".")
	minor := r.Kubernetes.Version.Minor
	if has, known := flatcarContainerd[major]; known && minor > has.lastMinor && minor <= NewestMinor {
		r.warnf(field, "Flatcar %s has containerd %s, which is not listed for Kubernetes 1.%d; choose a release with containerd %s or later",
			flatcar, has.version, minor, advisedContainerd[minor])
	}
}
