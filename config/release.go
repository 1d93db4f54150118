package config

import (
	"fmt"
	"path"
	"strconv"
	"strings"

	"github.com/firelay-project/firelay/internal/upstream"
)

// minor is the release to check against, also when the file's is not supported.
func (r *report) minor() int { return min(max(r.Kubernetes.Version.Minor, OldestMinor), NewestMinor) }

func (r *report) release() upstream.Table { return upstream.Of(r.minor()) }

// lacks says what to do about a path that the release's table does not have.
func (r *report) lacks(missing string) string {
	for minor := OldestMinor; minor <= NewestMinor; minor++ {
		if has := upstream.Of(minor).Has(missing); has && minor > r.minor() {
			return fmt.Sprintf("it comes with Kubernetes 1.%d", minor)
		} else if has {
			return "it has been dropped, so remove it"
		}
	}
	const mostListed = 12
	options := r.release().Below(path.Dir(missing))
	if near := nearest(path.Base(missing), options); near == "" && len(options) > mostListed {
		return "check its spelling, or remove it"
	}
	return Suggest(path.Base(missing), options)
}

var imageOf = map[string]string{
	"apiServer": "kube-apiserver", "controllerManager": "kube-controller-manager", "scheduler": "kube-scheduler", "kubeProxy": "kube-proxy",
}

// refusedBy reports what upstream's build of a component would exit on. The user's own build may not.
func (r *report) refusedBy(component, field, format string, args ...any) {
	r.faultf(r.isOwnBuild(component), field, format, args...)
}

func (r *report) isOwnBuild(component string) bool {
	image, _, _ := strings.Cut(string(r.Images[imageOf[component]]), "@")
	return image != "" && path.Base(image) != imageOf[component]+":"+r.Kubernetes.Version.String()
}

// isNewerPatch reports whether the release may have what its table lacks.
func (r *report) isNewerPatch() bool {
	read, _ := strconv.Atoi(r.release()["patch"])
	return r.Kubernetes.Version.Patch > read
}
