package feature

import (
	"fmt"
	"maps"
	"strconv"
	"strings"

	"github.com/firelay-project/firelay/config"
	"github.com/firelay-project/firelay/internal/encode"
	"github.com/firelay-project/firelay/internal/plan"
)

func etcdConfig(etcd plan.Etcd, m *plan.Machine, overrides config.Settings) []byte {
	tls := func(leaf string) object {
		dir := "/etc/" + etcd.Name + "/pki/"
		return object{"cert-file": dir + leaf + ".crt", "key-file": dir + leaf + ".key", "trusted-ca-file": dir + "ca.crt", "client-cert-auth": true}
	}
	listenClient := listenURL(m, etcd.ClientPort)
	if len(m.IP) > 0 {
		listenClient += "," + string(loopbackURL(etcd.ClientPort))
	}
	return encode.YAML(encode.Overlay(object{
		"name":                        string(m.Name),
		"data-dir":                    "/var/lib/" + etcd.Name,
		"listen-client-urls":          listenClient,
		"listen-peer-urls":            listenURL(m, etcd.PeerPort),
		"listen-metrics-urls":         fmt.Sprintf("http://%s:%d", plan.Loopback, etcd.HealthPort),
		"advertise-client-urls":       m.At(etcd.ClientPort).URL(),
		"initial-advertise-peer-urls": m.At(etcd.PeerPort).URL(),
		"initial-cluster":             initialCluster(etcd),
		"initial-cluster-state":       "new",
		"client-transport-security":   tls("server"),
		"peer-transport-security":     encode.Overlay(tls("peer"), object{"allowed-cn": []string{etcd.PeerName()}}),
		"auto-compaction-mode":        "periodic",
		"auto-compaction-retention":   "1h",
		"feature-gates":               "InitialCorruptCheck=true",
	}, overrides))
}

func etcdSettings(p *plan.Plan) config.Settings {
	settings := object{}
	if p.EtcdIsPod() { // A replacement gets past listening, and waits for the data folder's lock.
		settings["socket-options"] = object{"reuse-port": true}
	}
	maps.Copy(settings, p.Etcd.Config)
	return settings
}

func listenURL(m *plan.Machine, port uint16) string {
	if len(m.IP) == 0 { // etcd listens on addresses only. This one takes both IP families.
		return fmt.Sprintf("https://0.0.0.0:%d", port)
	}
	return m.At(port).URL()
}

func initialCluster(etcd plan.Etcd) string {
	var peers []string
	for _, m := range etcd.Members {
		peers = append(peers, string(m.Name)+"="+m.At(etcd.PeerPort).URL())
	}
	return strings.Join(peers, ",")
}

func memberEnv(p *plan.Plan, etcd plan.Etcd, m *plan.Machine, overrides config.Settings) []byte {
	var others []config.URL
	for i, member := range etcd.Members {
		if member != m {
			others = append(others, etcd.URLs[i])
		}
	}
	values := encode.Env{
		"MEMBER_NAME":     string(m.Name),
		"PEER_URL":        m.At(etcd.PeerPort).URL(),
		"LISTEN_PEER_URL": listenURL(m, etcd.PeerPort),
		"LOCAL_ENDPOINT":  string(loopbackURL(etcd.ClientPort)),
		"OTHER_ENDPOINTS": encode.Join(others, ","),
		"INITIAL_CLUSTER": initialCluster(etcd),
		"KEEP_SNAPSHOTS":  strconv.Itoa(p.Etcd.KeepSnapshots),
	}
	if folder, isSet := overrides["wal-dir"].(string); isSet { // It shows whether the member has data.
		values["WAL_DIR"] = folder
	}
	return values.File()
}
