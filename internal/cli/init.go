package cli

import (
	_ "embed"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/firelay-project/firelay/config"
	"github.com/firelay-project/firelay/internal/secrets"
)

//go:embed starter.yaml
var starter []byte

const schemaFile = "cluster.schema.json"

var ignored = []string{secrets.PlainFile, "out/", ".firelay-*"}

func (a *app) initCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "init [DIR]",
		Short:   "Write a cluster file to start from",
		Long:    "Write a cluster file that renders as it is, its JSON Schema for editors, and a .gitignore\nthat keeps keys out of git. An existing cluster file is never replaced.",
		Example: "  firelay init prod",
		Args:    cobra.MaximumNArgs(1),
		RunE: func(_ *cobra.Command, args []string) error {
			file := a.job.File
			if len(args) == 1 && !filepath.IsAbs(file) {
				file = filepath.Join(args[0], file)
			}
			if err := writeStarter(file); err != nil {
				return err
			}
			next := "firelay render"
			if file != "cluster.yaml" {
				next += " -f " + file
			}
			a.printf("Wrote %s, %s and .gitignore.\nNext: put in your machines and SSH key, then run `%s`.", file, schemaFile, next)
			return nil
		},
	}
}

func writeStarter(file string) error {
	if _, err := os.Lstat(file); err == nil {
		return fmt.Errorf("%s already exists; edit it, or name another folder", file)
	}
	dir := filepath.Dir(file)
	schema, err := config.Schema()
	if err := errors.Join(err, os.MkdirAll(dir, 0o755)); err != nil {
		return err
	}
	if err := errors.Join(ignore(filepath.Join(dir, ".gitignore")), os.WriteFile(filepath.Join(dir, schemaFile), schema, 0o644)); err != nil {
		return err
	}
	return os.WriteFile(file, starter, 0o644)
}

// ignore adds our patterns to a .gitignore, and keeps what it has.
func ignore(path string) error {
	text, err := os.ReadFile(path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if len(text) > 0 && text[len(text)-1] != '\n' {
		text = append(text, '\n')
	}
	for _, pattern := range ignored {
		if !slices.Contains(strings.Fields(string(text)), pattern) {
			text = fmt.Appendln(text, pattern)
		}
	}
	return os.WriteFile(path, text, 0o644)
}
