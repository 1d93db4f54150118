package cli

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"net/http"
	"time"

	"github.com/spf13/cobra"

	"github.com/firelay-project/firelay/config"
	"github.com/firelay-project/firelay/internal/artifact"
	"github.com/firelay-project/firelay/internal/secrets"
)

func (a *app) artifactsCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "artifacts",
		Short:   "List every image and download that the cluster needs",
		Long:    "List what firelay has nodes fetch. Images in your own manifests and fragments are not included.",
		Example: "  firelay artifacts\n  firelay artifacts --json",
		Args:    cobra.NoArgs,
	}
	asJSON := addJSONFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		lock, err := secrets.ReadLock(a.job.Dir())
		if err := errors.Join(a.job.Load(cmd.Context()), err); err != nil {
			return err
		}
		list := artifact.List(a.job.Plan, a.job.Features, lock.Checksums)
		if *asJSON {
			return printJSON(a.terminal, list)
		}
		rows := [][]string{{"KIND", "NAME", "SOURCE", "SHA256"}}
		for _, item := range list {
			rows = append(rows, []string{string(item.Kind), item.Name, item.Source, cmp.Or(item.SHA256, "-")})
		}
		return a.printTable(rows)
	}
	cmd.AddCommand(a.pinCommand())
	return cmd
}

func (a *app) pinCommand() *cobra.Command {
	pinner := artifact.Pinner{Report: func(event string, source config.URL) { a.sayf("%s %s", event, source) }}
	cmd := &cobra.Command{
		Use:   "pin",
		Short: "Record the downloads' checksums in firelay.lock",
		Long: "Read the publishers' checksum files and record them, so that nodes trust neither network nor mirror.\n" +
			"With mirrors.files and no --dir, the mirror's copies of those files are read.",
		Example: "  firelay artifacts pin\n  firelay artifacts pin --dir /srv/mirror --assets assets",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if err := a.job.Load(cmd.Context()); err != nil {
				return err
			}
			pinner.Plan, pinner.Downloads, pinner.Client = a.job.Plan, a.job.Features.AllDownloads(), httpClient(a.job.Plan.TrustedPEM)
			return a.job.Pin(cmd.Context(), &pinner)
		},
	}
	cmd.Flags().StringVar(&pinner.MirrorDir, "dir", "", "also save the downloads here, in the layout that mirrors.files expects")
	cmd.Flags().StringVar(&pinner.AssetsDir, "assets", "", "also save the OS images here, in the layout that boot.localAssets expects")
	cmd.PostRun = func(*cobra.Command, []string) {
		a.printf("Pinned %s in %s.\nNext: `firelay render`.", count(len(pinner.Downloads), "download"), secrets.LockFile)
	}
	return cmd
}

func httpClient(extraCAs []byte) *http.Client {
	roots, err := x509.SystemCertPool()
	if err != nil {
		roots = x509.NewCertPool()
	}
	roots.AppendCertsFromPEM(extraCAs)
	transport := http.DefaultTransport.(*http.Transport).Clone()
	transport.TLSClientConfig, transport.ResponseHeaderTimeout = &tls.Config{RootCAs: roots}, time.Minute
	return &http.Client{Transport: transport, Timeout: time.Hour}
}
