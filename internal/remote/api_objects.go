package remote

import (
	"context"
	"encoding/json"
	"strings"
)

// Object is one that exists in the cluster.
type Object struct {
	Ref
	UID     string `json:"uid"`
	BuiltIn bool   `json:"-"` // One of firelay's own manifests has it.
}

// identify prints no more of an object than this, since it may be a Secret. A kind that has gone is passed over.
const identify = `identify() {
  firelay-kubectl get -f "$1" --ignore-not-found --no-headers -o 'custom-columns=V:.apiVersion,K:.kind,S:.metadata.namespace,U:.metadata.uid,M:.metadata.labels.app\.kubernetes\.io/managed-by,N:.metadata.name' ||
    kubectl get --raw /readyz >/dev/null
}
`

func identified(results string) (objects []Object) {
	for line := range strings.Lines(results) {
		if f := strings.Fields(line); len(f) >= 6 {
			objects = append(objects, Object{Ref{f[0], f[1], strings.TrimSuffix(f[2], "<none>"), strings.Join(f[5:], " ")}, f[3], f[4] == "firelay"})
		}
	}
	return objects
}

// ObjectsIn returns the objects that the manifests in a master's folder name.
func (n Node) ObjectsIn(ctx context.Context, folder string) ([]Object, error) {
	results, err := n.run(ctx, "objects", identify+`! compgen -G "$1/*" >/dev/null || identify "$1"`, folder)
	return identified(results), err
}

// Existing returns those of some objects that exist, as they are now.
func (a API) Existing(ctx context.Context, refs []Ref) ([]Object, error) {
	results, err := a.send(ctx, "existing", identify+"identify -", stubs(refs)...)
	return identified(results), err
}

var leftoversMap = Ref{"v1", "ConfigMap", "kube-system", "firelay-leftovers"}

// Leftovers returns the objects that were last noted as having left the user's manifests.
func (a API) Leftovers(ctx context.Context) (objects []Object, err error) {
	note, err := get[struct{ Data struct{ Objects string } }](ctx, a, "leftovers", "/api/v1/namespaces/kube-system/configmaps/"+leftoversMap.Name)
	if err == nil && note.Data.Objects != "" {
		err = json.Unmarshal([]byte(note.Data.Objects), &objects)
	}
	return objects, err
}

// NoteLeftovers replaces that note.
func (a API) NoteLeftovers(ctx context.Context, objects []Object) error {
	text, err := json.Marshal(objects)
	if err != nil {
		return err
	}
	return a.apply(ctx, leftoversMap.with(object{"data": object{"objects": string(text)}}))
}
