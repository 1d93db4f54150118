package remote

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
)

// MemberHealth is what etcdctl says of a member. One that has no quorum is not healthy.
type MemberHealth struct {
	Healthy bool   `json:"health"`
	Why     string `json:"error"`
}

// Member asks after the node's own member of a cluster, etcd or calico-etcd.
func (n Node) Member(ctx context.Context, cluster string) (MemberHealth, error) {
	results, err := n.run(ctx, "member", `firelay-etcd --cluster "$1" ctl endpoint health -w json`, cluster)
	var members []MemberHealth
	if json.Unmarshal([]byte(results), &members) != nil || len(members) != 1 {
		return MemberHealth{}, cmp.Or(err, fmt.Errorf("etcdctl says %q", results))
	}
	return members[0], nil // Its exit status only repeats this.
}
