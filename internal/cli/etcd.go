package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/firelay-project/firelay/internal/plan"
	"github.com/firelay-project/firelay/internal/rollout"
	"github.com/firelay-project/firelay/internal/status"
	"github.com/firelay-project/firelay/internal/upkeep"
)

func (a *app) etcdCommand() *cobra.Command {
	return group("etcd", "Look after etcd", a.membersCommand(), a.snapshotCommand(), a.restoreCommand(), a.defragCommand())
}

// etcdOperation adds --cluster, and gives run the etcd that it names.
func (a *app) etcdOperation(cmd *cobra.Command, timeout time.Duration, run func(context.Context, *operation, plan.Etcd, []string) error) *operation {
	name := cmd.Flags().String("cluster", "etcd", "which `etcd`: Kubernetes' own, or calico-etcd")
	return a.operation(cmd, &rollout.Cluster{}, timeout, func(ctx context.Context, o *operation, args []string) error {
		if err := o.open(ctx); err != nil {
			return err
		}
		etcds := o.job.Plan.Etcds()
		i := slices.IndexFunc(etcds, func(e plan.Etcd) bool { return e.Name == *name })
		if i < 0 {
			return usageError{errors.New("--cluster takes etcd or calico-etcd")}
		} else if len(etcds[i].Members) == 0 {
			return fmt.Errorf("no node of %s runs %s; an external one needs its own tools", o.job.File, *name)
		}
		return run(ctx, o, etcds[i], args)
	})
}

func (a *app) membersCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "members", Short: "List etcd's members, their health and their size", Example: "  firelay etcd members", Args: cobra.NoArgs}
	asJSON := addJSONFlag(cmd)
	a.etcdOperation(cmd, time.Minute, func(ctx context.Context, o *operation, of plan.Etcd, _ []string) error {
		found, err := o.cluster.Etcd(ctx, of, of.Members)
		if err != nil {
			return fmt.Errorf("%w\nsee `firelay status`", err)
		}
		etcd := status.EtcdOf(found)
		if *asJSON {
			return printJSON(a.terminal, etcd)
		}
		a.printf("%s", etcdSummary(etcd))
		return a.printTable(memberRows(etcd))
	})
	return cmd
}

func etcdSummary(e status.Etcd) string {
	text := e.Name + " has a quorum"
	if !e.Quorum {
		text = e.Name + " has no healthy majority"
	}
	if len(e.Alarms) == 0 {
		return text + ", and no alarm."
	}
	return text + ", and has raised " + some(e.Alarms) + "."
}

func memberRows(e status.Etcd) [][]string {
	rows := [][]string{{"MEMBER", "ID", "PEER", "HEALTHY", "ROLE", "VERSION", "SIZE", "IN USE"}}
	for _, m := range e.Members {
		role := "follower"
		if m.Leader {
			role = "leader"
		} else if m.Learner {
			role = "learner"
		}
		rows = append(rows, []string{cmp.Or(m.Name, unknown), m.ID, m.Peer, yesOrNo(&m.Healthy), role, cmp.Or(m.Version, unknown), mebibytes(m.Size), mebibytes(m.InUse)})
	}
	return rows
}

func mebibytes(size int64) string {
	if size == 0 {
		return unknown
	}
	return fmt.Sprintf("%.1f MiB", float64(size)/(1<<20))
}

func (a *app) defragCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "defrag [NODE...]",
		Short: "Give the free space in the members' files back",
		Long: "Defragment one member at a time, each only while the others are healthy, and the leader last.\n" +
			"If etcd has filled its quota, also drop its old revisions, and end the alarm.",
		Example: "  firelay etcd defrag",
	}
	o := a.etcdOperation(cmd, 5*time.Minute, defrag)
	o.addChoiceFlags(cmd)
	o.addChangeFlags(cmd)
	cmd.Flags().BoolVar(&o.cluster.Force, "force", false, "make no health check")
	return cmd
}

func defrag(ctx context.Context, o *operation, of plan.Etcd, names []string) error {
	selected, err := o.choose(ctx, names)
	if err != nil {
		return err
	}
	if selected = slices.DeleteFunc(selected, func(m *plan.Machine) bool { return !of.Has(m) }); len(selected) == 0 {
		return fmt.Errorf("none of those nodes is a member of %s", of.Name)
	}
	d := &upkeep.Defragmenter{Cluster: o.cluster, Of: of}
	return o.change(ctx, func(ctx context.Context) (func() error, error) {
		steps, err := d.Inspect(ctx, selected)
		if err != nil {
			return nil, err
		}
		if d.Full {
			o.printf("%s has filled its quota. Its old revisions go first, and the alarm ends last.", of.Name)
		}
		for _, s := range steps {
			o.printStep(s.State, []string{fmt.Sprintf("defragment %s, of which %s are in use", mebibytes(s.Status.DBSize), mebibytes(s.Status.DBSizeInUse))})
		}
		return func() error { return d.Apply(ctx, steps) }, nil
	})
}
