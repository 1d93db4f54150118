package update

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/firelay-project/firelay/internal/change"
	"github.com/firelay-project/firelay/internal/plan"
	"github.com/firelay-project/firelay/internal/remote"
)

const userManifests = "/etc/kubernetes/addons/user"

// PreciousKinds take data or other objects with them, so they are pruned only by name.
var PreciousKinds = []string{"CustomResourceDefinition", "Namespace", "PersistentVolume", "PersistentVolumeClaim"}

// Prunes reports whether this update deletes a leftover.
func (u *Updater) Prunes(o remote.Object) bool {
	return u.Prune && (!slices.Contains(PreciousKinds, o.Kind) || slices.Contains(u.AlsoPrune, o.Kind))
}

// findLeftovers returns the objects that the user's manifests had and no longer have. A master's old
// files show them once, and a note in the cluster from then on. One that was made anew is somebody else's.
func (u *Updater) findLeftovers(ctx context.Context, nodes []*Node) ([]remote.Object, error) {
	noted, err := u.API().Leftovers(ctx)
	if err != nil {
		return nil, err
	}
	found, err := u.stillThere(ctx, noted)
	if err != nil {
		return nil, err
	}
	changesManifests := func(n *Node) bool {
		return slices.ContainsFunc(n.Items, func(i change.Item) bool { return plan.Under(i.Path, userManifests) })
	}
	if i := slices.IndexFunc(nodes, changesManifests); i >= 0 {
		applied, err := u.Node(nodes[i].Machine).ObjectsIn(ctx, userManifests)
		if err != nil {
			return nil, err
		}
		found = append(found, applied...)
	}
	found = slices.DeleteFunc(found, func(o remote.Object) bool { return o.BuiltIn || u.isWanted(o) })
	slices.SortFunc(found, func(a, b remote.Object) int {
		return cmp.Or(cmp.Compare(a.String(), b.String()), cmp.Compare(a.UID, b.UID))
	})
	return slices.CompactFunc(found, func(a, b remote.Object) bool { return a.UID == b.UID }), nil
}

// stillThere drops the objects that have gone, been made anew, or been taken over by a feature.
func (u *Updater) stillThere(ctx context.Context, objects []remote.Object) ([]remote.Object, error) {
	if len(objects) == 0 {
		return nil, nil
	}
	found, err := u.API().Existing(ctx, refs(objects))
	return slices.DeleteFunc(found, func(o remote.Object) bool {
		return o.BuiltIn || !slices.ContainsFunc(objects, func(was remote.Object) bool { return was.UID == o.UID })
	}), err
}

func (u *Updater) isWanted(o remote.Object) bool {
	group := plan.Object{APIVersion: o.APIVersion}.Group()
	return slices.ContainsFunc(u.Plan.UserManifests, func(m plan.Manifest) bool {
		return slices.ContainsFunc(m.Objects, func(w plan.Object) bool {
			return w.Group() == group && w.Kind == o.Kind && w.Name == o.Name && (o.Namespace == "" || o.Namespace == cmp.Or(w.Namespace, "default"))
		})
	})
}

// prune needs no change to the note, from which the next run drops what has gone.
func (u *Updater) prune(ctx context.Context) error {
	doomed, err := u.stillThere(ctx, slices.DeleteFunc(slices.Clone(u.Leftovers), func(o remote.Object) bool { return !u.Prunes(o) }))
	if err == nil && len(doomed) > 0 {
		err = u.API().Delete(ctx, refs(doomed)...)
	}
	if err != nil {
		return fmt.Errorf("pruning: %w\nrun it again to go on", err)
	}
	return nil
}

func refs(objects []remote.Object) (list []remote.Ref) {
	for _, o := range objects {
		list = append(list, o.Ref)
	}
	return list
}
