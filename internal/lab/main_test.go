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

// A lane runs one scenario at a time. The lanes take about as long as each other,
// and together fit two cores. With more clusters at once, control planes starve.
type lane int

const (
	largeLane  lane = iota // The largest clusters, and the scenarios that boot little or nothing.
	mediumLane             // Clusters of three or four nodes.
	smallLane              // Clusters of one or two.
)

var (
	lanes     [smallLane + 1]sync.Mutex
	oneByOne  = flag.Bool("one-by-one", false, "run one scenario at a time")
	imagesDir = flag.String("images", "", "a folder in OCI's layout, whose images take the place of the lab's own")
	osImage   = flag.String("os-image", "", "a disk image for TestMachinesFromImage, in place of the lab's own")
	osName    = flag.String("os", "flatcar", "the system on that image")
	sweepOnly = flag.Bool("sweep-only", false, "remove what an interrupted run left, and fail")
)

func queue(t *testing.T, in lane) {
	t.Helper()
	if t.Parallel(); *oneByOne {
		in = largeLane
	}
	lanes[in].Lock()
	t.Cleanup(lanes[in].Unlock)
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
	code := 1
	if flag.Parse(); !*sweepOnly {
		go sweepWhenInterrupted()
		if err := prepare(); err != nil {
			log.Print(err)
		} else {
			code = m.Run()
		}
	}
	if err := errors.Join(sweep(), lock.Unlock()); err != nil {
		log.Fatal(err)
	}
	os.Exit(code)
}

func prepare() (err error) {
	if *imagesDir != "" {
		if publishedImages, err = openImageStore(*imagesDir); err != nil {
			return err
		}
	}
	neededGiB := 15
	if *oneByOne {
		neededGiB = 8
	}
	if err := errors.Join(sweep(), checkMemory(neededGiB)); err != nil { // The sweep frees what an interrupted run held.
		return err
	}
	return setUp()
}

// sweepWhenInterrupted replaces the program, so that no scenario starts nodes during the sweep.
func sweepWhenInterrupted() {
	interrupted := make(chan os.Signal, 1)
	signal.Notify(interrupted, os.Interrupt, syscall.SIGTERM)
	<-interrupted
	log.Fatal(syscall.Exec("/proc/self/exe", []string{os.Args[0], "-sweep-only"}, os.Environ()))
}
