package health

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/firelay-project/firelay/internal/feature"
	"github.com/firelay-project/firelay/internal/remote"
)

// Node judges one node.
type Node struct {
	remote.Node
	needs feature.Health
}

// A node that is being changed may be about to restart its servers.
func (n Node) steady(ctx context.Context) error {
	busy, err := n.IsBusy(ctx)
	if err != nil {
		return err
	} else if busy {
		return errors.New("an earlier update is still at work here")
	}
	return n.ServersAnswer(ctx)
}

// Silence is a server that does not answer.
type Silence struct {
	Server string
	Err    error
}

func (s Silence) Error() string { return s.Server + ": " + s.Err.Error() }

// ServersAnswer names each of the node's servers that does not.
func (n Node) ServersAnswer(ctx context.Context) error {
	silent, err := n.SilentServers(ctx)
	for _, s := range silent {
		err = errors.Join(err, s)
	}
	return err
}

// SilentServers lists the same.
func (n Node) SilentServers(ctx context.Context) (silent []Silence, err error) {
	var marks []string
	for _, s := range n.needs.Servers {
		marks = append(marks, s.With)
	}
	has, err := n.Existing(ctx, marks...)
	if err != nil {
		return nil, err
	}
	for _, s := range n.needs.Servers {
		if !slices.Contains(has, s.With) {
			continue
		}
		if err := n.answers(ctx, s); err != nil {
			silent = append(silent, Silence{s.Name, err})
		}
	}
	return silent, nil
}

func (n Node) answers(ctx context.Context, s feature.Server) error {
	if s.URL != "" {
		_, err := n.Get(ctx, s.URL, s.CA, s.Client)
		return err
	}
	member, err := n.Member(ctx, s.Name)
	if err == nil && !member.Healthy {
		return fmt.Errorf("its member is unhealthy: %s", member.Why)
	}
	return err
}

// UnitsRun names each of some units that is down.
func (n Node) UnitsRun(ctx context.Context, units []string) error {
	states, err := n.UnitStates(ctx, units...)
	if err != nil {
		return err
	}
	for i, state := range states {
		if state.IsDown() {
			err = errors.Join(err, fmt.Errorf("%s is not running", units[i]))
		}
	}
	return err
}

// Beats returns the kubelet's heartbeat, if it has one other than the last.
func (n Node) Beats(ctx context.Context, last time.Time) (time.Time, error) {
	beat, err := n.Heartbeat(ctx)
	if err != nil {
		return last, fmt.Errorf("the kubelet's lease: %w", err)
	} else if beat.IsZero() || beat.Equal(last) {
		return last, errors.New("the kubelet does not renew its lease")
	}
	return beat, nil
}

// ErrGivenUp is the state of a node whose kubelet was silent for long.
var ErrGivenUp = errors.New("the node is not Ready, since Kubernetes has lost sight of it")

// IsReady asks whether Kubernetes would put pods on the node.
func (n Node) IsReady(ctx context.Context) error {
	ready, err := n.Ready(ctx)
	switch {
	case err != nil:
		return fmt.Errorf("the node's status: %w", err)
	case ready.Status == remote.Unknown:
		return ErrGivenUp
	case ready.Status != remote.True:
		return fmt.Errorf("the node is not Ready: %s", ready.Message)
	}
	return nil
}
