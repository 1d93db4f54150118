// Package conformance has the readers of firelay's output judge it: Ignition's and
// Butane's programs, Kubernetes' own types, and each config format's parser. It boots
// nothing and needs no root.
package conformance
