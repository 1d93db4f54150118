package main

import (
	"encoding/json"
	"fmt"
	"maps"
	"net/netip"
	"os"
	"strconv"
	"strings"
)

// flannelPlugin hands the range that the real flanneld has leased to the bridge plugin.
func flannelPlugin() error {
	var conf struct {
		CNIVersion, Name string
		Delegate         object
	}
	if err := json.NewDecoder(os.Stdin).Decode(&conf); err != nil {
		return err
	}
	text, err := os.ReadFile("/run/flannel/subnet.env")
	if err != nil {
		return err
	}
	lease := map[string]string{}
	for line := range strings.FieldsSeq(string(text)) {
		key, value, _ := strings.Cut(line, "=")
		lease[key] = value
	}
	mtu, err := strconv.Atoi(lease["FLANNEL_MTU"])
	if err != nil {
		return fmt.Errorf("flanneld's MTU: %w", err)
	}
	var ranges [][]object
	var routes []object
	for _, family := range []string{"FLANNEL_", "FLANNEL_IPV6_"} {
		if subnet := lease[family+"SUBNET"]; subnet != "" {
			own, err := netip.ParsePrefix(subnet)
			if err != nil {
				return err
			}
			ranges, routes = append(ranges, []object{{"subnet": own.Masked()}}), append(routes, object{"dst": lease[family+"NETWORK"]})
		}
	}
	bridge := object{
		"cniVersion": conf.CNIVersion, "name": conf.Name, "mtu": mtu, "isGateway": true,
		"ipam": object{"type": "host-local", "ranges": ranges, "routes": routes},
	}
	maps.Copy(bridge, conf.Delegate)
	return delegate(bridge)
}
