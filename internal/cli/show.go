package cli

import (
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/firelay-project/firelay/config"
	"github.com/firelay-project/firelay/internal/compose"
	"github.com/firelay-project/firelay/internal/rootfs"
)

func (a *app) showCommand() *cobra.Command {
	var butane, showSecrets bool
	cmd := &cobra.Command{
		Use:               "show NODE [PATH]",
		Short:             "List a node's files and units, or print one",
		Long:              "List what the config of a node or pool holds, with the fragment behind each entry.\nPATH is a file's path or a unit's name. Keys are hidden without --secrets.",
		Example:           "  firelay show m1\n  firelay show w1 kubelet.service\n  firelay show m1 /etc/etcd/etcd.yaml\n  firelay show w1 --butane",
		Args:              cobra.RangeArgs(1, 2),
		ValidArgsFunction: a.completeNodes,
	}
	asJSON := addJSONFlag(cmd)
	cmd.Flags().BoolVar(&butane, "butane", false, "print the whole config as one Butane file")
	cmd.Flags().BoolVar(&showSecrets, "secrets", false, "show keys and other secrets")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if butane && *asJSON || (butane || *asJSON) && len(args) == 2 {
			return usageError{errors.New("give only one of PATH, --butane and --json")}
		}
		machines, err := a.machines(cmd.Context(), args[:1])
		if err != nil {
			return err
		}
		c, err := a.job.PreviewOne(cmd.Context(), machines[0])
		if err != nil {
			return err
		}
		if len(a.job.Keys.Changes) > 0 && (butane || len(args) == 2) {
			a.sayf("Some certificates are not issued yet, so stand-ins are shown. `firelay render` issues them.")
		}
		if butane {
			return a.write(c.Butane(showSecrets))
		}
		fs, err := rootfs.Parse(c.JSON)
		switch {
		case err != nil:
			return err
		case len(args) == 2:
			return a.showEntry(c, fs, args[1], showSecrets)
		}
		return a.showList(c, fs, *asJSON)
	}
	return cmd
}

func (a *app) showEntry(c *compose.Config, fs *rootfs.FS, name string, showSecrets bool) error {
	if !path.IsAbs(name) {
		name = rootfs.UnitDir + name
	}
	entry, ok := fs.Entries[name]
	switch {
	case fs.HasFixed(name):
		return fmt.Errorf("%s is fetched or appended to at boot; see it with --butane", name)
	case !ok:
		return fmt.Errorf("%s has no %s; %s", c.Machine.Name, name, config.Suggest(name, fs.Paths()))
	case entry.Type != rootfs.File:
		a.printf("%s %s", entry.Type, entry.Data)
	case fs.IsSecret(name) && !showSecrets:
		a.printf("%s", compose.Hidden)
	default:
		return a.write(entry.Data, nil)
	}
	return nil
}

type listed struct {
	Path     string `json:"path"`
	Type     string `json:"type"`
	Mode     string `json:"mode,omitempty"`
	Size     int    `json:"size"`
	Enabled  bool   `json:"enabled,omitempty"`
	Fragment string `json:"fragment"`
}

func (a *app) showList(c *compose.Config, fs *rootfs.FS, asJSON bool) error {
	var list []listed
	for _, name := range fs.Paths() {
		entry := fs.Entries[name]
		item := listed{Path: name, Type: string(entry.Type), Mode: fmt.Sprintf("%#o", entry.Mode), Size: len(entry.Data), Fragment: c.Origin(name)}
		if unit := rootfs.UnitOf(name); unit != "" && entry.Type == rootfs.Link {
			item.Type = "mask"
		} else if name == rootfs.UnitDir+unit {
			item.Type, item.Enabled = "unit", fs.Enabled[unit]
		} else if unit != "" {
			item.Type = "drop-in"
		}
		list = append(list, item)
	}
	for _, file := range fs.Rest.Storage.Files {
		list = append(list, listed{Path: file.Path, Type: "file at boot", Fragment: c.Origin(file.Path)})
	}
	slices.SortStableFunc(list, func(x, y listed) int { return strings.Compare(x.Path, y.Path) })
	if asJSON {
		return printJSON(a.terminal, list)
	}
	rows := [][]string{{"PATH", "TYPE", "MODE", "BYTES", "FRAGMENT"}}
	for _, item := range list {
		if item.Enabled {
			item.Type = "enabled unit"
		}
		rows = append(rows, []string{item.Path, item.Type, item.Mode, fmt.Sprint(item.Size), item.Fragment})
	}
	return a.printTable(rows)
}
