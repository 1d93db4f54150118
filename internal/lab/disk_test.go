//go:build e2e

package lab

import (
	"testing"
	"time"
)

// A render fills a small tmpfs at each stage of writing in turn.
func TestFullDisk(t *testing.T) {
	queue(t, largeLane)
	c := newBareCluster(t, "mirrors: null\nfragments: null"+nodeList(false, "m1", "m2", "m3", "w1"))
	const script = `mkdir disk && mount -t tmpfs -o size=4m tmpfs disk && cp cluster.yaml disk && cd disk
"$1" render && cp -r out ../before
sed -i s/v1.34.3/v1.34.4/ cluster.yaml && sed -i s/10.77.0.21/10.77.0.22/ cluster.yaml
for free in 0 16 64 128; do
  mount -o remount,size=$(($(df -k --output=used . | tail -n 1) + free))k .
  if "$1" render 2>../said; then exit 1; fi
  grep 'no space left' ../said && diff -r out ../before || exit
done
mount -o remount,size=4m . && "$1" render && cmp out/assets/tls/ca.key ../before/assets/tls/ca.key
"$1" show w1 /etc/firelay/downloads`
	check(t, gives(run(time.Minute, c.dir, "unshare", "--mount", "--propagation", "private", "sh", "-ec", script, "-", tool("firelay")))("secrets.json: ", "writing out: ", "v1.34.4"))
}
