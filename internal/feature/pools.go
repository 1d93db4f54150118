package feature

import (
	"time"

	"github.com/firelay-project/firelay/internal/plan"
)

// PoolLabel names the pool of a node.
const PoolLabel = "node.kubernetes.io/pool"

// pools lets machines with no name of their own join, with a token for each pool.
func pools(p *plan.Plan) Feature {
	return Feature{
		On:        len(p.Pools) > 0,
		Fragments: []Fragment{{File: "worker/pool", When: "pools", For: func(m *plan.Machine) bool { return m.Pool }}},
		Manifests: []Manifest{{Name: "20-pools", Make: poolTokens}},
	}
}

func poolTokens(a *Assets) (docs documents) {
	for _, pool := range a.plan.Pools {
		token := a.keys.Bundle.Tokens[pool.Name]
		docs = append(docs, fill("pool", object{
			"secretName": "bootstrap-token-" + token.ID, "id": token.ID, "secret": token.Secret,
			"expiration": token.Expires.Format(time.RFC3339),
			"group":      "system:bootstrappers:firelay:" + pool.Name, "bindingName": "firelay:pool:" + pool.Name,
		})...)
	}
	return docs
}
