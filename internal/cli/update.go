package cli

import (
	"bufio"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/firelay-project/firelay/config"
	"github.com/firelay-project/firelay/internal/plan"
	"github.com/firelay-project/firelay/internal/target"
	"github.com/firelay-project/firelay/internal/update"
)

func (a *app) updateCommand() *cobra.Command {
	var dryRun, yes bool
	timeout := duration{config.Duration(5 * time.Minute)}
	u := &update.Updater{Report: func(m *plan.Machine, event string) { a.sayf("%s: %s", m.Name, event) }}
	cmd := &cobra.Command{
		Use:   "update [NODE...]",
		Short: "Bring running nodes to the rendered state",
		Long: "Compare the nodes with the output folder over ssh, show the plan, and ask. etcd nodes and masters\n" +
			"go one at a time, then workers in batches. The first node that does not recover gets its files\n" +
			"back, and the update stops. It is safe to interrupt and run again.",
		Example:           "  firelay update --dry-run\n  firelay update --yes\n  firelay update w1 w2",
		ValidArgsFunction: a.completeNodes,
		RunE: func(cmd *cobra.Command, args []string) error {
			if u.Batch < 1 {
				return usageError{errors.New("--batch must be at least 1")}
			}
			u.Patience = time.Duration(timeout.Duration)
			nodes, err := a.planUpdate(cmd, u, args)
			if err != nil {
				return err
			}
			if !a.printUpdate(nodes) || dryRun {
				return nil
			}
			if !yes && !a.confirm(cmd) {
				return errors.New("nothing was changed; answer yes, or pass --yes")
			}
			return u.Apply(cmd.Context(), nodes)
		},
	}
	a.addOutFlag(cmd)
	flags := cmd.Flags()
	flags.BoolVar(&dryRun, "dry-run", false, "show the plan and change nothing")
	flags.BoolVarP(&yes, "yes", "y", false, "do not ask")
	flags.IntVar(&u.Batch, "batch", 5, "how many workers change at once")
	flags.Var(&timeout, "timeout", "how long each health check may take to pass")
	flags.BoolVar(&u.Force, "force", false, "make no health check, to mend a cluster that is already down")
	return cmd
}

func (a *app) planUpdate(cmd *cobra.Command, u *update.Updater, names []string) ([]*update.Node, error) {
	selected, err := a.machines(names)
	if err != nil {
		return nil, err
	}
	isPool := func(m *plan.Machine) bool { return m.Pool }
	if i := slices.IndexFunc(selected, isPool); i >= 0 {
		return nil, fmt.Errorf("%s is a pool, whose nodes have no names to reach them by; replace them from the new user-data", selected[i].Name)
	} else if len(selected) == 0 {
		selected = slices.DeleteFunc(slices.Clone(a.job.Plan.Machines), isPool)
	}
	if err := a.job.Preview(cmd.Context()); err != nil {
		return nil, err
	}
	if a.flushWarnings(); len(a.job.Changes.Write) > 0 {
		return nil, fmt.Errorf("%s is not up to date; look at `firelay diff`, and run `firelay render`", a.job.Out())
	}
	u.Plan, u.Configs, u.SSHConfig = a.job.Plan, a.job.Configs, a.job.Out().Path(target.SSHConfigPath)
	if u.KnownHosts, err = filepath.Abs(a.job.Out().Path(target.KnownHostsPath)); err != nil {
		return nil, err
	}
	return u.Inspect(cmd.Context(), selected)
}

// printUpdate prints the plan, and reports whether there is anything to do.
func (a *app) printUpdate(nodes []*update.Node) (hasWork bool) {
	var current []string
	for _, n := range nodes {
		if hasWork = hasWork || n.HasWork(); len(n.Items) == 0 && !n.Unfinished {
			current = append(current, string(n.Machine.Name))
			continue
		}
		a.printf("%s", paint(a.out, bold, string(n.Machine.Name)+":"))
		if a.printItems(n.Items); n.Unfinished {
			a.printf("  finish an update that was cut short")
		}
		if len(n.Restarts) > 0 {
			a.printf("  restart %s", readerList(n.Restarts))
		}
	}
	if len(current) > 0 {
		a.printf("Up to date: %s.", some(current))
	}
	return hasWork
}

func (a *app) confirm(cmd *cobra.Command) bool {
	fmt.Fprint(a.err, "Apply this? [y/N] ")
	answers := make(chan string, 1)
	go func() {
		line, _ := bufio.NewReader(a.in).ReadString('\n') // No input means no.
		answers <- strings.ToLower(strings.TrimSpace(line))
	}()
	select {
	case answer := <-answers:
		return answer == "y" || answer == "yes"
	case <-cmd.Context().Done():
		return false
	}
}
