// Package serve is the boot server. It answers matchbox's routes from a rendered
// output folder, and never reads the secrets store or makes a key.
//
// Ignition retries a 5xx for ever and gives up on anything else, so 503 means
// "not yet" and every 4xx is final.
package serve

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/firelay-project/firelay/config"
	"github.com/firelay-project/firelay/internal/outdir"
	"github.com/firelay-project/firelay/internal/secrets"
	"github.com/firelay-project/firelay/internal/target"
)

// Options configure the server.
type Options struct {
	Dir    string // Of the cluster file.
	Out    outdir.Dir
	Assets string // The folder behind /assets/.
	// AnyAddress hands a node's config to any address, not only its declared one.
	AnyAddress bool
	Log        *slog.Logger
}

type server struct {
	Options
	nodes  watched[catalog]
	ledger watched[*Ledger]
}

// Handler returns all routes.
func Handler(options Options) http.Handler {
	s := &server{Options: options}
	s.nodes.path, s.nodes.read = s.Out.Path(outdir.IndexFile), func() (catalog, error) { return readCatalog(s.Out) }
	s.ledger.path, s.ledger.read = s.nodes.path, s.openLedger
	mux := http.NewServeMux()
	mux.HandleFunc("GET /boot.ipxe", s.step("chain", s.chain))
	mux.HandleFunc("GET /boot.ipxe.0", s.step("chain", s.chain))
	mux.HandleFunc("GET /ipxe", s.step("ipxe", s.forNode(s.ipxe)))
	mux.HandleFunc("GET /ignition", s.step("ignition", s.forNode(s.ignition)))
	mux.HandleFunc("POST /installed", s.step("installed", s.forNode(s.installed)))
	mux.HandleFunc("GET /assets/{name...}", s.step("asset", s.asset))
	mux.HandleFunc("GET /userdata/{name}", s.step("userdata", s.userData))
	return mux
}

// openLedger runs again after each render, since that may be the first.
func (s *server) openLedger() (*Ledger, error) {
	ledger, err := OpenLedger(context.Background(), s.Dir, s.Out)
	if err == nil && !exists(filepath.Join(ledger.Dir, secrets.LockFile)) {
		s.Log.Warn("installs", "record", ledger.state.path, "reason", "the output leads to no cluster's folder; if there is one here, name its file with -f")
	}
	return ledger, err
}

// exchange is one request, and what its log line will say.
type exchange struct {
	http.ResponseWriter
	request *http.Request
	from    netip.Addr
	details []any
}

// refusal is an answer other than 200.
type refusal struct {
	status int
	reason string
}

func (r *refusal) Error() string { return r.reason }

// step writes one log line for each request. An error that is no refusal may pass, so it is a 503.
func (s *server) step(name string, handle func(*exchange) error) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		from, _ := netip.ParseAddrPort(r.RemoteAddr)
		x := &exchange{ResponseWriter: w, request: r, from: from.Addr().Unmap().WithZone("")}
		_ = http.NewResponseController(w).SetWriteDeadline(time.Now().Add(time.Minute)) // Not every writer has one.
		err := handle(x)
		x.details = append(x.details, "from", x.from)
		if err == nil {
			s.Log.Info(name, x.details...)
			return
		}
		answer, refused := errors.AsType[*refusal](err)
		if !refused {
			answer = &refusal{http.StatusServiceUnavailable, "not ready yet"}
			w.Header().Set("Retry-After", "5")
		}
		http.Error(w, answer.reason, answer.status)
		s.Log.Warn(name, append(x.details, "status", answer.status, "reason", err)...)
	}
}

func (s *server) forNode(handle func(*exchange, *node, Status) error) func(*exchange) error {
	return func(x *exchange) error {
		var mac config.MAC
		if mac.UnmarshalText([]byte(x.request.URL.Query().Get("mac"))) != nil {
			return &refusal{http.StatusNotFound, "the request has no valid mac"}
		}
		x.details = append(x.details, "mac", mac.String())
		nodes, err := s.nodes.get()
		if err != nil {
			return fmt.Errorf("no finished render: %w", err)
		}
		n := nodes[mac]
		if n == nil || n.first == nil {
			return &refusal{http.StatusNotFound, "unknown MAC; add it to a node in the cluster file, and render"}
		}
		x.details = append(x.details, "node", n.name)
		ledger, err := s.ledger.get()
		if err != nil {
			return err
		}
		status, err := ledger.status(mac)
		if err != nil {
			return err
		}
		if n.installed == nil { // A node that runs from RAM needs its config at every boot.
			return handle(x, n, "")
		}
		return handle(x, n, status)
	}
}

func (x *exchange) send(contentType string, body []byte) error {
	x.Header().Set("Content-Type", contentType)
	x.Header().Set("Cache-Control", "no-store")
	_, _ = x.Write(body) // A client that has gone will ask again.
	return nil
}

func (s *server) chain(x *exchange) error {
	return x.send("text/plain", []byte("#!ipxe\nchain ipxe?mac=${mac:hexhyp}\n"))
}

func (s *server) ipxe(x *exchange, n *node, status Status) error {
	if status == Installed {
		x.details = append(x.details, "boot", "disk")
		// UEFI goes on to its next boot entry only if this one fails.
		return x.send("text/plain", []byte("#!ipxe\niseq ${platform} efi && exit 1 ||\nsanboot --no-describe --drive 0x80 || exit\n"))
	}
	boot := n.first.Boot
	words := append([]string{"#!ipxe\nkernel", boot.Kernel}, boot.Args...)
	if status == Armed {
		words = append(words, "firelay.reinstall=1")
	}
	x.details = append(x.details, "boot", n.first.ID)
	return x.send("text/plain", fmt.Appendf(nil, "%s\ninitrd %s\nboot\n", strings.Join(words, " "), strings.Join(boot.Initrd, "\ninitrd ")))
}

func (s *server) checkAddress(x *exchange, n *node) error {
	if _, allowed := n.allowFrom.Around(x.from); !allowed && !s.AnyAddress && len(n.addresses) > 0 && !slices.Contains(n.addresses, x.from) {
		return &refusal{http.StatusForbidden, "not the node's declared address; reserve it in DHCP, or name the network that it boots on in boot.allowFrom"}
	}
	return nil
}

func (s *server) ignition(x *exchange, n *node, status Status) error {
	if err := s.checkAddress(x, n); err != nil {
		return err
	}
	if status == Installed {
		return &refusal{http.StatusNotFound, "the node is installed; `firelay serve arm` lets it be installed again"}
	}
	profile := n.first
	if x.request.URL.Query().Get("os") == "installed" && n.installed != nil {
		profile = n.installed
	}
	x.details = append(x.details, "config", profile.ID)
	data, err := s.Out.Read("matchbox/ignition/" + profile.IgnitionID)
	if err != nil {
		return err
	}
	return x.send("application/json", data)
}

func (s *server) installed(x *exchange, n *node, _ Status) error {
	if err := s.checkAddress(x, n); err != nil {
		return err
	}
	if n.installed == nil {
		return &refusal{http.StatusNotFound, "the node has no installDisk"}
	}
	ledger, err := s.ledger.get()
	if err != nil {
		return err
	}
	return ledger.markInstalled(x.request.Context(), Machines{n.mac: n.name})
}

func (s *server) asset(x *exchange) error {
	x.details = append(x.details, "file", x.request.PathValue("name"))
	_ = http.NewResponseController(x.ResponseWriter).SetWriteDeadline(time.Now().Add(time.Hour)) // OS images are large.
	if isPrivate(filepath.Join(s.Assets, filepath.FromSlash(x.request.PathValue("name")))) {
		return errNoFile
	}
	return x.sendFile(s.Assets)
}

// userData does not log the name, which is all that guards the config.
func (s *server) userData(x *exchange) error {
	if _, err := s.nodes.get(); err != nil {
		return fmt.Errorf("no finished render: %w", err)
	}
	return x.sendFile(s.Out.Path(target.UploadFolder))
}

var errNoFile = &refusal{http.StatusNotFound, "no such file"}

// sendFile serves a regular file in a folder, and follows no link out of it.
func (x *exchange) sendFile(folder string) error {
	f, err := os.OpenInRoot(folder, x.request.PathValue("name"))
	if err != nil {
		return errNoFile
	}
	defer f.Close()
	info, err := f.Stat()
	if err != nil || !info.Mode().IsRegular() {
		return errNoFile
	}
	http.ServeContent(x.ResponseWriter, x.request, "", info.ModTime(), f)
	return nil
}
