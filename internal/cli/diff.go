package cli

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"reflect"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/firelay-project/firelay/internal/change"
	"github.com/firelay-project/firelay/internal/outdir"
	"github.com/firelay-project/firelay/internal/rootfs"
	"github.com/firelay-project/firelay/internal/target"
)

type difference struct {
	Unsafe     []string        `json:"unsafe"`
	Added      []string        `json:"added"`
	Removed    []string        `json:"removed"`
	Changed    []*change.Group `json:"changed"`
	OtherFiles []string        `json:"otherFiles"`
	Notes      []string        `json:"notes,omitempty"`
}

func (d *difference) isEmpty() bool {
	return len(d.Unsafe)+len(d.Changed)+len(d.Added)+len(d.Removed)+len(d.OtherFiles)+len(d.Notes) == 0
}

// errDiffers only sets the exit code.
var errDiffers = errors.New("there are differences")

func (a *app) diffCommand() *cobra.Command {
	var against string
	var exitCode bool
	cmd := &cobra.Command{
		Use:   "diff",
		Short: "Show what render would change",
		Long: "Compare the output folder with what render would write, node by node, with keys hidden.\nEach change is marked as applied by update, needing a reinstall, or unsafe.\n" +
			"With --against, compare with the cluster at a git commit. That needs no secret and no output folder.",
		Example: "  firelay diff\n  firelay diff --json\n  firelay diff --against origin/main --exit-code",
		Args:    cobra.NoArgs,
	}
	a.addOutFlag(cmd)
	asJSON := addJSONFlag(cmd)
	cmd.Flags().StringVar(&against, "against", "", "the git commit, branch or tag to compare with")
	cmd.Flags().BoolVar(&exitCode, "exit-code", false, "exit with 1 if something would change")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		compare := a.compareWithOutput
		if cmd.Flags().Changed("against") {
			if against == "" || a.job.OutDir != "" {
				return usageError{errors.New("--against takes a git commit, and no --out")}
			}
			compare = func(ctx context.Context) (*difference, error) { return a.compareWithCommit(ctx, against) }
		}
		d, err := compare(cmd.Context())
		if a.flushWarnings(); err != nil {
			return err
		}
		if *asJSON {
			err = printJSON(a.terminal, d)
		} else {
			a.printDifference(d)
		}
		if err == nil && exitCode && !d.isEmpty() {
			return errDiffers
		}
		return err
	}
	return cmd
}

func (a *app) compareWithOutput(ctx context.Context) (*difference, error) {
	if err := a.job.Preview(ctx); err != nil {
		return nil, err
	}
	return a.difference(a.job.Changes, a.job.Out().Read)
}

func (a *app) compareWithCommit(ctx context.Context, ref string) (*difference, error) {
	before, err := a.job.PreviewAgainst(ctx, ref)
	if err != nil {
		return nil, err
	}
	return a.difference(outdir.Between(before, a.job.Files), func(name string) ([]byte, error) {
		if data, existed := before[name]; existed {
			return data, nil
		}
		return nil, fs.ErrNotExist
	})
}

func (a *app) difference(changes *outdir.Changes, readOld func(name string) ([]byte, error)) (*difference, error) {
	d := &difference{[]string{}, []string{}, []string{}, []*change.Group{}, []string{}, a.job.Notes}
	for _, problem := range a.job.Unsafe {
		d.Unsafe = append(d.Unsafe, problem.Field+": "+problem.Message)
	}
	var groups change.Groups
	var reproxied []string
	for _, c := range a.job.Configs {
		name := target.IgnitionPath(c.Machine.Name)
		if _, differs := slices.BinarySearch(changes.Write, name); !differs {
			continue
		}
		old, err := readOld(name)
		if errors.Is(err, fs.ErrNotExist) {
			d.Added = append(d.Added, string(c.Machine.Name))
			continue
		}
		before, beforeErr := rootfs.Parse(old)
		after, afterErr := rootfs.Parse(c.JSON)
		if err := errors.Join(err, beforeErr, afterErr); err != nil {
			return nil, fmt.Errorf("%s: %w", a.job.Out().Path(name), err)
		}
		if !reflect.DeepEqual(before.Rest.Ignition.Proxy, after.Rest.Ignition.Proxy) {
			reproxied = append(reproxied, string(c.Machine.Name))
		}
		groups.Add(c.Machine, change.Compare(c, before, after))
	}
	if len(reproxied) > 0 {
		d.Notes = append(d.Notes, fmt.Sprintf("the proxy through which Ignition gets remote files changes for %s, at the next install or boot from RAM", some(reproxied)))
	}
	d.Changed = append(d.Changed, groups.List...)
	for i, name := range slices.Concat(changes.Remove, changes.Write) {
		if node, isConfig := strings.CutPrefix(name, "ignition/"); isConfig && i < len(changes.Remove) {
			d.Removed = append(d.Removed, strings.TrimSuffix(node, ".ign"))
		} else if strings.HasPrefix(name, target.UploadFolder) { // Its name is a secret.
			d.OtherFiles = append(d.OtherFiles, target.UploadFolder)
		} else if !isConfig && name[0] != '.' {
			d.OtherFiles = append(d.OtherFiles, name)
		}
	}
	d.OtherFiles = slices.Compact(slices.Sorted(slices.Values(d.OtherFiles)))
	if d.OtherFiles == nil {
		d.OtherFiles = []string{}
	}
	return d, nil
}

func (a *app) printDifference(d *difference) {
	for _, text := range d.Unsafe {
		a.printf("%s %s\n", paint(a.out, red, "[unsafe]"), text)
	}
	for _, text := range d.Notes {
		a.printf("%s %s\n", paint(a.out, yellow, "[note]"), text)
	}
	var lockedOut []string
	for _, group := range d.Changed {
		if locksOut(group.Items) {
			lockedOut = append(lockedOut, group.Machines...)
		}
		a.printf("%s", paint(a.out, bold, strings.Join(group.Machines, ", ")+":"))
		a.printItems(group.Items)
		a.printf("")
	}
	for _, line := range []struct {
		label string
		names []string
	}{{"New, to be booted", d.Added}, {"Removed", d.Removed}, {"Other files that change", d.OtherFiles}} {
		if len(line.names) > 0 {
			a.printf("%s: %s.", line.label, some(line.names))
		}
	}
	if d.isEmpty() {
		a.printf("Nothing would change.")
	}
	a.printLockOut(lockedOut)
}

func locksOut(items []change.Item) bool {
	return slices.ContainsFunc(items, func(item change.Item) bool { return item.LocksOut })
}

// printLockOut comes last, where a long list cannot hide it.
func (a *app) printLockOut(names []string) {
	if len(names) > 0 {
		a.printf("%s see \"locks you out\" above, for %s. Without ssh, only a reinstall can change a node.", paint(a.out, red, "Careful:"), some(names))
	}
}

func (a *app) printItems(items []change.Item) {
	for _, item := range items {
		effect := string(item.Effect)
		if len(item.Restarts) > 0 {
			effect += ", restarts " + readerList(item.Restarts)
		}
		if item.Note != "" {
			effect += "; " + item.Note
		}
		a.printf("  %s %s %s", item.Action, item.Path, paint(a.out, yellow, "["+effect+"]"))
		for line := range strings.Lines(item.Diff) {
			line = strings.TrimSuffix(line, "\n")
			if strings.HasPrefix(line, "+") {
				line = paint(a.out, green, line)
			} else if strings.HasPrefix(line, "-") {
				line = paint(a.out, red, line)
			}
			a.printf("    %s", line)
		}
	}
}

func readerList(readers []change.Reader) string {
	return strings.ReplaceAll(strings.Trim(fmt.Sprint(readers), "[]"), " ", ", ")
}
