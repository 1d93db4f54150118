// Command standin plays the programs whose images the lab cannot have: pause, flannel's CNI
// plugin, and Calico's. As Calico, it moves no packet. It checks the environment and mounts
// that it was given, and makes Calico's kinds of calls with the credentials in them.
package main

import (
	"bytes"
	"encoding/json"
	"log"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"syscall"
)

func main() {
	var err error
	switch filepath.Base(os.Args[0]) {
	case "pause":
		<-stopSignal()
	case "flannel":
		err = flannelPlugin()
	case "install":
		err = install()
	case "calico":
		err = calicoPlugin()
	case "start_runit":
		err = node()
	case "kube-controllers":
		if err = controllers(); err == nil {
			<-stopSignal()
		}
	}
	if err != nil {
		log.Fatal(err)
	}
}

func stopSignal() <-chan os.Signal {
	stop := make(chan os.Signal, 1)
	signal.Notify(stop, syscall.SIGTERM, syscall.SIGINT)
	return stop
}

type object = map[string]any

// delegate leaves the wiring of a pod to the bridge plugin.
func delegate(conf object) error {
	conf["type"] = "bridge"
	text, err := json.Marshal(conf)
	if err != nil {
		return err
	}
	bridge := exec.Command("/opt/cni/bin/bridge")
	bridge.Stdin, bridge.Stdout, bridge.Stderr = bytes.NewReader(text), os.Stdout, os.Stderr
	return bridge.Run()
}
