package cli

import (
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/firelay-project/firelay/internal/pki"
	"github.com/firelay-project/firelay/internal/secrets"
)

func (a *app) mergeCommand() *cobra.Command {
	var merger secrets.Merger
	cmd := &cobra.Command{
		Use:   "merge [STORE | BASE OURS THEIRS]",
		Short: "Resolve a git conflict in the store and the lock file",
		Long: "Keep every key that either side has, unless the other has replaced or forgotten it. With STORE,\n" +
			"also take in the keys of that copy. With three files, work as git's merge driver.",
		Example: "  firelay merge\n  firelay merge colleague/secrets.json\n  git config merge.firelay.driver '" + mergeDriver + "'",
	}
	cmd.Flags().StringVar((*string)(&merger.Prefer), "prefer", "", "ours or theirs: whose key stays where each side has its own")
	cmd.RunE = func(cmd *cobra.Command, args []string) (err error) {
		if prefer := merger.Prefer; prefer != "" && prefer != pki.Ours && prefer != pki.Theirs {
			return usageError{errors.New("--prefer takes ours or theirs")}
		}
		switch merger.Now = a.job.Now; len(args) {
		case 0, 1:
			err = merger.Folder(cmd.Context(), a.job.Dir(), strings.Join(args, ""))
			a.printMerged(merger.Changed, err == nil)
		case 3:
			err = merger.Driver(args[0], args[1], args[2])
		default:
			return usageError{errors.New("give no file, one store, or git's three versions of a file")}
		}
		if _, undecided := errors.AsType[pki.Undecided](err); undecided {
			return fmt.Errorf("%w; run `firelay merge --prefer ours`, or theirs", err)
		}
		if err == nil || len(merger.Changed) > 0 {
			a.sayOutdone(merger.Outdone)
		}
		if merger.Backup != "" {
			a.sayf("The store as it was is in %s. Delete it once `firelay update` has reached every node.", merger.Backup)
		}
		return err
	}
	return cmd
}

const mergeDriver = "firelay merge %O %A %B"

func (a *app) printMerged(changed []string, whole bool) {
	if len(changed) > 0 {
		a.printf("Merged %s.", strings.Join(changed, " and "))
	}
	if whole && len(changed) > 0 {
		a.printf("Next: resolve any conflict in %s, run `firelay render`, and `git add` what you keep in git.", a.job.File)
	} else if whole {
		a.printf("Nothing to merge.")
	}
}

func (a *app) sayOutdone(outdone []pki.Record) {
	var ids []string
	for _, r := range outdone {
		ids = append(ids, r.ID)
	}
	if len(ids) > 0 {
		a.sayf("Each side had its own %s, and one stays. Run `firelay update` after the next render, and replace the user-data of any pool among them.", some(ids))
	}
}
