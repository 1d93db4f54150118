package update

import (
	"fmt"
	"path"
	"regexp"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	tc "github.com/firelay-project/firelay/internal/testcluster"
)

func TestARunThatDiedCanStillBeUndone(t *testing.T) {
	s := newSite(t, withApp, "app.bu", oldApp)
	w1 := s.nodes["w1"]
	old := disk(t, w1)
	s.Write("app.bu", strings.Replace(newApp, "inline: new", "inline: poison", 1))
	w1.Fake("/test/units/new.service", "/test/tools/rm $0; kill -KILL $(cat /test/group)")
	s.login["w1 apply"] = "echo -$$ >/test/group"
	tc.Contains(t, fmt.Sprint(s.update()), "run the update again")
	tc.Contains(t, s.plan(), "w1 is unfinished")
	tc.Contains(t, fmt.Sprint(s.update()), "w1 did not recover, so its files were put back, and it is healthy again", "connection refused")
	if diff := cmp.Diff(old, disk(t, w1)); diff != "" {
		t.Error(diff)
	}
}

// A power cut takes a folder back to what it held when it was last synced.
func TestWhatIsDoneIsOnTheDisk(t *testing.T) {
	s := newSite(t, withApp, "app.bu", oldApp)
	w1 := s.nodes["w1"]
	w1.Fake("sync", `[[ ! -d $1 ]] || ls -A "$1" >"/test/synced-$(basename "$1")"`)
	s.Write("app.bu", strings.Replace(newApp, "directories: [", "directories: [{path: /var/volume/empty}, ", 1))
	tc.Check(t, s.update())
	for _, folder := range []string{"/etc/app", "/var/volume", "/var/lib/firelay/update"} {
		if synced, now := w1.Read("/test/synced-"+path.Base(folder)), w1.Must("ls -A "+folder); synced != now {
			t.Errorf("%s holds %q, and after a power cut %q", folder, now, synced)
		}
	}
	tc.Contains(t, w1.Calls(), "sync /var/volume/empty\n")
	_, afterEnabling, _ := strings.Cut(w1.Calls(), "systemctl enable")
	tc.Contains(t, afterEnabling, "sync -f /etc\n", "sync -f /home\n")
}

func TestTheJournalLastsUntilTheUndoHasSucceeded(t *testing.T) {
	s := newSite(t, withApp, "app.bu", oldApp)
	w1 := s.nodes["w1"]
	old := disk(t, w1)
	s.Write("app.bu", strings.Replace(newApp, "inline: new", "inline: poison", 1))
	w1.Fake("mv", `[[ $3 != *.config.firelay-old ]] && exec /test/tools/mv "$@"`)
	tc.Contains(t, fmt.Sprint(s.update()), "not all could be put back", "/etc/app/config could not be put back")
	w1.Remove("/test/fakes/mv")

	w1.Write("/test/sick", "")
	tc.Contains(t, fmt.Sprint(s.update()), "its files were put back, but it is still not healthy")
	if diff := cmp.Diff(old, disk(t, w1)); diff != "" {
		t.Error(diff)
	}
	w1.Remove("/test/sick")
	s.Write("app.bu", oldApp)
	tc.Contains(t, s.plan(), "w1 is unfinished")
	tc.Check(t, s.update())
	tc.Contains(t, s.plan(), "up to date")
}

func TestUndoingAnUpgradeNeedsNoNetwork(t *testing.T) {
	s := newSite(t, withApp, "app.bu", oldApp)
	w1 := s.nodes["w1"]
	old := disk(t, w1)
	s.Edit("v1.34.3", "v1.34.4")
	s.Write("app.bu", strings.Replace(oldApp, "inline: old", "inline: poison", 1))
	tc.Contains(t, fmt.Sprint(s.update("w1")), "healthy again")
	if calls := w1.Calls(); !strings.Contains(calls, "v1.34.4/bin") || strings.Contains(calls, "v1.34.3/bin") {
		t.Errorf("want the new kubelet fetched, and not the old one:\n%s", calls)
	}
	if diff := cmp.Diff(old, disk(t, w1)); diff != "" {
		t.Error(diff)
	}
	s.Write("app.bu", oldApp)
	tc.Check(t, s.update("w1"))
	tc.Contains(t, w1.Must("/opt/bin/kubelet"), "v1.34.4")
}

func TestProgramsThatABootFetchesMidUpdateCanBeUndone(t *testing.T) {
	s := newSite(t, withApp, "app.bu", oldApp)
	w1 := s.nodes["w1"]
	old := disk(t, w1)
	s.Edit("v1.34.3", "v1.34.4")
	s.Write("app.bu", strings.Replace(oldApp, "inline: old", "inline: poison", 1))
	s.login["w1 apply"] = `timeout() { [[ $3 != daemon-reload ]] || kill -KILL 0; command timeout "$@"; }; export -f timeout`
	tc.Contains(t, fmt.Sprint(s.update("w1")), "run the update again")
	w1.Must("/test/units/firelay-fetch.service")
	s.login["w1 apply"] = ""
	tc.Contains(t, fmt.Sprint(s.update("w1")), "healthy again")
	if diff := cmp.Diff(old, disk(t, w1)); diff != "" || strings.Contains(w1.Calls(), "v1.34.3/bin") {
		t.Errorf("want the old kubelet back, with no download:\n%s%s", diff, w1.Calls())
	}
}

func TestAFileThatBecameAFolderIsPutBack(t *testing.T) {
	s := newSite(t, withApp, "app.bu", tc.Butane+"storage: {files: [{path: /etc/app, contents: {inline: old}}]}")
	old := disk(t, s.nodes["w1"])
	s.Write("app.bu", tc.Butane+"storage: {files: [{path: /etc/app/config, contents: {inline: poison}}]}")
	tc.Contains(t, fmt.Sprint(s.update()), "healthy again")
	if diff := cmp.Diff(old, disk(t, s.nodes["w1"])); diff != "" {
		t.Error(diff)
	}
}

func TestAFailureBeforeAnyChangeRestartsNothing(t *testing.T) {
	s := newSite(t, withManifest, "a.yaml", manifest("first"))
	m1 := s.nodes["m1"]
	m1.Write("/etc/kubernetes/kubelet/config.yaml", "drifted")
	m1.Fake("ln", "exit 1")
	m1.Fake("cp", "exit 1")
	m1.Write("/test/state/bootstrap.service", "activating")
	s.Write("a.yaml", manifest("second"))
	tc.Contains(t, fmt.Sprint(s.update()), "healthy again")
	if calls := regexp.MustCompile(`systemctl (restart|stop).*`).FindAllString(m1.Calls(), -1); calls != nil {
		t.Error(calls)
	}
}

func TestAUnitThatHadFailedBeforeDoesNotFailTheUndo(t *testing.T) {
	app := strings.Replace(oldApp, "/bin/true", "/bin/app /etc/app/config", 1)
	s := newSite(t, withApp, "app.bu", app)
	w1 := s.nodes["w1"]
	w1.Fake("/test/units/old.service", "exit 1")
	w1.Write("/test/state/old.service", "failed")
	s.Write("app.bu", strings.Replace(app, "inline: old", "inline: new", 1))
	tc.Contains(t, fmt.Sprint(s.update()), "its files were put back", "old.service was not running before either")
	s.Write("app.bu", app)
	tc.Contains(t, s.plan(), "up to date")
}

func TestNoUndoPutsAnOldEtcdOnNewData(t *testing.T) {
	s := newSite(t, strings.Replace(withManifest, "v1.34.3", "v1.36.0", 1), "a.yaml", manifest("first"))
	m1 := s.nodes["m1"]
	m1.Fake("/test/units/firelay-fetch.service", "")
	s.Edit("v1.36.0", "v1.37.0")
	s.Write("a.yaml", manifest("invalid"))
	tc.Contains(t, fmt.Sprint(s.update("m1")), "healthy again") // Its peers still hold the data at 3.6.

	goesOn := func() {
		t.Helper()
		tc.Contains(t, fmt.Sprint(s.update("m1")), "keeps its new files", "etcd's data has gone from format 3.6.0 to 3.7.0")
		tc.Contains(t, m1.Read("/etc/firelay/downloads"), "etcd-v3.7")
	}
	// etcd moves its data some seconds after it has started.
	m1.Fake("/test/units/etcd.service", "echo 3.7.0 >/test/etcd-version")
	s.login["m1 apply"] = `sleep() { SECONDS=$((SECONDS + 300)); cp /test/etcd-{version,storage}; }; export -f sleep`
	goesOn()
	m1.Fake("firelay-etcd", `[[ $* != *status ]] && echo '[{"health":true}]'`)
	m1.Fake("etcdutl", "echo hash, 7, 7, 20 kB, 3.7.0")
	goesOn()
	s.Write("a.yaml", manifest("mended"))
	tc.Check(t, s.update("m1"))
}

// The script of format 1, which an undo brings back, takes a member with no such folder for blank.
func TestAnUndoLeavesAMemberWithItsLogElsewhereInTheCluster(t *testing.T) {
	s := newSite(t, tc.Head+"etcd: {config: {wal-dir: /var/lib/etcd/log}}"+tc.Nodes)
	m1 := s.nodes["m1"]
	m1.Mkdir("/var/lib/etcd/member")
	m1.Write("/opt/bin/firelay-etcd", "of format 1")
	m1.Fake("/test/units/etcd.service", "grep -qx 'of format 1' /opt/bin/firelay-etcd && [[ -d /var/lib/etcd/member/wal ]]")
	tc.Contains(t, fmt.Sprint(s.update()), "etcd.service did not start", "healthy again")
}

func TestALostListOfDownloadsComesBack(t *testing.T) {
	s := newSite(t, tc.Head+tc.Nodes)
	s.nodes["w1"].Remove("/etc/firelay/downloads")
	tc.Check(t, s.update())
}
