package update

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/firelay-project/firelay/config"
	"github.com/firelay-project/firelay/internal/feature"
	"github.com/firelay-project/firelay/internal/remote"
)

// marks are a node's labels and taints, as its last update left them and as this one wants them.
type marks struct{ was, is []byte }

// on returns what to write to a Node, and the same in words. Labels are set wherever they differ. A taint
// is touched only when the cluster file changes it, since some are there for an agent to take off.
func (m marks) on(o *remote.NodeObject) (labels map[string]*string, taints []remote.Taint, words []string) {
	oldLabels, oldTaints := feature.Registered(m.was)
	newLabels, newTaints := feature.Registered(m.is)
	labels, taints = map[string]*string{}, slices.Clone(o.Taints)
	for _, key := range slices.Sorted(maps.Keys(oldLabels)) {
		_, stays := newLabels[key]
		if value, has := o.Labels[key]; !stays && has && value == oldLabels[key] {
			labels[key], words = nil, append(words, "remove the label "+key)
		}
	}
	for _, key := range slices.Sorted(maps.Keys(newLabels)) {
		if value, has := o.Labels[key]; !has || value != newLabels[key] {
			labels[key], words = new(newLabels[key]), append(words, fmt.Sprintf("set the label %s=%s", key, newLabels[key]))
		}
	}
	for _, t := range oldTaints {
		if i := indexOf(taints, t); i >= 0 && taints[i].Value == t.Value && !slices.Contains(newTaints, t) {
			taints, words = slices.Delete(taints, i, i+1), append(words, "remove the taint "+t.String())
		}
	}
	for _, t := range newTaints {
		i := indexOf(taints, t)
		if slices.Contains(oldTaints, t) || i >= 0 && taints[i].Value == t.Value {
			continue
		} else if i >= 0 {
			taints = slices.Delete(taints, i, i+1)
		}
		taints, words = append(taints, remote.Taint{Key: t.Key, Value: t.Value, Effect: t.Effect}), append(words, "set the taint "+t.String())
	}
	return labels, taints, words
}

func indexOf(taints []remote.Taint, t config.Taint) int {
	return slices.IndexFunc(taints, func(has remote.Taint) bool { return has.Key == t.Key && has.Effect == t.Effect })
}

// mark comes before the files, one of which is the record of what has been set.
func (n *Node) mark(ctx context.Context, m marks) error {
	u := n.updater
	return u.Await(ctx, n.Machine, func(ctx context.Context) error {
		o, err := u.API().Node(ctx, n.Machine.Name)
		if o == nil {
			return err
		}
		labels, taints, _ := m.on(o)
		return u.API().Mark(ctx, o, labels, taints)
	})
}

// unmark follows a node that has put that record back.
func (n *Node) unmark(ctx context.Context, failure error) error {
	exit, exited := errors.AsType[*remote.ExitError](failure)
	if len(n.Marks) == 0 || !exited || !exit.Began || exit.Code != exitPutBack && exit.Code != exitStillBroken {
		return nil
	}
	if err := n.mark(ctx, marks{was: n.marks.is, is: n.marks.was}); err != nil {
		return fmt.Errorf("it keeps its new labels and taints: %w", err)
	}
	return nil
}
