package secrets

import (
	"fmt"
	"maps"
	"slices"

	"github.com/firelay-project/firelay/internal/git"
	"github.com/firelay-project/firelay/internal/pki"
)

// mergeLocks needs no store: the result records the keys that either side has gained, and so asks for a store with all of them.
func mergeLocks(name string, c git.Conflict, prefer pki.Side) ([]byte, error) {
	var locks [3]Lock
	for i, text := range [][]byte{c.Base, c.Ours, c.Theirs} {
		var err error
		if len(text) == 0 || i == 0 && conflictLine(text) > 0 { // After merges that crossed, git's ancestor has a conflict itself.
			continue
		}
		if locks[i], err = parseLock(name+[]string{" (the ancestor)", " (our side)", " (their side)"}[i], text); err != nil {
			return nil, err
		}
	}
	base, ours, theirs := locks[0], locks[1], locks[2]
	m := &lockMerger{prefer: prefer}
	if len(ours.Keys) == 0 || len(theirs.Keys) == 0 { // An older firelay writes none, which ends none.
		base.Keys, base.Members = nil, nil
	}
	merged := Lock{
		Cluster:   mergeValues(m, "name", base.Cluster, ours.Cluster, theirs.Cluster),
		File:      mergeValues(m, "cluster file", base.File, ours.File, theirs.File),
		CAs:       mergeMaps(m, "%s CA", base.CAs, ours.CAs, theirs.CAs),
		Settled:   mergeMaps(m, "%s", base.Settled, ours.Settled, theirs.Settled),
		Checksums: mergeMaps(m, "checksum of %s", base.Checksums, ours.Checksums, theirs.Checksums),
		Keys:      pki.SortRecords(mergeSets(base.Keys, ours.Keys, theirs.Keys)),
		Members:   mergeSets(base.Members, ours.Members, theirs.Members),
		Render:    ours.Render,
	}
	if ours.Render != theirs.Render { // No render has this digest, so the next one counts above both.
		merged.Render = Render{max(ours.Render.Serial, theirs.Render.Serial), "merged"}
	}
	if len(m.undecided) > 0 {
		return nil, fmt.Errorf("cannot merge the two sides of %s: %w", name, m.undecided)
	}
	return merged.text(), nil
}

type lockMerger struct {
	prefer    pki.Side
	undecided pki.Undecided
}

func mergeValues[T ~string](m *lockMerger, what string, base, ours, theirs T) T {
	switch {
	case ours == theirs || theirs == base:
		return ours
	case ours == base || m.prefer == pki.Theirs:
		return theirs
	case m.prefer == "":
		m.undecided = append(m.undecided, what)
	}
	return ours
}

func mergeMaps[K ~string](m *lockMerger, format string, base, ours, theirs map[K]string) map[K]string {
	merged := map[K]string{}
	maps.Copy(merged, ours)
	maps.Copy(merged, theirs)
	for _, key := range slices.Sorted(maps.Keys(merged)) {
		merged[key] = mergeValues(m, fmt.Sprintf(format, key), base[key], ours[key], theirs[key])
		if merged[key] == "" {
			delete(merged, key)
		}
	}
	return merged
}

// mergeSets keeps what both sides have, and what either has added.
func mergeSets[T comparable](base, ours, theirs []T) (merged []T) {
	const inBase, inOurs, inTheirs = 1, 2, 4
	has := map[T]int{}
	for i, list := range [][]T{base, ours, theirs} {
		for _, item := range list {
			has[item] |= 1 << i
		}
	}
	for _, item := range slices.Concat(ours, theirs) {
		if in := has[item]; in != 0 && (in&inBase == 0 || in == inBase|inOurs|inTheirs) {
			merged = append(merged, item)
		}
		delete(has, item)
	}
	return merged
}
