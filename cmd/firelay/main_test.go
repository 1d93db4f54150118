package main

import (
	"testing"

	"filippo.io/age"
	"github.com/rogpeppe/go-internal/testscript"
	"github.com/spf13/cobra"

	"github.com/firelay-project/firelay/internal/cli"
)

func TestMain(m *testing.M) { testscript.Main(m, map[string]func(){"firelay": main}) }

func TestStories(t *testing.T) {
	testscript.Run(t, testscript.Params{Dir: "../../testdata/stories", RequireExplicitExec: true, Setup: func(env *testscript.Env) error {
		for _, name := range []string{"ALICE", "BOB"} {
			key, err := age.GenerateX25519Identity()
			if err != nil {
				return err
			}
			env.Setenv(name, key.Recipient().String())
			env.Setenv(name+"_KEY", key.String())
		}
		return nil
	}})
}

func TestEveryCommandHasAnExample(t *testing.T) {
	var check func(*cobra.Command)
	check = func(cmd *cobra.Command) {
		if cmd.Example == "" || cmd.Short == "" {
			t.Errorf("%s lacks an example or a summary", cmd.CommandPath())
		}
		for _, child := range cmd.Commands() {
			check(child)
		}
	}
	check(cli.Root())
}
