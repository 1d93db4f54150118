package change

import (
	"slices"
	"testing"
)

// A kubelet that starts with no etcd cannot learn of the self-hosted pods, so it restarts none.
func TestTheKubeletRestartsBeforePodsAndManifestsComeLast(t *testing.T) {
	want := []Reader{"etcd-prepare.service", "kubelet.service", "pod/etcd", "pod/kube-apiserver", "pod/kube-scheduler", Bootstrap}
	shuffled := []Reader{Bootstrap, "pod/etcd", "pod/kube-scheduler", "kubelet.service", "pod/kube-apiserver", "etcd-prepare.service", "pod/etcd"}
	if got := Ordered(shuffled); !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}
