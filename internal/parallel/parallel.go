// Package parallel runs a loop's turns side by side.
package parallel

import (
	"runtime"
	"sync/atomic"

	"golang.org/x/sync/errgroup"
)

// Each calls do for 0 to n-1, on all cores. After an error it starts no more calls, and
// returns that error.
func Each(n int, do func(i int) error) error {
	var group errgroup.Group
	var next atomic.Int64
	for range min(n, runtime.GOMAXPROCS(0)) {
		group.Go(func() error {
			for i := int(next.Add(1)) - 1; i < n; i = int(next.Add(1)) - 1 {
				if err := do(i); err != nil {
					next.Store(int64(n))
					return err
				}
			}
			return nil
		})
	}
	return group.Wait()
}

// All calls do for 0 to n-1, so many at once, and returns each call's error.
func All(n, atOnce int, do func(i int) error) []error {
	failures := make([]error, n)
	var group errgroup.Group
	group.SetLimit(atOnce)
	for i := range n {
		group.Go(func() error { failures[i] = do(i); return nil })
	}
	_ = group.Wait() // No call above returns an error.
	return failures
}
