package rollout

import (
	"cmp"
	"context"
	"crypto/rand"
	_ "embed"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/firelay-project/firelay/internal/parallel"
	"github.com/firelay-project/firelay/internal/plan"
	"github.com/firelay-project/firelay/internal/remote"
)

const (
	lockLife   = 2 * time.Minute // How long a lock outlasts its last renewal.
	lockRenews = lockLife / 4
)

// lock keeps other operators out. It lies on every server that answers, and not in
// the API, so that it also holds while a cluster that is down is being mended.
type lock struct {
	runner  remote.Runner
	request []byte
	servers []*plan.Machine
	stop    context.CancelCauseFunc
}

//go:embed lock.sh
var lockScript string

// verb is what lock.sh is to do.
type verb string

const (
	verbTake    verb = "take"
	verbSeize   verb = "seize"
	verbRenew   verb = "renew"
	verbRelease verb = "release"
)

// heldError says whose the lock is.
type heldError struct{ holder, secondsLeft string }

func (e *heldError) Error() string { return "the cluster is locked by " + e.holder }

// Lock takes the cluster's lock, and keeps it until release is called. The context
// ends if another operator breaks it. With seize, it breaks theirs.
func (c *Cluster) Lock(parent context.Context, holder string, seize bool) (_ context.Context, release func(), err error) {
	ctx, stop := context.WithCancelCause(parent)
	l := &lock{runner: c.Runner, stop: stop}
	l.request = fmt.Appendf(nil, "%s\t%.0f\t%s\n", rand.Text(), lockLife.Seconds(), strings.Join(strings.Fields(holder), " "))
	var connections []func()
	for _, m := range c.servers() {
		connections = append(connections, c.Runner.Keep(m))
	}
	var renewing sync.WaitGroup
	release = func() {
		stop(nil)
		renewing.Wait()
		l.askAll(context.WithoutCancel(parent), verbRelease) // A server that misses this lets the lock run out.
		for _, hangUp := range connections {
			hangUp()
		}
	}
	if err := l.take(ctx, c, seize); err != nil {
		release()
		return nil, nil, err
	}
	c.lock = l
	renewing.Go(func() {
		for pause(ctx, lockRenews) == nil {
			_ = l.renew(ctx) // A loss ends the context, and each step starts with a renewal of its own.
		}
	})
	return ctx, release, nil
}

// take goes in the order of the names, so that of two operators one gets all and the other none.
func (l *lock) take(ctx context.Context, c *Cluster, seize bool) error {
	v := verbTake
	if seize {
		v = verbSeize
	}
	servers := c.servers()
	slices.SortFunc(servers, func(a, b *plan.Machine) int { return cmp.Compare(a.Name, b.Name) })
	for _, m := range servers {
		err := l.ask(ctx, m, v)
		held, isHeld := errors.AsType[*heldError](err)
		if err == nil || ctx.Err() != nil { // An interrupted call may have got through.
			l.servers = append(l.servers, m)
		}
		switch {
		case ctx.Err() != nil:
			return context.Cause(ctx)
		case isHeld:
			return fmt.Errorf("%w; nothing was changed\nwait for that run to end. If it has died, the lock ends by itself in %s s, or pass --break-lock", err, held.secondsLeft)
		case err != nil && m.IsMaster() && !c.Force:
			return fmt.Errorf("cannot reach %s: %w\n%s", m.Name, err, unreachableAdvice)
		}
	}
	return nil
}

// renew fails if another operator has had the lock, or if no server can say.
func (l *lock) renew(ctx context.Context) error {
	failures := l.askAll(ctx, verbRenew)
	for _, err := range failures {
		if held, isHeld := errors.AsType[*heldError](err); isHeld {
			lost := fmt.Errorf("this run has lost the lock, and stopped: %s has taken it", held.holder)
			l.stop(lost)
			return lost
		}
	}
	if ctx.Err() != nil {
		return context.Cause(ctx)
	} else if len(failures) > 0 && !slices.Contains(failures, nil) {
		return fmt.Errorf("stopped, because no server renews the lock: %w", failures[0])
	}
	return nil
}

// askAll does not let one hung server hold up the next renewal.
func (l *lock) askAll(ctx context.Context, v verb) []error {
	ctx, cancel := context.WithTimeout(ctx, lockRenews)
	defer cancel()
	return parallel.All(len(l.servers), remote.AtOnce, func(i int) error { return l.ask(ctx, l.servers[i], v) })
}

func (l *lock) ask(ctx context.Context, m *plan.Machine, v verb) error {
	answer, err := l.runner.Run(ctx, m, remote.Command{Name: "lock", Script: lockScript, Args: []string{string(v)}, Input: l.request})
	for _, f := range remote.Records(answer) {
		if f[0] == "held" && len(f) == 3 {
			return &heldError{f[2], f[1]}
		}
	}
	return err
}
