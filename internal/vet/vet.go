// Package vet checks the user's flags and manifests against the ones that firelay adds to them.
package vet

import (
	"slices"

	"github.com/firelay-project/firelay/config"
	"github.com/firelay-project/firelay/internal/asset"
)

// Check makes every check.
func Check(assets *asset.Set) config.Problems {
	return slices.Concat(checkFlags(assets), checkManifests(assets))
}
