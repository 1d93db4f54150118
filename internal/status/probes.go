package status

import (
	"cmp"
	"context"
	_ "embed"
	"encoding/base64"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"time"

	"golang.org/x/net/dns/dnsmessage"

	"github.com/firelay-project/firelay/config"
	"github.com/firelay-project/firelay/internal/parallel"
	"github.com/firelay-project/firelay/internal/plan"
	"github.com/firelay-project/firelay/internal/remote"
)

//go:embed probe.sh
var probeScript string

const (
	netcheckPort = 8080
	mostPeers    = 12 // In a larger cluster, each node calls those that follow it.
)

// network is where a probe starts.
type network string

var networks = []network{"pod", "host"}

// probeKind names a function of probe.sh.
type probeKind string

const (
	small probeKind = "http"
	large probeKind = "large"
	dns   probeKind = "dns"
)

// probe is one call from a node.
type probe struct {
	from network
	kind probeKind
	to   netip.Addr
	peer config.Name // Where the pod is, if it calls one.
}

func (p probe) address() string {
	if p.kind == dns {
		return p.to.String()
	}
	return netip.AddrPortFrom(p.to, netcheckPort).String()
}

func (e *Examiner) probeAll(ctx context.Context, api remote.API, sources []*plan.Machine) ([]Finding, error) {
	pods, found, err := e.awaitPods(ctx, api)
	service, serviceErr := api.ServiceAddresses(ctx, netcheck)
	query, queryErr := (&dnsmessage.Message{
		Header:    dnsmessage.Header{RecursionDesired: true},
		Questions: []dnsmessage.Question{e.dnsQuestion()},
	}).Pack()
	if err := errors.Join(err, serviceErr, queryErr); err != nil {
		return nil, err
	}
	failed := make([][]probe, len(sources))
	failures := parallel.All(len(sources), remote.Width(e.Plan), func(i int) error {
		probes := e.probesOf(sources[i], pods, service)
		var input []byte
		for number, p := range probes {
			input = fmt.Appendf(input, "%d\t%s\t%s\t%s\n", number, p.from, p.kind, p.address())
		}
		results, err := e.Runner.Run(ctx, sources[i], remote.Command{
			Name: "probe", Script: remote.Function("pods") + probeScript, Args: []string{base64.StdEncoding.EncodeToString(query)}, Input: input, Grace: time.Minute,
		})
		for number, p := range probes {
			if strings.Contains(results, fmt.Sprintf("failed\t%d\n", number)) {
				failed[i] = append(failed[i], p)
			}
		}
		return err
	})
	for i, m := range sources {
		found = append(found, e.judgeProbes(m, failed[i])...)
	}
	return found, errors.Join(failures...)
}

func (e *Examiner) dnsQuestion() dnsmessage.Question {
	name, _ := dnsmessage.NewName("kubernetes.default.svc." + string(e.Plan.Network.ClusterDomain) + ".") // Packing fails for one that is too long.
	if e.Plan.DNSService().Is6() {
		return dnsmessage.Question{Name: name, Type: dnsmessage.TypeAAAA, Class: dnsmessage.ClassINET}
	}
	return dnsmessage.Question{Name: name, Type: dnsmessage.TypeA, Class: dnsmessage.ClassINET}
}

func (e *Examiner) probesOf(m *plan.Machine, pods []remote.Pod, service []netip.Addr) (probes []probe) {
	own := slices.IndexFunc(pods, func(p remote.Pod) bool { return p.Node == m.Name })
	if own < 0 {
		return nil
	}
	peers := slices.Concat(pods[own+1:], pods[:own])
	for _, from := range networks {
		for _, peer := range peers[:min(len(peers), mostPeers)] {
			for _, addr := range peer.Addresses {
				probes = append(probes, probe{from, small, addr, peer.Node}, probe{from, large, addr, peer.Node})
			}
		}
		for _, addr := range service {
			probes = append(probes, probe{from, small, addr, ""})
		}
		if e.Plan.DNS.CoreDNS {
			probes = append(probes, probe{from, dns, e.Features.PodDNS(), ""})
		}
	}
	return probes
}

// judgeProbes names a node's failures. A Service and DNS are reached through other nodes' pods, so those come first.
func (e *Examiner) judgeProbes(m *plan.Machine, failed []probe) (found []Finding) {
	add := func(next, format string, args ...any) {
		found = append(found, Finding{string(m.Name), fmt.Sprintf(format, args...), next})
	}
	for _, from := range networks {
		var cut, narrow []string
		var others []probe
		for _, p := range failed {
			pair := fmt.Sprintf("%s (%s)", p.peer, p.to)
			switch {
			case p.from != from:
			case p.peer == "":
				others = append(others, p)
			case p.kind == small:
				cut = append(cut, pair)
			case !slices.Contains(cut, pair):
				narrow = append(narrow, pair)
			}
		}
		if len(cut) > 0 {
			add("let "+cmp.Or(e.Features.PodTraffic(m), "the pod network's traffic")+" pass between those nodes", "its %s network does not reach the pods on %s", from, strings.Join(cut, ", "))
		}
		if len(narrow) > 0 {
			add("lower the pod network's MTU, or raise that of the link", "full-size packets from its %s network do not reach the pods on %s", from, strings.Join(narrow, ", "))
		}
		for _, p := range others {
			if len(cut) == 0 && p.kind == dns {
				add("kubectl -n kube-system get pods -l k8s-app=kube-dns -o wide", "its %s network gets no answer from the cluster's DNS at %s", from, p.to)
			} else if len(cut) == 0 {
				add("kubectl -n kube-system get pods -l k8s-app=kube-proxy -o wide", "its %s network does not reach a Service at %s", from, p.to)
			}
		}
	}
	return found
}
