package compose

import (
	"bytes"
	"regexp"
	"slices"
	"strings"

	"github.com/coreos/ignition/v2/config/util"

	"github.com/firelay-project/firelay/internal/plan"
	"github.com/firelay-project/firelay/internal/rootfs"
)

// maskedUnits finds the units that the user enables in vain. A mask that comes later was meant to win.
func (k *checker) maskedUnits() {
	maskedBy, enabledBy := map[string]*fragment{}, map[string]*fragment{}
	for _, f := range k.shape.list {
		for _, link := range f.config.Storage.Links {
			if unit := rootfs.UnitOf(link.Path); unit != "" && link.Target != nil && *link.Target == "/dev/null" {
				maskedBy[unit], enabledBy[unit] = f, nil
			}
		}
		for _, unit := range f.config.Systemd.Units {
			if util.IsTrue(unit.Mask) {
				maskedBy[unit.Name], enabledBy[unit.Name] = f, nil
			} else if util.IsFalse(unit.Mask) {
				maskedBy[unit.Name] = nil
			}
			if unit.Enabled != nil {
				enabledBy[unit.Name] = nil
				if *unit.Enabled && f.isUsers() {
					enabledBy[unit.Name] = f
				}
			}
		}
	}
	for unit, f := range enabledBy {
		if masker := maskedBy[unit]; f != nil && masker != nil {
			k.report(f.position(unit), unit, true, `is enabled here and masked by the fragment %s, so it will not start; set "mask: false"`, masker.name)
		}
	}
}

var (
	toleratesSwap = regexp.MustCompile(`(?m)^[^#\n]*(failSwapOn"?:\s*false|--fail-swap-on=false)`)
	zramDevice    = regexp.MustCompile(`(?m)^\s*\[zram\d+\]`)
	swapInFstab   = regexp.MustCompile(`(?m)^[^#\s]+\s+\S+\s+swap\s`)
	swapCommand   = regexp.MustCompile(`(?m)^[^#\n]*\bswapon\s+[^-\s]|^[^#\n]*\bswapon\s+(-a|--all|-p|-d)`)
)

// swap finds the ways in which a fragment turns swap on, beside a kubelet that then refuses to start.
func (k *checker) swap() {
	const advice = "and the kubelet then refuses to start; set kubernetes.kubelet.config.failSwapOn: false"
	turnedOff := false
	for name, entry := range k.fs.Entries {
		if toleratesSwap.Match(entry.Data) || !k.m.HasKubelet() {
			return
		}
		turnedOff = turnedOff || bytes.Contains(entry.Data, []byte("swapoff")) && !swapCommand.Match(entry.Data) && k.shape.origins[name] != nil
	}
	for _, f := range k.shape.list {
		if !f.isUsers() {
			continue
		}
		for _, unit := range f.config.Systemd.Units {
			if strings.HasSuffix(unit.Name, ".swap") && k.fs.Enabled[unit.Name] {
				at, written := f.find(unit.Name)
				if !written { // Butane has made it, for a filesystem.
					at, _ = f.find("swap")
				}
				k.report(at, unit.Name, turnedOff, "this turns swap on, "+advice)
			}
		}
		for name, contents := range k.textsOf(f) {
			isZram := plan.Under(name, "/etc/systemd/zram-generator.conf", "/etc/systemd/zram-generator.conf.d") && zramDevice.Match(contents)
			if isZram || name == "/etc/fstab" && swapInFstab.Match(contents) || swapCommand.Match(contents) {
				k.warn(name, "this seems to turn swap on, "+advice)
			}
		}
	}
}

// textsOf returns the files and units that a fragment has the last word on, with what is appended to them.
func (k *checker) textsOf(f *fragment) map[string][]byte {
	texts := map[string][]byte{}
	for name, entry := range k.fs.Entries {
		if k.shape.origins[name] == f {
			texts[name] = entry.Data
		}
	}
	for _, file := range k.fs.Rest.Storage.Files {
		for _, r := range append(slices.Clone(file.Append), file.Contents) {
			if data, ok := rootfs.Contents(r); ok && k.shape.origins[file.Path] == f {
				texts[file.Path] = append(texts[file.Path], data...)
			}
		}
	}
	return texts
}
