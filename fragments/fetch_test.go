package fragments_test

import (
	"fmt"
	"strings"
	"testing"

	tc "github.com/firelay-project/firelay/internal/testcluster"
	"github.com/firelay-project/firelay/internal/testnode"
)

const (
	fetch     = "/opt/bin/firelay-fetch /etc/firelay/downloads"
	etcdStamp = "/var/lib/firelay/downloads/etcd"
)

// fetcher is a node with a mirror on its own disk. Each program there holds its version.
type fetcher struct{ *testnode.Node }

func newFetcher(t *testing.T) fetcher {
	n := testnode.New(t)
	n.Install("firelay-fetch")
	n.Must(`for v in v1 v2; do
		mkdir -p /test/$v/etcd-$v && cd /test/$v
		for program in etcd etcdctl extra; do echo $v >etcd-$v/$program && chmod +x etcd-$v/$program; done
		echo $v >kubelet && sha256sum kubelet | cut -d' ' -f1 >kubelet.sha256
		tar -czf etcd.tar.gz etcd-$v && sha256sum kubelet etcd.tar.gz >SHA256SUMS
	done`)
	return fetcher{n}
}

func (n fetcher) url(path string) string { return "file://" + n.Path("/test/"+path) }

func (n fetcher) want(version string) {
	n.Write("/etc/firelay/downloads", fmt.Sprintf("kubelet %[1]s/kubelet %[1]s/kubelet.sha256 %[2]s\netcd %[1]s/etcd.tar.gz %[1]s/SHA256SUMS %[2]s etcd etcdctl\n",
		n.url(version), n.Path("/opt/bin")))
}

func (n fetcher) versions() string {
	return strings.TrimSpace(n.Must("cd /opt/bin && cat kubelet etcd etcdctl | paste -sd' '"))
}

func TestFetchInstallsTheNamedProgramsOnce(t *testing.T) {
	n := newFetcher(t)
	n.want("v1")
	n.Must(fetch)
	if got := n.Must("cd /opt/bin && stat -c '%n %a' * && ls -A /var/lib/firelay/downloads"); got != "etcd 755\netcdctl 755\nfirelay-fetch 755\nkubelet 755\netcd\nkubelet\n" {
		t.Errorf("the node has:\n%s", got)
	}
	if got, want := n.Read(etcdStamp), n.url("v1/etcd.tar.gz")+" "+n.url("v1/SHA256SUMS")+" etcd etcdctl\n"; got != want {
		t.Errorf("the stamp is %q, and running nodes have %q", got, want)
	}
	n.Fake("curl", "kill $PPID")
	if n.Must(fetch); n.Calls() != "" {
		t.Errorf("it downloaded again:\n%s", n.Calls())
	}
}

func TestFetchWaitsForTheRightChecksum(t *testing.T) {
	n := newFetcher(t)
	n.want("v1")
	n.Must(fetch)
	pinned := strings.TrimSpace(n.Read("/test/v2/kubelet.sha256"))
	n.Write("/etc/firelay/downloads", fmt.Sprintln("kubelet", n.url("v2/kubelet"), pinned, n.Path("/opt/bin")))
	n.Write("/test/v2/kubelet", "damaged\n")
	n.Fake("sleep", "cat /opt/bin/kubelet /var/lib/firelay/downloads/kubelet >/test/meanwhile; echo v2 >/test/v2/kubelet")
	tc.Contains(t, n.Must(fetch), "has the wrong checksum; not installed")
	tc.Contains(t, n.Read("/test/meanwhile"), "v1\n"+n.url("v1/kubelet"))
	if got := n.versions(); got != "v2 v1 v1" {
		t.Error(got)
	}
}

// An update keeps hard links to the old files, for its undo.
func TestFetchWritesNoFileInPlace(t *testing.T) {
	n := newFetcher(t)
	n.want("v1")
	n.Must(fetch + " && mkdir /test/old && cp -al /opt/bin /var/lib/firelay/downloads /test/old")
	before := n.Must("cat /test/old/*/*")
	n.want("v2")
	if n.Must(fetch); n.versions() != "v2 v2 v2" {
		t.Error(n.versions())
	}
	if after := n.Must("cat /test/old/*/*"); after != before {
		t.Errorf("the old files changed:\n%s", n.Must("cat /test/old/downloads/*"))
	}
}

func TestFetchMendsAnArchiveThatItLeftHalfInstalled(t *testing.T) {
	for version, want := range map[string]string{"v1": "v1 v1 v1", "v2": "v2 v2 v2"} {
		n := newFetcher(t)
		n.want("v1")
		n.Must(fetch)
		n.want("v2")
		n.Fake("mv", `/test/tools/mv "$@" && if [[ ${*: -1} == /opt/bin/etcd* ]]; then kill -KILL $PPID; fi`)
		if _, err := n.Run(fetch); err == nil || strings.Count(n.versions(), "v1") != 1 {
			t.Fatalf("it was not killed between two programs: %s", n.versions())
		}
		if n.Has(etcdStamp) {
			t.Errorf("a mixed folder has the stamp %s", n.Read(etcdStamp))
		}
		n.Remove("/test/fakes/mv")
		n.want(version)
		if n.Must(fetch); n.versions() != want {
			t.Errorf("asked for %s, it has %s", version, n.versions())
		}
	}
}
