package main

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"strconv"
	"syscall"
	"time"
)

const mtuFile = "/var/lib/calico/mtu"

func install() error {
	self, err := os.ReadFile("/opt/cni/bin/install")
	if err != nil {
		return err
	}
	if os.Getenv("SLEEP") != "false" {
		return errors.New("the installer would sleep for ever")
	}
	return errors.Join(os.WriteFile("/host/opt/cni/bin/.calico", self, 0o755), os.Rename("/host/opt/cni/bin/.calico", "/host/opt/cni/bin/calico"),
		os.WriteFile("/host/etc/cni/net.d/10-calico.conflist", []byte("the installer's own"), 0o644))
}

func node() error {
	// The first is the image's own, and no mount may hide it.
	for _, path := range []string{"/etc/calico/confd", "/lib/modules", "/run/xtables.lock", "/var/run/calico", "/var/lib/calico", "/var/log/calico"} {
		if _, err := os.Stat(path); err != nil {
			return err
		}
	}
	name := os.Getenv("NODENAME")
	api, err := connect(os.Getenv("KUBECONFIG"))
	if err != nil {
		return err
	}
	// Until the API answers, Calico's first process is a shell, which no SIGTERM ends.
	signal.Ignore(syscall.SIGTERM)
	for api.list("api/v1/nodes/"+name) != nil {
		if err := os.WriteFile("/var/run/calico/waiting", nil, 0o644); err != nil {
			return err
		}
		time.Sleep(time.Second)
	}
	stop := stopSignal()
	if err := errors.Join(api.startNode(name), datastoreFromEnv(api).register(name)); err != nil {
		return err
	}
	if err := errors.Join(os.WriteFile("/var/lib/calico/nodename", []byte(name), 0o644), os.WriteFile(mtuFile, []byte("1480"), 0o644), record("started")); err != nil {
		return err
	}
	<-stop
	return record("stopped")
}

// record leaves a line on the node for the tests.
func record(event string) error {
	f, err := os.OpenFile("/var/log/calico/stand-in", os.O_APPEND|os.O_CREATE|os.O_WRONLY, 0o644)
	if err != nil {
		return err
	}
	_, err = fmt.Fprintln(f, event)
	return errors.Join(err, f.Close())
}

func controllers() error {
	if os.Getenv("DATASTORE_TYPE") == "etcdv3" {
		return datastoreFromEnv(nil).register("kube-controllers")
	}
	api, err := connect("")
	if err != nil {
		return err
	}
	return errors.Join(api.list("api/v1/nodes", "api/v1/pods", crds+"ipamblocks", crds+"hostendpoints"),
		api.create("KubeControllersConfiguration", "kubecontrollersconfigurations", "default", map[string]string{}))
}

// calicoPlugin makes the CNI plugin's calls.
func calicoPlugin() error {
	var conf struct {
		NodeName       string `json:"nodename"`
		MTU            int
		RequireMTUFile bool `json:"require_mtu_file"`
		Kubernetes     struct{ Kubeconfig string }
		etcd
	}
	if err := json.NewDecoder(os.Stdin).Decode(&conf); err != nil {
		return err
	}
	if os.Getenv("CNI_COMMAND") == "ADD" {
		text, err := os.ReadFile(mtuFile)
		if err != nil && conf.RequireMTUFile {
			return err
		}
		detected, _ := strconv.Atoi(string(text)) // Without the file, the kernel's default holds.
		conf.MTU = cmp.Or(conf.MTU, detected)
		api, err := connect(conf.Kubernetes.Kubeconfig)
		if err != nil {
			return err
		}
		if conf.Endpoints != "" {
			err = conf.register("cni/" + conf.NodeName)
		} else {
			err = api.create("IPAMHandle", "ipamhandles", "cni."+conf.NodeName, map[string]string{})
		}
		if err := errors.Join(err, api.list("api/v1/nodes/"+conf.NodeName, "api/v1/namespaces/kube-system")); err != nil {
			return err
		}
	}
	return delegate(object{
		"cniVersion": "0.3.1", "name": "stand-in", "mtu": conf.MTU, "isDefaultGateway": true, "ipMasq": true,
		"ipam": object{"type": "host-local", "dataDir": "/run/cni", "subnet": "10.2.0.0/24"},
	})
}
