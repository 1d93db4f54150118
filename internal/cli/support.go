package cli

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/spf13/cobra"

	"github.com/firelay-project/firelay/internal/atomicfile"
	"github.com/firelay-project/firelay/internal/plan"
	"github.com/firelay-project/firelay/internal/status"
	"github.com/firelay-project/firelay/internal/support"
	"github.com/firelay-project/firelay/internal/textfile"
	"github.com/firelay-project/firelay/internal/update"
)

func (a *app) supportCommand() *cobra.Command {
	e := &status.Examiner{Updater: &update.Updater{}}
	cmd := &cobra.Command{
		Use:   "support [NODE...] -o FILE",
		Short: "Pack the status, journals and configs for a bug report",
		Long: "Write one .tar.gz, even if no node answers. It has no key, Secret or credential, and none of your own\n" +
			"files or manifests. It does have the nodes' names and addresses.",
		Example: "  firelay support -o support.tar.gz\n  firelay support m1 w2 -o support.tar.gz",
	}
	path := cmd.Flags().StringP("output", "o", "firelay-support.tar.gz", "the `file` to write")
	a.operation(cmd, &e.Cluster, 30*time.Second, func(ctx context.Context, o *operation, names []string) error {
		chosen, err := o.prepareExaminer(ctx, e, names)
		if err != nil {
			return err
		}
		if err := atomicfile.Fill(*path, 0o600, func(file *os.File) error { return o.pack(ctx, e, chosen, file) }); err != nil {
			return fmt.Errorf("%s was not written: %w", *path, err)
		}
		a.printf("Wrote %s. Look through it before you share it.", *path)
		return nil
	}).addChoiceFlags(cmd)
	return cmd
}

func (o *operation) pack(ctx context.Context, e *status.Examiner, chosen []*plan.Machine, file *os.File) error {
	o.sayf("Asking %s.", count(len(chosen), "node"))
	report, err := e.Examine(ctx, chosen)
	if err != nil {
		return err
	}
	scrubber := support.NewScrubber(o.job.Plan, o.job.State.Bundle)
	archive := support.New(file, scrubber)
	var table bytes.Buffer
	asJSON, jsonErr := json.MarshalIndent(report, "", "  ")
	err = errors.Join(jsonErr, writeStatus(&table, report))
	archive.Add("version.txt", []byte("firelay "+version()+"\n"))
	archive.Add("status.txt", table.Bytes())
	archive.Add("status.json", asJSON)

	text, readErr := textfile.Read(o.job.File, 1<<30)
	if readErr == nil {
		text, readErr = scrubber.YAML(text)
	}
	if readErr != nil { // It may have been a pipe.
		text = []byte("# It could not be read a second time.\n")
	}
	archive.Add("cluster.yaml", text)

	if silent := archive.AddNodes(ctx, e.Runner, chosen, o.job.Features.Units()); len(silent) > 0 && ctx.Err() == nil {
		o.sayf("warning: no full answer from %s; the archive says why", some(silent))
	}
	return errors.Join(err, archive.Close(), context.Cause(ctx))
}
