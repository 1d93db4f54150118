// Package lab boots what firelay renders, and tests the clusters that result.
//
// The real Ignition engine writes each node's root, and systemd-nspawn or QEMU boots it.
// Each cluster has a network namespace of its own with no route out, in which the
// lab serves DHCP, DNS, downloads and images. The tests need root and the e2e
// build tag; `make e2e` runs them. docs/testing.md says what is real and what is not.
package lab
