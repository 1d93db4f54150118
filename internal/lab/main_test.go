//go:build e2e

package lab

import (
	"errors"
	"flag"
	"log"
	"os"
	"os/signal"
	"path/filepath"
	"sync"
	"syscall"
	"testing"

	"github.com/gofrs/flock"
)

var (
	beside = flag.Int("beside", 3, "how many scenarios run beside the longest one")
	turns  = sync.OnceValue(func() chan struct{} { return make(chan struct{}, max(1, *beside)) })
)

// queue runs a scenario in parallel, once there is room for it.
func queue(t *testing.T) {
	t.Helper()
	t.Parallel()
	turns() <- struct{}{}
	t.Cleanup(func() { <-turns() })
}

func TestMain(m *testing.M) {
	if os.Geteuid() != 0 {
		log.Fatal("the lab needs root")
	}
	lock := flock.New(filepath.Join(cacheDir, "lock"))
	if err := os.MkdirAll(cacheDir, 0o755); err != nil {
		log.Fatal(err)
	}
	if alone, err := lock.TryLock(); !alone {
		log.Fatal(errors.Join(errors.New("another run of the lab is under way"), err))
	}
	interrupted := make(chan os.Signal, 1)
	signal.Notify(interrupted, os.Interrupt, syscall.SIGTERM)
	result := make(chan int, 1)
	go func() {
		if err := errors.Join(sweep(), setUp()); err != nil {
			log.Print(err)
			result <- 1
			return
		}
		result <- m.Run()
	}()
	code := 1
	select {
	case code = <-result:
	case <-interrupted:
	}
	if err := errors.Join(sweep(), lock.Unlock()); err != nil {
		log.Fatal(err)
	}
	os.Exit(code)
}
