package remote

import (
	"context"
	"encoding/json"
	"slices"
	"strings"

	"github.com/firelay-project/firelay/config"
	"github.com/firelay-project/firelay/internal/encode"
)

// A certificate cannot be revoked, so a policy keeps the kubelets of removed nodes out by name.
const (
	barName  = "firelay-removed-nodes"
	barGroup = "admissionregistration.k8s.io/v1"
)

// Barred returns the names under which no kubelet may join.
func (a API) Barred(ctx context.Context) (names []config.Name, err error) {
	type policy struct {
		Metadata struct{ Annotations map[string]string }
	}
	p, err := get[policy](ctx, a, "barred", "/apis/"+barGroup+"/validatingadmissionpolicies/"+barName)
	for name := range strings.FieldsSeq(p.Metadata.Annotations[barName]) {
		names = append(names, config.Name(name))
	}
	return names, err
}

// Bar adds names to those, or takes them out. The caller holds the cluster's lock.
func (a API) Bar(ctx context.Context, bar bool, names ...config.Name) error {
	barred, err := a.Barred(ctx)
	if err != nil {
		return err
	}
	barred = slices.DeleteFunc(barred, func(name config.Name) bool { return slices.Contains(names, name) })
	if bar {
		barred = append(barred, names...)
	}
	users := []string{}
	for _, name := range barred {
		users = append(users, "system:node:"+string(name))
	}
	list, err := json.Marshal(users) // CEL writes a list alike.
	if err != nil {
		return err
	}
	rule := object{
		"apiGroups": []string{"", "certificates.k8s.io", "coordination.k8s.io"}, "apiVersions": []string{"*"},
		"resources": []string{"nodes", "certificatesigningrequests", "leases"}, "operations": []string{"CREATE"},
	}
	refusal := object{"expression": "!(request.userInfo.username in " + string(list) + ")", "message": "firelay remove has barred this node; see firelay status"}
	return a.apply(ctx,
		Ref{APIVersion: barGroup, Kind: "ValidatingAdmissionPolicyBinding", Name: barName}.with(object{
			"spec": object{"policyName": barName, "validationActions": []string{"Deny"}},
		}),
		Ref{APIVersion: barGroup, Kind: "ValidatingAdmissionPolicy", Name: barName}.with(object{
			"metadata": object{"annotations": object{barName: encode.Join(barred, " ")}},
			"spec":     object{"matchConstraints": object{"resourceRules": []object{rule}}, "validations": []object{refusal}},
		}))
}
