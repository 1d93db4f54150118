package cli

import (
	"errors"
	"slices"

	"github.com/spf13/cobra"

	"github.com/firelay-project/firelay/config"
	"github.com/firelay-project/firelay/internal/secrets"
)

func (a *app) forgetCommand() *cobra.Command {
	var missing bool
	cmd := &cobra.Command{
		Use:   "forget NODE...",
		Short: "Drop the keys of nodes and pools that have left the cluster file",
		Long: "The store keeps a node's keys, so that it can come back as it was, until you forget it.\n" +
			"No merge and no older store brings forgotten keys back. Certificates are not revoked.",
		Example: "  firelay forget w2\n  firelay forget --missing",
	}
	a.addOutFlag(cmd)
	cmd.Flags().BoolVar(&missing, "missing", false, "give up the keys that firelay.lock or the output records and the store lacks")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if len(args) == 0 && !missing {
			return usageError{errors.New("name the nodes or pools to forget")}
		}
		names := make([]config.Name, len(args))
		for i, arg := range args {
			if err := names[i].UnmarshalText([]byte(arg)); err != nil {
				return usageError{err}
			}
		}
		ended, err := a.job.Forget(cmd.Context(), names, missing)
		if err != nil {
			return err
		} else if len(ended) == 0 {
			a.printf("The store lacks nothing.")
			return nil
		}
		var ids, rekeyed []string
		for _, r := range ended {
			ids = append(ids, r.ID)
			if r.IsHostKey() && a.job.Plan.Has(r.Holder()) {
				rekeyed = append(rekeyed, string(r.Holder()))
			}
		}
		a.printf("Forgot %s.", some(slices.Compact(ids)))
		if len(rekeyed) > 0 {
			a.printf("%s the next render gives %s a new SSH host key. `firelay update` cannot reach a machine that has the old one, so install it anew.",
				paint(a.out, red, "Careful:"), some(slices.Compact(rekeyed)))
		}
		a.printf("Next: `firelay render`, then back up %s and commit %s.", a.job.State.StorePath(), secrets.LockFile)
		return nil
	}
	return cmd
}
