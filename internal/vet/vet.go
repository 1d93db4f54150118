// Package vet checks the user's flags and manifests against the ones that firelay adds to them.
package vet

import (
	"slices"

	"github.com/firelay-project/firelay/config"
	"github.com/firelay-project/firelay/internal/feature"
	"github.com/firelay-project/firelay/internal/plan"
)

// Check makes every check.
func Check(p *plan.Plan, features *feature.List, manifests feature.Tree) config.Problems {
	return slices.Concat(checkFlags(p, features), checkManifests(p, manifests))
}
