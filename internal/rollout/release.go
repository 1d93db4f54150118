package rollout

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
)

// Component is a program whose version is bound to the others'.
type Component string

// The components, in the order in which they move.
const (
	Etcd       Component = "etcd"
	CalicoEtcd Component = "calico-etcd"
	APIServer  Component = "kube-apiserver"
	Kubelet    Component = "kubelet"
)

// Release is a major, minor and patch number. Its zero value means not known.
type Release [3]int

// A release starts a tag or a folder of a URL, or stands in a program's own words. An address does not count.
var releaseForm = regexp.MustCompile(`(?:[: ]v?|[/"]v)(\d{1,3})\.(\d{1,3})\.(\d{1,3})`)

// ReleaseIn returns the last that a text names.
func ReleaseIn(text string) (r Release) {
	for _, match := range releaseForm.FindAllStringSubmatch(text, -1) {
		for i := range r {
			r[i], _ = strconv.Atoi(match[i+1]) // They are digits.
		}
	}
	return r
}

// Known is false for the zero value.
func (r Release) Known() bool { return r != Release{} }

// Before reports whether it is older than another.
func (r Release) Before(other Release) bool { return slices.Compare(r[:], other[:]) < 0 }

func (r Release) minor() int { return r[1] }

func (r Release) String() string {
	if !r.Known() {
		return "an unknown version"
	}
	return fmt.Sprintf("v%d.%d.%d", r[0], r[1], r[2])
}

// Move is a change of a component's version on a node.
type Move struct {
	Component Component
	From, To  Release
}

// IsMinor reports whether it goes to another minor release.
func (m Move) IsMinor() bool { return m.From.Known() && m.To.Known() && m.From.minor() != m.To.minor() }

func (m Move) String() string { return fmt.Sprintf("%s from %s to %s", m.Component, m.From, m.To) }
