package upkeep

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/firelay-project/firelay/internal/health"
	"github.com/firelay-project/firelay/internal/plan"
	"github.com/firelay-project/firelay/internal/remote"
)

// TakeSnapshot has a member make one, and copies it. It prefers a member with a quorum,
// since another may be behind, and reports whether it found one.
func TakeSnapshot(ctx context.Context, j health.Judge, of plan.Etcd, to io.Writer) (from *plan.Machine, isCurrent bool, err error) {
	etcd, err := j.Etcd(ctx, of, of.Members)
	if err != nil {
		return nil, false, err
	}
	// Once it is open, the file has no name that an interrupted call could leave behind.
	const script = `folder=$(mktemp -d /var/lib/firelay/snapshot.XXXXXX) || exit
trap '' HUP
trap 'rm -rf "$folder"' EXIT
firelay-etcd --cluster "$1" ctl snapshot save "$folder/db" >/dev/null && exec 4<"$folder/db" && rm -r "$folder" && cat <&4`
	from = etcd.Via.Machine
	_, err = j.Runner.Run(ctx, from, remote.Command{Name: "snapshot", Script: script, Args: []string{of.Name}, Output: to, Grace: remote.SlowGrace})
	own := etcd.Find(from)
	return from, own != nil && own.Health.Healthy, err
}

// FetchFromS3 copies a snapshot from the store, through a member, which has its key and a way there.
// With no name it takes the newest.
func FetchFromS3(ctx context.Context, j health.Judge, members []*plan.Machine, name string, to io.Writer) (string, error) {
	var failures error
	for _, m := range members {
		list, err := j.Runner.Run(ctx, m, remote.Command{Name: "s3", Script: "firelay-s3 list"})
		if err != nil {
			failures = errors.Join(failures, fmt.Errorf("%s cannot list the S3 store: %w", m.Name, err))
			continue
		}
		if name, err = choose(strings.Fields(list), name); err != nil {
			return "", err
		}
		_, err = j.Runner.Run(ctx, m, remote.Command{Name: "s3", Script: `firelay-s3 get "$1"`, Args: []string{name}, Output: to})
		return name, err
	}
	return "", failures
}

// choose picks among names of the form TIME-HISTORY-MEMBER.db, the oldest first.
func choose(names []string, wanted string) (string, error) {
	newest := map[string]string{}
	for _, name := range names {
		if parts := strings.Split(name, "-"); len(parts) > 2 {
			newest[parts[1]] = name
		}
	}
	choices := strings.Join(slices.Sorted(maps.Values(newest)), "\n  ")
	switch {
	case len(newest) == 0:
		return "", errors.New("the S3 store has no snapshot in that folder; check etcd.backup.s3.url")
	case slices.Contains(names, wanted):
		return wanted, nil
	case wanted != "":
		return "", fmt.Errorf("the S3 store has no snapshot %s; the newest:\n  %s", wanted, choices)
	case len(newest) > 1:
		return "", fmt.Errorf("the S3 store has snapshots of %d clusters, as it does once blank machines have run for an hour; name one. The newest of each:\n  %s", len(newest), choices)
	}
	return choices, nil
}
