package cli

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/user"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/firelay-project/firelay/config"
	"github.com/firelay-project/firelay/internal/health"
	"github.com/firelay-project/firelay/internal/plan"
	"github.com/firelay-project/firelay/internal/remote"
	"github.com/firelay-project/firelay/internal/target"
	"github.com/firelay-project/firelay/internal/update"
)

// updateCall is one call of update.
type updateCall struct {
	*app
	updater                update.Updater
	dryRun, yes, breakLock bool
}

func (a *app) updateCommand() *cobra.Command {
	call := &updateCall{app: a}
	u, timeout := &call.updater, duration{config.Duration(5 * time.Minute)}
	u.Report = func(m *plan.Machine, event string) { a.sayf("%s: %s", m.Name, event) }
	cmd := &cobra.Command{
		Use:   "update [NODE...]",
		Short: "Bring running nodes to the rendered state",
		Long: "Lock the cluster, compare the nodes with the output folder over ssh, show the plan, and ask. etcd\n" +
			"nodes and masters go one at a time, then workers in batches. The first node that does not recover\n" +
			"gets its files back, and the update stops. It is safe to interrupt and run again.",
		Example:           "  firelay update --dry-run\n  firelay update --yes\n  firelay update w1 w2",
		ValidArgsFunction: a.completeNodes,
		RunE: func(cmd *cobra.Command, args []string) error {
			if u.Batch < 1 {
				return usageError{errors.New("--batch must be at least 1")}
			}
			u.Patience = time.Duration(timeout.Duration)
			return call.run(cmd.Context(), args)
		},
	}
	a.addOutFlag(cmd)
	flags := cmd.Flags()
	flags.BoolVar(&call.dryRun, "dry-run", false, "show the plan and change nothing")
	flags.BoolVarP(&call.yes, "yes", "y", false, "do not ask")
	flags.IntVar(&u.Batch, "batch", 5, "how many workers change at once")
	flags.Var(&timeout, "timeout", "how long each health check may take to pass, and a node to answer")
	flags.BoolVar(&u.Force, "force", false, "make no health check, to mend a cluster that is already down")
	flags.BoolVar(&u.AllowOlder, "allow-older", false, "accept a render that is older than the nodes'")
	flags.BoolVar(&call.breakLock, "break-lock", false, "take the cluster's lock from another operator")
	return cmd
}

func (c *updateCall) run(ctx context.Context, names []string) error {
	selected, err := c.prepare(ctx, names)
	if err != nil {
		return err
	}
	if !c.dryRun { // The lock comes before the plan, which another operator could otherwise outdate.
		var release func()
		ctx, release, err = c.updater.Lock(ctx, operator(c.job.Now), c.breakLock)
		if err != nil {
			return err
		}
		defer release()
	}
	nodes, err := c.updater.Inspect(ctx, selected)
	if err != nil {
		return err
	}
	c.printUpdate(nodes)
	if c.dryRun || !slices.ContainsFunc(nodes, func(n *update.Node) bool { return n.Pending }) {
		return nil
	}
	if !c.yes && !c.confirm(ctx) {
		return cmp.Or(context.Cause(ctx), errors.New("nothing was changed; answer yes, or pass --yes"))
	}
	return c.updater.Apply(ctx, nodes)
}

// operator tells a colleague who holds the lock.
func operator(now time.Time) string {
	name := "someone"
	if account, err := user.Current(); err == nil {
		name = account.Username
	}
	host, _ := os.Hostname() // The rest is still of use without it.
	return fmt.Sprintf("%s@%s (process %d, since %s)", name, host, os.Getpid(), now.UTC().Format(time.RFC3339))
}

// prepare gives the updater the rendered cluster, and returns the nodes to update.
func (c *updateCall) prepare(ctx context.Context, names []string) ([]*plan.Machine, error) {
	selected, err := c.machines(ctx, names)
	if err != nil {
		return nil, err
	}
	job, u := &c.job, &c.updater
	isPool := func(m *plan.Machine) bool { return m.Pool }
	if i := slices.IndexFunc(selected, isPool); i >= 0 {
		return nil, fmt.Errorf("%s is a pool, whose nodes have no names to reach them by; replace them from the new user-data", selected[i].Name)
	} else if len(selected) == 0 {
		selected = slices.DeleteFunc(slices.Clone(job.Plan.Machines), isPool)
	}
	if err := job.Preview(ctx); err != nil {
		return nil, err
	}
	c.flushWarnings()
	if len(job.Changes.Write) > 0 {
		return nil, fmt.Errorf("%s is not up to date; look at `firelay diff`, and run `firelay render`", job.Out())
	}
	ssh := &remote.SSH{Config: job.Out().Path(target.SSHConfigPath), Patience: u.Patience}
	if job.Plan.HasHostKeys() {
		ssh.KnownHosts, err = filepath.Abs(job.Out().Path(target.KnownHostsPath))
	}
	u.Plan, u.Configs, u.Render = job.Plan, job.Configs, job.Render
	u.Judge = health.Judge{Runner: ssh, Needs: job.Features.Health()}
	return selected, err
}

func (a *app) printUpdate(nodes []*update.Node) {
	var current, lockedOut, diverged []string
	for _, n := range nodes {
		name := string(n.Machine.Name)
		if len(n.Items) == 0 && !n.Unfinished {
			current = append(current, name)
			continue
		}
		a.printf("%s", paint(a.out, bold, name+":"))
		for _, move := range n.Moves {
			a.printf("  take %s", move)
		}
		a.printItems(n.Items)
		if n.Unfinished && n.Pending {
			a.printf("  finish an update that was cut short")
		}
		if len(n.Restarts) > 0 {
			a.printf("  restart %s", readerList(n.Restarts))
		}
		if locksOut(n.Items) {
			lockedOut = append(lockedOut, name)
		}
		if n.Diverged {
			diverged = append(diverged, name)
		}
	}
	if len(current) > 0 {
		a.printf("Up to date: %s.", some(current))
	}
	a.printLockOut(lockedOut)
	if len(diverged) > 0 {
		a.printf("%s the last update of %s came from a render that firelay.lock does not know. If it was a colleague's, this undoes it; get their commits first.",
			paint(a.out, red, "Careful:"), some(diverged))
	}
}

func (a *app) confirm(ctx context.Context) bool {
	fmt.Fprint(a.err, "Apply this? [y/N] ")
	answers := make(chan string, 1)
	go func() {
		line, _ := bufio.NewReader(a.in).ReadString('\n') // No input means no.
		answers <- strings.ToLower(strings.TrimSpace(line))
	}()
	select {
	case answer := <-answers:
		return answer == "y" || answer == "yes"
	case <-ctx.Done():
		return false
	}
}
