package fragments_test

import (
	"strings"
	"testing"

	"github.com/firelay-project/firelay/internal/testnode"
)

// The store here is a fake of curl, with pages of two keys. The lab has a real one.
func TestSnapshotsOfAnEmptyClusterPushOutNoOthers(t *testing.T) {
	n := testnode.New(t)
	n.Install("firelay-s3")
	n.Write("/etc/firelay/s3.env", "S3_BUCKET=https://s3.example/b S3_FOLDER=prod/ S3_KEEP=2\n")
	n.Write("/etc/firelay/node.env", "NODE_NAME=m1\n")
	n.Fake("/opt/bin/firelay-etcd", `printf 'k8s\0\n$bbbbbbbb-1111-2222-3333-444444444444'`)
	n.Fake("curl", `url=${*: -1}; case $* in
		*" -T "*) touch "/test/store/${url##*/}" ;;
		*DELETE*) rm "/test/store/${url##*/}" ;;
		*) left=$(ls /test/store | awk -v after="${url##*%2F}" '$0 > after'); head -n 2 <<<"$left" | sed 's,.*,<Key>prod/&</Key>,' | tr -d '\n'
			(($(wc -l <<<"$left") <= 2)) || echo '<IsTruncated>true</IsTruncated>' ;;
		esac`)
	kept := []string{"20260101T000000Z-aaaaaaaa-m1.db", "20260102T000000Z-aaaaaaaa-m2.db", "20260103T000000Z-aaaaaaaa-m3.db"}
	for _, name := range append([]string{"notes.txt"}, kept...) {
		n.Write("/test/store/"+name, "")
	}
	for _, day := range []string{"04", "05", "06"} {
		n.Write("/var/lib/etcd-snapshots/202601"+day+"T000000.123Z.db", "")
		n.Must("/opt/bin/firelay-s3 send")
	}
	kept = append(kept, "20260105T000000Z-bbbbbbbb-m1.db", "20260106T000000Z-bbbbbbbb-m1.db")
	if got := n.Must("/opt/bin/firelay-s3 list"); got != strings.Join(kept, "\n")+"\n" || !n.Has("/test/store/notes.txt") {
		t.Errorf("the store has:\n%s", got)
	}
}
