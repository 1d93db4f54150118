package upkeep

import (
	"context"
	"fmt"

	"github.com/firelay-project/firelay/config"
	"github.com/firelay-project/firelay/internal/plan"
)

// checkSystems refuses a release for nodes that cannot take one, or not the same.
func (r *Rebooter) checkSystems(selected []*plan.Machine) error {
	if r.Release == "" {
		return nil
	}
	const advice = "choose the nodes by name, or with --role and --skip"
	for _, m := range selected {
		switch first := selected[0]; {
		case m.OS.Name == config.CloudInit:
			return fmt.Errorf("%s runs neither Flatcar nor Fedora CoreOS, so upgrade it with its own tools; %s", m.Name, advice)
		case r.Plan.RunsFromRAM(m):
			return fmt.Errorf("%s runs from RAM, so change os.version, render and reboot it; %s", m.Name, advice)
		case m.OS.Name != first.OS.Name:
			return fmt.Errorf("%s runs %s and %s runs %s, and a release is of one system; %s", first.Name, first.OS.Name, m.Name, m.OS.Name, advice)
		}
	}
	return nil
}

func (r *Rebooter) stage(ctx context.Context, b *Boot) error {
	r.Report(b.Machine, "staging "+string(r.Release))
	err := b.awaitConfirmed(ctx) // Staging writes over the release to fall back on.
	if err == nil {
		err = slow(ctx, r.Cluster, b.Machine, "stage", osScript+`stage "$1"`, string(r.Release))
	}
	if err != nil {
		return fmt.Errorf("staging %s on %s: %w\nstopped there, with no reboot; run it again to go on", r.Release, b.Machine.Name, err)
	}
	return nil
}

func (b *Boot) awaitConfirmed(ctx context.Context) error {
	return b.rebooter.Await(ctx, b.Machine, func(ctx context.Context) error {
		return slow(ctx, b.rebooter.Cluster, b.Machine, "confirmed", osScript+"is_confirmed")
	})
}

// checkRelease notices a node that could not boot what was staged, and fell back.
func (b *Boot) checkRelease(ctx context.Context, release string) error {
	wanted := string(b.rebooter.Release)
	switch {
	case wanted != "" && release != wanted:
		return fmt.Errorf("it came back on %s, not on %s", release, wanted)
	case b.Staged && b.Machine.OS.Name == config.Flatcar && release == b.Release:
		return fmt.Errorf("it came back on %s, not on the release that was staged", release)
	case release != b.Release && !b.rebooter.Plan.RunsFromRAM(b.Machine):
		return b.awaitConfirmed(ctx)
	}
	return nil
}
