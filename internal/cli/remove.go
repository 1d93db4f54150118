package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/firelay-project/firelay/config"
	"github.com/firelay-project/firelay/internal/plan"
	"github.com/firelay-project/firelay/internal/rollout"
	"github.com/firelay-project/firelay/internal/secrets"
	"github.com/firelay-project/firelay/internal/upkeep"
)

func (a *app) removeCommand() *cobra.Command {
	r := &upkeep.Remover{Cluster: &rollout.Cluster{}}
	cmd := &cobra.Command{
		Use:   "remove NODE...",
		Short: "Take nodes out of the cluster",
		Long: "Drain each node, bar its name from joining, take it out of etcd, switch its units off, delete its Node,\n" +
			"and forget its keys. The machine may be dead, and may have left the cluster file already. A removal that\n" +
			"would cost etcd its quorum is refused, even with --force.",
		Example: "  firelay remove w2\n  firelay remove m3 --wipe",
		Args:    cobra.MinimumNArgs(1),
	}
	a.operation(cmd, r.Cluster, 5*time.Minute, func(ctx context.Context, o *operation, names []string) error {
		return o.remove(ctx, r, names)
	}).addRolloutFlags(cmd)
	cmd.Flags().BoolVar(&r.Wipe, "wipe", false, "also delete the machine's keys and data")
	return cmd
}

func (o *operation) remove(ctx context.Context, r *upkeep.Remover, names []string) error {
	if err := o.open(ctx); err != nil {
		return err
	}
	leaving, err := o.findLeaving(ctx, r, names)
	if err == nil {
		r.Leaving, err = o.narrow(leaving)
	}
	if err != nil {
		return err
	}
	strangers := slices.DeleteFunc(slices.Clone(r.Leaving), func(m *plan.Machine) bool { return r.Plan.Has(m.Name) })
	if err := o.connect(slices.Concat(r.Plan.Machines, strangers)); err != nil {
		return err
	}
	r.Units = o.job.Features.Units()
	return o.change(ctx, func(ctx context.Context) (func() error, error) {
		steps, err := r.Inspect(ctx)
		if err != nil {
			return nil, err
		}
		for _, step := range steps {
			o.printRemoval(r, step)
		}
		return func() error {
			if err := r.Apply(ctx, steps); err != nil {
				return err
			}
			return o.retire(ctx, r.Leaving)
		}, nil
	})
}

// findLeaving looks for each name in the cluster file, then in the cluster, and then in the store.
func (o *operation) findLeaving(ctx context.Context, r *upkeep.Remover, names []string) (leaving []*plan.Machine, err error) {
	var strangers map[config.Name]*plan.Machine
	for _, text := range names {
		var name config.Name
		if err := name.UnmarshalText([]byte(text)); err != nil {
			return nil, usageError{err}
		}
		m, unknown := r.Plan.Find(text)
		if unknown != nil && strangers == nil {
			if strangers, err = r.Strangers(ctx); err != nil {
				return nil, fmt.Errorf("%w\nand the cluster cannot be asked for it: %w", unknown, err)
			}
		}
		switch {
		case unknown == nil && m.Pool:
			return nil, fmt.Errorf("%s is a pool; name its nodes as `firelay status` lists them", name)
		case unknown == nil:
		case strangers[name] != nil:
			m = strangers[name]
		case slices.Contains(o.job.State.Bundle.Absent(r.Plan), name):
			m = &plan.Machine{Node: config.Node{Name: name, Role: config.RoleWorker}}
		default:
			return nil, errors.Join(unknown, errors.New("nor is it in the cluster"))
		}
		if !slices.ContainsFunc(leaving, func(other *plan.Machine) bool { return other.Name == name }) {
			leaving = append(leaving, m)
		}
	}
	return leaving, nil
}

func (a *app) printRemoval(r *upkeep.Remover, s *upkeep.Removal) {
	words := drainWords(s.State)
	if s.IsBarred() {
		words = append(words, "bar its name")
	}
	for _, etcd := range s.Etcds {
		words = append(words, "leave "+etcd)
	}
	if s.Silent == nil {
		words = append(words, "switch its units off")
	}
	if r.Wipe {
		words = append(words, paint(a.out, red, "delete its keys and data"))
	}
	if r.Object(s.Machine) != nil {
		words = append(words, "delete the Node")
	}
	if !s.Machine.Pool {
		words = append(words, "forget its keys")
	}
	a.printStep(s.State, words)
	if s.Silent != nil {
		a.printf("  %s the machine stays as it is, with its keys, so switch it off yourself: %v", paint(a.out, red, "Careful:"), s.Silent)
	}
}

func (o *operation) retire(ctx context.Context, removed []*plan.Machine) error {
	var names, listed []config.Name
	for _, m := range removed {
		if names = append(names, m.Name); o.job.Plan.Has(m.Name) {
			listed = append(listed, m.Name)
		}
	}
	if err := o.job.Retire(ctx, names); err != nil {
		return fmt.Errorf("forgetting the keys of %s: %w\nrun it again to go on", some(names), err)
	}
	o.printf("Removed %s.", some(names))
	if len(listed) > 0 {
		o.printf("Take %s out of %s, unless a new machine is to have that name.", some(listed), o.job.File)
	}
	o.printf("Next: `firelay render` and `firelay update`, then back up %s and commit %s.", o.job.State.StorePath(), secrets.LockFile)
	return nil
}
