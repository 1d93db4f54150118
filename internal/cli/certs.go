package cli

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/firelay-project/firelay/internal/pki"
)

type certificate struct {
	Holder  string    `json:"holder"`
	Name    string    `json:"name"`
	Kind    pki.Kind  `json:"kind"`
	CA      pki.CA    `json:"ca,omitempty"`
	Expires time.Time `json:"expires"`
}

var errNotRendered = errors.New("this cluster has no certificates yet; run `firelay render`")

func (a *app) endsWithin(d duration, e pki.Entry) bool {
	return e.Expires.Sub(a.job.Now) < time.Duration(d.Duration)
}

func (a *app) certsCommand() *cobra.Command {
	var within duration
	cmd := &cobra.Command{
		Use:     "certs",
		Short:   "List every certificate and token, who holds it and when it ends",
		Example: "  firelay certs\n  firelay certs --fail-within 30d",
		Args:    cobra.NoArgs,
	}
	asJSON := addJSONFlag(cmd)
	cmd.Flags().Var(&within, "fail-within", "exit with 1 if something ends within this time, such as 30d")
	cmd.RunE = func(*cobra.Command, []string) error {
		if err := a.job.Open(); err != nil {
			return err
		} else if !a.job.State.Exists() {
			return errNotRendered
		}
		entries := pki.Inventory(a.job.Plan, a.job.State.Bundle)
		if err := a.printCertificates(entries, *asJSON); err != nil {
			return err
		}
		var ending []string
		advice := "run `firelay certs renew`"
		for _, e := range entries {
			if within.Duration == 0 || !a.endsWithin(within, e) {
				continue
			}
			if ending = append(ending, pki.ID(e.Holder, e.Name)); e.Kind == pki.KindCA {
				advice = "renewal cannot pass the end of a CA or its chain, so have that signed again first"
			}
		}
		if len(ending) > 0 {
			return fmt.Errorf("ending within that time: %s; %s", some(ending), advice)
		}
		return nil
	}
	cmd.AddCommand(a.renewCommand())
	return cmd
}

func (a *app) printCertificates(entries []pki.Entry, asJSON bool) error {
	var list []certificate
	rows := [][]string{{"HOLDER", "NAME", "KIND", "EXPIRES", "LEFT"}}
	for _, e := range entries {
		c := certificate{a.holderOf(e), e.Name, e.Kind, e.CA, e.Expires}
		days := int(math.Round(e.Expires.Sub(a.job.Now).Hours() / 24))
		left := count(days, "day")
		if !e.Expires.After(a.job.Now) {
			left = paint(a.out, red, "expired")
		} else if days < 90 {
			left = paint(a.out, yellow, left+", ends soon")
		}
		list, rows = append(list, c), append(rows, []string{c.Holder, c.Name, string(c.Kind), c.Expires.Format(time.DateOnly), left})
	}
	if asJSON {
		return printJSON(a.terminal, list)
	}
	return a.printTable(rows)
}

// holderOf says who has the key. The brackets keep these apart from nodes' names.
func (a *app) holderOf(e pki.Entry) string {
	switch {
	case e.Holder != nil:
		return string(e.Holder.Name)
	case e.Kind == pki.KindCA && !a.job.Plan.MastersSign():
		return "(vault)"
	case e.Kind == pki.KindCA && e.CA == pki.KubernetesCA, e.CA == "":
		return "(masters)"
	}
	return "(you)"
}

func (a *app) renewCommand() *cobra.Command {
	var within duration
	cmd := &cobra.Command{
		Use:               "renew [NODE...]",
		Short:             "Reissue certificates and pool tokens, and render",
		Long:              "Give new keys and certificates to the named nodes and pools, or to all and the administrator.\nThe CAs stay. Run update afterwards to bring the result to running nodes.",
		Example:           "  firelay certs renew\n  firelay certs renew w1 burst\n  firelay certs renew --within 90d",
		ValidArgsFunction: a.completeNodes,
		RunE: func(cmd *cobra.Command, args []string) error {
			machines, err := a.machines(args)
			if err != nil {
				return err
			}
			if err := a.job.Open(); err != nil {
				return err
			} else if !a.job.State.Exists() {
				return errNotRendered
			}
			a.job.Renew = func(e pki.Entry) bool {
				return (len(machines) == 0 || slices.Contains(machines, e.Holder)) && (within.Duration == 0 || a.endsWithin(within, e))
			}
			return a.render(cmd)
		},
	}
	cmd.Flags().Var(&within, "within", "renew only what ends within this time, such as 90d")
	a.addOutFlag(cmd)
	return cmd
}
