package rollout

import (
	"context"
	"errors"
	"fmt"
	"slices"
)

// take brings one node through its step: prepare, gate, drain, step, check, uncordon.
func (r Rollout[S]) take(ctx context.Context, step S) error {
	s := step.state()
	m := s.Machine
	if r.Prepare != nil && s.Pending {
		if err := r.Prepare(ctx, step); err != nil {
			return err
		}
	}
	if err := r.makeWay(ctx, s); err != nil {
		return err
	}
	defer r.Runner.Keep(m)() // The next gate logs in anew, and so stops a change that has locked us out.
	var check Check
	if !r.Force {
		check = func(ctx context.Context, restarted Restarted) error { return r.Recovered(ctx, m, restarted) }
	}
	var err error
	if s.Pending {
		err = step.Take(ctx, check)
	}
	if !s.Drain && !s.Cordoned || slices.Contains(r.Leaving, m) {
		return err
	}
	return r.reopen(ctx, s, err)
}

// makeWay passes the gate last, since a drain can take long.
func (c *Cluster) makeWay(ctx context.Context, s *State) error {
	if !s.Pending {
		return nil
	} else if err := c.gate(ctx, s.Machine); err != nil || !s.Drain {
		return err
	}
	err := c.drain(ctx, s)
	if err == nil {
		err = c.gate(ctx, s.Machine)
	}
	if err != nil && ctx.Err() != nil {
		return fmt.Errorf("draining %s: %w\nit may be cordoned; run it again to go on", s.Machine.Name, context.Cause(ctx))
	} else if err != nil {
		return errors.Join(err, c.uncordon(ctx, s.Machine))
	}
	return nil
}

// reopen lets pods back onto a node that is well, even if its step has failed.
func (c *Cluster) reopen(ctx context.Context, s *State, failure error) error {
	m := s.Machine
	var err error
	if failure != nil {
		err = c.Node(m).IsReady(ctx)
	} else if !s.Pending && !c.Force { // The run that made the change did not see its end.
		err = c.Recovered(ctx, m, Restarted{})
	}
	if err == nil && !c.Force {
		err = c.Await(ctx, m, func(ctx context.Context) error { return c.daemonsRun(ctx, m) })
	}
	if err == nil {
		err = c.uncordon(ctx, m)
	}
	if err != nil {
		return errors.Join(failure, fmt.Errorf("%s stays cordoned until this command is run again: %w", m.Name, err))
	}
	c.Report(m, "uncordoned")
	return failure
}
