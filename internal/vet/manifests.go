package vet

import (
	"cmp"
	"net/netip"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/firelay-project/firelay/config"
	"github.com/firelay-project/firelay/internal/feature"
	"github.com/firelay-project/firelay/internal/plan"
	"github.com/firelay-project/firelay/internal/yamltext"
)

// cluster is what all manifests make, firelay's and the user's.
type cluster struct {
	*plan.Plan
	namespaces map[string]bool
	// definitions holds those of custom kinds, by group and kind.
	definitions map[[2]string]plan.Object
	aggregated  map[string]bool // The groups that an extension server has.
}

// checkManifests mostly warns: a controller or a person may make what is missing, and bootstrap.service waits for that.
func checkManifests(p *plan.Plan, manifests feature.Tree) (problems config.Problems) {
	users := p.UserObjects()
	if len(users) == 0 {
		return nil
	}
	var ours []plan.Object
	for name, file := range manifests {
		if strings.HasPrefix(name, "user/") {
			continue
		}
		docs, _ := yamltext.ParseAll(file.Data) // We have just written it.
		for _, doc := range docs {
			ours = append(ours, plan.ObjectsIn(name, doc)...)
		}
	}
	c := newCluster(p, slices.Concat(ours, users))
	builtIn, seen := map[[4]string]plan.Object{}, map[[4]string]plan.Object{}
	for _, o := range ours {
		builtIn[c.identity(o)] = o
	}
	for _, o := range users {
		id, at := c.identity(o), o.Get("metadata", "name")
		if other, clashes := builtIn[id]; clashes {
			problems = append(problems, o.Warnf(at, "firelay's %s has this %s too, and each would undo the other; rename yours, or turn that add-on off", other.File, o.Kind))
		} else if other, twice := seen[id]; twice {
			problems = append(problems, o.Warnf(at, "this %s is also at %s, and replaces that one; keep one", o.Kind, other.Errorf(other.Node, "").Position))
		}
		seen[id] = o
		problems = slices.Concat(problems, c.checkNeeds(o), c.checkService(o), c.checkPodNetwork(o))
	}
	return problems
}

func newCluster(p *plan.Plan, objects []plan.Object) *cluster {
	c := &cluster{p, map[string]bool{"default": true, "kube-system": true, "kube-public": true, "kube-node-lease": true}, map[[2]string]plan.Object{}, map[string]bool{}}
	for _, o := range objects {
		switch group := o.Get("spec", "group").Value; o.Group() + "/" + o.Kind {
		case "/Namespace":
			c.namespaces[o.Name] = true
		case "apiextensions.k8s.io/CustomResourceDefinition":
			c.definitions[[2]string{group, o.Get("spec", "names", "kind").Value}] = o
		case "apiregistration.k8s.io/APIService":
			c.aggregated[group] = true
		}
	}
	return c
}

// namespaceOf returns "" for an object that is the whole cluster's, whatever it says.
func (c *cluster) namespaceOf(o plan.Object) string {
	scope := c.Scope(o)
	if definition, custom := c.definitions[[2]string{o.Group(), o.Kind}]; custom {
		scope = definition.Get("spec", "scope").Value
	}
	if scope == "Cluster" {
		return ""
	}
	return cmp.Or(o.Namespace, "default")
}

func (c *cluster) identity(o plan.Object) [4]string {
	return [4]string{o.Group(), o.Kind, c.namespaceOf(o), o.Name}
}

func (c *cluster) checkNeeds(o plan.Object) (problems config.Problems) {
	const waits = "so bootstrap.service waits until something else does"
	if namespace := c.namespaceOf(o); namespace != "" && !c.namespaces[namespace] {
		problems = append(problems, o.Warnf(o.Get("metadata", "namespace"), "no manifest makes the namespace %s, %s; add a Namespace", namespace, waits))
	}
	definition, defined := c.definitions[[2]string{o.Group(), o.Kind}]
	if !defined {
		if c.Scope(o) == "" && !c.aggregated[o.Group()] {
			problems = append(problems, o.Warnf(o.Get("kind"), "no manifest defines %s in %s, %s; add its CustomResourceDefinition", o.Kind, o.Group(), waits))
		}
		return problems
	}
	var served []string
	for _, version := range definition.Get("spec", "versions").Content {
		if yamltext.Get(version, "served").Value != "false" {
			served = append(served, yamltext.Get(version, "name").Value)
		}
	}
	if version := path.Base(o.APIVersion); len(served) > 0 && !slices.Contains(served, version) {
		problems = append(problems, o.Errorf(o.Get("apiVersion"), "the definition in %s does not serve %s, so this would never apply; %s", definition.File, version, config.Suggest(version, served)))
	}
	return problems
}

func (c *cluster) checkService(o plan.Object) (problems config.Problems) {
	if o.APIVersion != "v1" || o.Kind != "Service" {
		return nil
	}
	at := o.Get("spec", "clusterIP")
	if addr, err := netip.ParseAddr(at.Value); err == nil {
		if _, inRange := c.Network.ServiceCIDR.Around(addr); !inRange { // A ServiceCIDR object may add a range.
			problems = append(problems, o.Warnf(at, "%s is outside network.serviceCIDR, so the API server would refuse it; choose an address in that range", addr))
		} else if addr == c.DNSService() && c.DNS.CoreDNS && (o.Namespace != "kube-system" || o.Name != "kube-dns") {
			problems = append(problems, o.Errorf(at, "firelay's CoreDNS has %s, so this would never apply; set dns.coreDNS: false to bring your own", addr))
		}
	}
	for _, port := range o.Get("spec", "ports").Content {
		at := yamltext.Get(port, "nodePort")
		if number, err := strconv.ParseUint(at.Value, 10, 16); err == nil && number != 0 && !c.Network.NodePortRange.Contains(uint16(number)) {
			problems = append(problems, o.Errorf(at, "%d is outside network.nodePortRange, %s, so this would never apply; change one of them", number, c.Network.NodePortRange))
		}
	}
	return problems
}

var podNetworks = []string{"calico-node", "canal", "cilium", "kube-flannel-ds", "weave-net", "kube-router", "antrea-agent"}

func (c *cluster) checkPodNetwork(o plan.Object) config.Problems {
	if o.Kind != "DaemonSet" || !slices.Contains(podNetworks, o.Name) || c.Network.Plugin == config.PluginNone {
		return nil
	}
	return config.Problems{o.Warnf(o.Get("metadata", "name"), "this is a pod network, and firelay sets up %s; to bring your own, set network.plugin: none", c.Network.Plugin)}
}
