package feature

import (
	"net/netip"

	"github.com/firelay-project/firelay/fragments"
	"github.com/firelay-project/firelay/internal/encode"
)

type (
	object    = encode.Object
	documents = encode.Documents
)

func fill(name string, values object) documents {
	return encode.Fill(must(fragments.FS.ReadFile("manifests/"+name+".yaml")), values)
}

// filled is a manifest whose values need no keys, and no valid plan.
func filled(name string, values object) func(*Assets) documents {
	return func(*Assets) documents { return fill(name, values) }
}

// manifests returns the features' manifests, and the user's below user/.
func (a *Assets) manifests() Tree {
	tree := Tree{}
	for _, manifest := range gather(a.features.on, func(f Feature) []Manifest { return f.Manifests }) {
		if !manifest.Unless {
			tree[manifest.Name+".yaml"] = labelled(manifest.Make(a))
		}
	}
	for _, manifest := range a.plan.UserManifests {
		tree["user/"+manifest.Name] = File{manifest.Text, manifest.HoldsSecret}
	}
	return tree
}

// labelled marks objects as ours, so that bootstrap.service can delete those that we stop shipping.
func labelled(docs documents) File {
	docs.Label("app.kubernetes.io/managed-by", "firelay")
	return File{encode.YAML(docs...), docs.Hold("Secret")}
}

func ipVersion(addr netip.Addr) int {
	if addr.Is6() {
		return 6
	}
	return 4
}
