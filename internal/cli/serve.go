package cli

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"path/filepath"
	"time"

	"github.com/spf13/cobra"

	"github.com/firelay-project/firelay/internal/serve"
)

func (a *app) serveCommand() *cobra.Command {
	var options serve.Options
	var listen, certFile, keyFile string
	cmd := &cobra.Command{
		Use:   "serve",
		Short: "Boot machines from the rendered output",
		Long: "Answer iPXE and Ignition from the output folder, and follow each new render.\n" +
			"A node that has been installed boots from its disk, and gets no config until it is armed.",
		Example: "  firelay serve --listen 192.0.2.2:8080\n  firelay serve --listen :8443 --tls-cert boot.crt --tls-key boot.key",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if listen == "" || (certFile == "") != (keyFile == "") {
				return usageError{errors.New("give --listen, and both or neither of --tls-cert and --tls-key")}
			}
			options.Dir, options.Out, options.Log = a.job.Dir(), a.job.Out(), slog.New(slog.NewTextHandler(a.err, nil))
			options.Assets = cmp.Or(options.Assets, filepath.Join(options.Dir, "assets"))
			if err := options.CheckAssets(); err != nil {
				return err
			}
			listener, err := listenOn(cmd.Context(), listen, certFile, keyFile)
			if err != nil {
				return err
			}
			options.Log.Info("listening", "address", listener.Addr(), "out", options.Out)
			return serveUntilDone(cmd.Context(), listener, options)
		},
	}
	a.addOutFlag(cmd)
	flags := cmd.Flags()
	flags.StringVar(&listen, "listen", "", "the address and port to listen on (required)")
	flags.StringVar(&options.Assets, "assets", "", "the folder behind /assets/ (default: assets, beside the cluster file)")
	flags.BoolVar(&options.AnyAddress, "any-address", false, "hand a node's config to any address, not only its declared one")
	flags.StringVar(&certFile, "tls-cert", "", "serve TLS with this PEM certificate")
	flags.StringVar(&keyFile, "tls-key", "", "the key of that certificate")
	cmd.AddCommand(a.armCommand(), a.disarmCommand())
	return cmd
}

func listenOn(ctx context.Context, address, certFile, keyFile string) (net.Listener, error) {
	if certFile == "" {
		return new(net.ListenConfig).Listen(ctx, "tcp", address)
	}
	pair, err := tls.LoadX509KeyPair(certFile, keyFile)
	if err != nil {
		return nil, fmt.Errorf("reading --tls-cert and --tls-key: %w", err)
	}
	return tls.Listen("tcp", address, &tls.Config{Certificates: []tls.Certificate{pair}})
}

func serveUntilDone(ctx context.Context, listener net.Listener, options serve.Options) error {
	server := &http.Server{
		Handler: serve.Handler(options), ErrorLog: slog.NewLogLogger(options.Log.Handler(), slog.LevelWarn),
		ReadTimeout: 15 * time.Second, WriteTimeout: time.Minute, IdleTimeout: time.Minute, MaxHeaderBytes: 16 << 10,
	}
	failed := make(chan error, 1)
	go func() { failed <- server.Serve(listener) }()
	select {
	case err := <-failed:
		return err
	case <-ctx.Done():
	}
	options.Log.Info("stopping")
	grace, cancel := context.WithTimeout(context.WithoutCancel(ctx), 10*time.Second)
	defer cancel()
	if server.Shutdown(grace) != nil {
		return server.Close()
	}
	return nil
}
