package status

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"
	"unicode"

	"github.com/firelay-project/firelay/config"
	"github.com/firelay-project/firelay/internal/health"
	"github.com/firelay-project/firelay/internal/rootfs"
)

// Report is how a cluster is. Its JSON form is that of status --json.
type Report struct {
	Healthy  bool      `json:"healthy"`
	API      bool      `json:"api"` // It answers.
	Nodes    []*Node   `json:"nodes"`
	Etcd     []Etcd    `json:"etcd"`
	AddOns   []AddOn   `json:"addOns"`
	Problems []Finding `json:"problems"`
	Notes    []Finding `json:"notes"` // These leave it healthy.
}

// Node is a row of the report. What could not be learnt is empty.
type Node struct {
	Name      config.Name `json:"name"`
	Role      config.Role `json:"role,omitempty"`
	Pool      string      `json:"pool,omitempty"`
	InFile    bool        `json:"inFile"`
	Reachable *bool       `json:"reachable,omitempty"`
	Ready     *bool       `json:"ready,omitempty"`
	Cordoned  bool        `json:"cordoned"`
	Kubelet   string      `json:"kubelet,omitempty"`
	OS        string      `json:"os,omitempty"`
	Drift     *int        `json:"drift,omitempty"` // How many changes it lacks.
	// StagedUpdate and ChangeWaits are what its next boot would bring.
	StagedUpdate   bool      `json:"stagedUpdate"`
	ChangeWaits    bool      `json:"changeWaits"`
	CertificateEnd time.Time `json:"certificateEnd,omitzero"`
}

// Etcd is one of the cluster's two.
type Etcd struct {
	Name         string    `json:"name"`
	Quorum       bool      `json:"quorum"`
	Members      []Member  `json:"members"`
	Alarms       []string  `json:"alarms"`
	LastSnapshot time.Time `json:"lastSnapshot,omitzero"`
}

// Member is one of an etcd's. Sizes are in bytes.
type Member struct {
	Name    string `json:"name"`
	ID      string `json:"id"`
	Peer    string `json:"peer"`
	Healthy bool   `json:"healthy"`
	Leader  bool   `json:"leader"`
	Learner bool   `json:"learner"`
	Version string `json:"version,omitempty"`
	Size    int64  `json:"size,omitempty"`
	InUse   int64  `json:"inUse,omitempty"`
	Quota   int64  `json:"quota,omitempty"`
}

// EtcdOf describes an etcd.
func EtcdOf(e *health.Etcd) Etcd {
	etcd := Etcd{Name: e.Name, Quorum: e.HasQuorum(), Alarms: append([]string{}, e.Alarms()...)}
	for _, m := range e.List {
		member := Member{Name: m.Name, ID: fmt.Sprintf("%x", m.ID), Peer: strings.Join(m.PeerURLs, ","), Healthy: m.Health.Healthy, Leader: health.Leads(&m), Learner: m.IsLearner}
		if s := m.Status; s != nil {
			member.Version, member.Size, member.InUse, member.Quota = s.Version, s.DBSize, s.DBSizeInUse, s.DBSizeQuota
		}
		etcd.Members = append(etcd.Members, member)
	}
	slices.SortFunc(etcd.Members, func(a, b Member) int { return cmp.Compare(a.Name, b.Name) })
	return etcd
}

// AddOn is a workload that firelay ships.
type AddOn struct {
	Name      string `json:"name"`
	Available int    `json:"available"`
	Wanted    int    `json:"wanted"`
}

// Finding is something that is wrong or worth knowing, and what to do about it.
type Finding struct {
	About string `json:"about"` // A node, an etcd, an add-on, or the cluster.
	Cause string `json:"cause"`
	Next  string `json:"next"`
}

// brief makes one line of what a program said. Its start names the subject and its end the cause.
func brief(said string) string {
	const half = 150
	text := []rune(rootfs.HidePasswords(strings.Map(func(r rune) rune {
		if unicode.IsControl(r) {
			return -1
		}
		return r
	}, strings.Join(strings.Fields(noise.ReplaceAllString(said, "")), " "))))
	if len(text) > 2*half {
		return string(text[:half]) + " … " + string(text[len(text)-half:])
	}
	return string(text)
}

var noise = regexp.MustCompile(`exit status \d+: |sudo: unable to resolve host .*`)
