package health

import (
	"context"
	"fmt"

	"github.com/firelay-project/firelay/internal/feature"
	"github.com/firelay-project/firelay/internal/remote"
)

// ControlPlaneRolledOut asks a master about the workloads that are vital.
func (n Node) ControlPlaneRolledOut(ctx context.Context) error {
	for _, w := range n.needs.Workloads {
		if !w.Vital {
			continue
		}
		if err := n.rolledOut(ctx, w); err != nil {
			return fmt.Errorf("%s %s: %w", w.Kind, w.Name, err)
		}
	}
	return nil
}

// rolledOut lists the pods of a workload that is not.
func (n Node) rolledOut(ctx context.Context, w feature.Workload) error {
	state, err := n.API().Workload(ctx, string(w.Kind), w.Name)
	if err != nil {
		return err
	}
	lack := Lack(state)
	if lack == "" {
		return nil
	}
	pods, _ := n.API().Pods(ctx, state.Selector) // The counts are still of use without them.
	for _, p := range pods {
		lack += fmt.Sprintf("\n  %s on %s: %s", p.Name, p.Node, p.State)
		if !p.Ready {
			lack += ", not ready"
		}
		if p.Leaving {
			lack += ", being deleted"
		}
	}
	return fmt.Errorf("not rolled out: %s", lack)
}

// Lack says why a workload is not rolled out, if it is not.
func Lack(w remote.Workload) string {
	switch {
	case !w.Exists:
		return "it does not exist"
	case !w.Observed:
		return "its controller has not seen its last change"
	case w.Updated < w.Wanted:
		return fmt.Sprintf("%d of %d pods are new", w.Updated, w.Wanted)
	case w.Old > 0:
		return fmt.Sprintf("%d old pods have yet to go", w.Old)
	case w.Available < w.Wanted:
		return fmt.Sprintf("%d of %d pods are available", w.Available, w.Wanted)
	}
	return ""
}
