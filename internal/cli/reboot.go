package cli

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/firelay-project/firelay/internal/rollout"
	"github.com/firelay-project/firelay/internal/upkeep"
)

const bootPatience = 15 * time.Minute // A server's firmware can take ten.

func (a *app) rebootCommand() *cobra.Command {
	r := &upkeep.Rebooter{Cluster: &rollout.Cluster{}}
	cmd := &cobra.Command{
		Use:   "reboot [NODE...]",
		Short: "Reboot nodes in turn",
		Long: "Drain each node, reboot it, wait until it is healthy, and uncordon it. etcd nodes and masters go one at a\n" +
			"time, then workers in batches. If it is interrupted, the next run takes the nodes that are left.",
		Example: "  firelay reboot w1\n  firelay reboot --if-needed --yes",
	}
	a.operation(cmd, r.Cluster, bootPatience, func(ctx context.Context, o *operation, names []string) error {
		return o.reboot(ctx, r, names)
	}).addRolloutFlags(cmd)
	cmd.Flags().BoolVar(&r.IfNeeded, "if-needed", false, "only nodes with a staged OS update, or a change that waits for a boot")
	return cmd
}

// group is a command that only holds others.
func group(name, short string, commands ...*cobra.Command) *cobra.Command {
	cmd := &cobra.Command{
		Use: name, Short: short, Example: commands[0].Example, Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	cmd.AddCommand(commands...)
	return cmd
}

func (a *app) osCommand() *cobra.Command {
	r := &upkeep.Rebooter{Cluster: &rollout.Cluster{}}
	var release string
	cmd := &cobra.Command{
		Use:   "upgrade [NODE...] --to VERSION",
		Short: "Take nodes to a release of Flatcar or Fedora CoreOS",
		Long: "Have each node's own updater stage the release, and then reboot it as reboot does. It stops at the first\n" +
			"node that comes back on another release. Afterwards a Flatcar node follows no channel.",
		Example: "  firelay os upgrade --to 4593.2.5\n  firelay os upgrade w1 --to 4593.2.5 --dry-run",
	}
	a.operation(cmd, r.Cluster, bootPatience, func(ctx context.Context, o *operation, names []string) error {
		if r.Release.UnmarshalText([]byte(release)) != nil || r.Release == "current" {
			return usageError{errors.New("name the release with --to, by its numbers, such as 4593.2.5")}
		}
		return o.reboot(ctx, r, names)
	}).addRolloutFlags(cmd)
	cmd.Flags().StringVar(&release, "to", "", "the `version` to go to")
	return group("os", "Look after the nodes' operating system", cmd)
}

func (o *operation) reboot(ctx context.Context, r *upkeep.Rebooter, names []string) error {
	if err := o.open(ctx); err != nil {
		return err
	}
	selected, err := o.choose(ctx, names)
	if err != nil {
		return err
	}
	return o.change(ctx, func(ctx context.Context) (func() error, error) {
		boots, err := r.Inspect(ctx, selected)
		if err != nil || !o.printBoots(r, boots) {
			return nil, err
		}
		return func() error { return r.Apply(ctx, boots) }, nil
	})
}

func (a *app) printBoots(r *upkeep.Rebooter, boots []*upkeep.Boot) (hasWork bool) {
	if r.Resumes {
		a.printf("This finishes a reboot that was cut short.")
	}
	var left []string
	for _, b := range boots {
		words := drainWords(b.State)
		switch {
		case !b.HasWork():
			left = append(left, string(b.Machine.Name))
			continue
		case !b.Pending:
		case r.Release != "":
			words = append([]string{fmt.Sprintf("stage %s in place of %s", r.Release, b.Release)}, append(words, "reboot")...)
		case b.Staged:
			words = append(words, "reboot into a staged update")
		case b.Changed:
			words = append(words, "reboot for a change that waits")
		default:
			words = append(words, "reboot")
		}
		a.printStep(b.State, words)
	}
	if len(left) > 0 {
		a.printf("Nothing to do: %s.", some(left))
	}
	return len(left) < len(boots)
}

func (a *app) printStep(s rollout.State, words []string) {
	a.printf("%s %s", paint(a.out, bold, string(s.Machine.Name)+":"), strings.Join(words, "; "))
}
