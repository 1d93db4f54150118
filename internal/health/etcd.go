package health

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"

	"github.com/firelay-project/firelay/config"
	"github.com/firelay-project/firelay/internal/plan"
	"github.com/firelay-project/firelay/internal/remote"
)

// Etcd is an etcd cluster as one of its members sees it.
type Etcd struct {
	plan.Etcd
	List []remote.Member
	Via  remote.Node // The member that was asked.
}

// Etcd asks some members in turn, and prefers the word of one that has a quorum.
func (j Judge) Etcd(ctx context.Context, etcd plan.Etcd, ask []*plan.Machine) (*Etcd, error) {
	var found *Etcd
	failure := fmt.Errorf("no member of %s answers", etcd.Name)
	for _, m := range ask {
		n := j.Node(m).Node
		list, err := n.Members(ctx, etcd.Name)
		if err != nil {
			failure = errors.Join(failure, fmt.Errorf("%s: %w", m.Name, err))
			continue
		}
		found = &Etcd{etcd, list, n}
		if own := found.Find(m); own != nil && own.Health.Healthy {
			break
		}
	}
	if found == nil {
		return nil, failure
	}
	return found, nil
}

// Find returns a machine's member, or nil. One that has not started yet has only its address.
func (e *Etcd) Find(m *plan.Machine) *remote.Member {
	i := slices.IndexFunc(e.List, func(member remote.Member) bool {
		return config.Name(member.Name) == m.Name || member.Name == "" && slices.Contains(member.PeerURLs, m.At(e.PeerPort).URL())
	})
	if i < 0 {
		return nil
	}
	return &e.List[i]
}

// Votes counts the members that have one, and those of them that are healthy.
func (e *Etcd) Votes() (healthy, all int) {
	for _, m := range e.List {
		if !m.IsLearner {
			all++
		}
		if !m.IsLearner && m.Health.Healthy {
			healthy++
		}
	}
	return healthy, all
}

// HasQuorum reports whether most of the votes are healthy.
func (e *Etcd) HasQuorum() bool {
	healthy, all := e.Votes()
	return healthy > all/2
}

// Without returns the cluster as it would be once a member has left.
func (e *Etcd) Without(member *remote.Member) *Etcd {
	return &Etcd{e.Etcd, slices.DeleteFunc(slices.Clone(e.List), func(m remote.Member) bool { return m.ID == member.ID }), e.Via}
}

// Leads reports whether a member takes itself for the leader.
func Leads(m *remote.Member) bool { return m != nil && m.Status != nil && m.Status.Leader == m.ID }

// Alarms returns those that are raised, such as NOSPACE.
func (e *Etcd) Alarms() (alarms []string) {
	for _, m := range e.List {
		if m.Status == nil {
			continue
		}
		for _, said := range m.Status.Errors {
			if match := alarm.FindStringSubmatch(said); match != nil {
				alarms = append(alarms, match[1])
			}
		}
	}
	return slices.Compact(slices.Sorted(slices.Values(alarms)))
}

var alarm = regexp.MustCompile(`alarm:(\w+)`)
