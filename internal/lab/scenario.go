//go:build e2e

package lab

import "testing"

// scenario runs steps on one cluster, each of which leaves it fit for the next.
// After a step has failed, the next one gets a new cluster, so no failure hides another.
type scenario struct {
	t     *testing.T
	write func() *cluster // Makes the site and the cluster file.
	boot  func(*cluster)
	ready *cluster
}

func newScenario(t *testing.T, write func() *cluster, boot func(*cluster)) *scenario {
	t.Helper()
	s := &scenario{t: t, write: write, boot: boot}
	s.start()
	return s
}

func (s *scenario) start() {
	s.t.Helper()
	c := s.write()
	defer func() {
		if s.ready == nil {
			c.explain(s.t)
		}
	}()
	s.boot(c)
	s.ready = c
}

func (s *scenario) step(name string, step func(*testing.T, *cluster)) {
	s.t.Helper()
	if s.ready == nil {
		s.start()
	}
	c := s.ready
	if !s.t.Run(name, func(t *testing.T) { defer c.explainOnFailure(t); step(t, c) }) {
		c.scrap(s.t)
		s.ready = nil
	}
}
