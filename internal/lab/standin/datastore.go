package main

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"strings"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
)

const crds = "apis/crd.projectcalico.org/v1/"

type datastore interface{ register(name string) error }

func datastoreFromEnv(api *client) datastore {
	if os.Getenv("DATASTORE_TYPE") != "etcdv3" {
		return api
	}
	return etcd{os.Getenv("ETCD_ENDPOINTS"), os.Getenv("ETCD_CA_CERT_FILE"), os.Getenv("ETCD_CERT_FILE"), os.Getenv("ETCD_KEY_FILE")}
}

type client struct {
	http *http.Client
	host string
}

// connect loads credentials with the library that Calico uses.
func connect(kubeconfig string) (*client, error) {
	config, err := clientcmd.BuildConfigFromFlags("", kubeconfig)
	if err != nil {
		return nil, err
	}
	c, err := rest.HTTPClientFor(config)
	return &client{c, config.Host}, err
}

func (c *client) call(method, path, contentType string, body []byte) error {
	request, err := http.NewRequest(method, c.host+"/"+path, bytes.NewReader(body))
	if err != nil {
		return err
	}
	request.Header.Set("Content-Type", contentType)
	response, err := c.http.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	answer, err := io.ReadAll(response.Body)
	if response.StatusCode >= http.StatusBadRequest && response.StatusCode != http.StatusConflict {
		return fmt.Errorf("%s %s: %s", method, path, answer)
	}
	return err
}

func (c *client) list(paths ...string) (err error) {
	for _, path := range paths {
		err = errors.Join(err, c.call(http.MethodGet, path, "", nil))
	}
	return err
}

func (c *client) create(kind, plural, name string, spec map[string]string) error {
	specJSON, err := json.Marshal(spec)
	body := fmt.Appendf(nil, `{"apiVersion": "crd.projectcalico.org/v1", "kind": %q, "metadata": {"name": %q}, "spec": %s}`, kind, name, specJSON)
	return errors.Join(err, c.call(http.MethodPost, crds+plural, "application/json", body))
}

func (c *client) startNode(name string) error {
	annotation := fmt.Appendf(nil, `{"metadata": {"annotations": {"projectcalico.org/IPv4Address": %q}}}`, os.Getenv("IP"))
	return c.call(http.MethodPatch, "api/v1/nodes/"+name+"/status", "application/merge-patch+json", annotation)
}

func (c *client) register(name string) error {
	none := map[string]string{}
	return errors.Join(
		c.create("IPPool", "ippools", "default-ipv4-ippool", map[string]string{"cidr": os.Getenv("CALICO_IPV4POOL_CIDR"), "ipipMode": os.Getenv("CALICO_IPV4POOL_IPIP")}),
		c.create("ClusterInformation", "clusterinformations", "default", none),
		c.create("FelixConfiguration", "felixconfigurations", "default", none),
		c.create("Tier", "tiers", "default", none),
		c.create("IPAMConfig", "ipamconfigs", "default", none),
		c.create("BlockAffinity", "blockaffinities", name, none),
		c.create("IPAMBlock", "ipamblocks", name, none),
		c.list("api/v1/nodes", "api/v1/pods", "api/v1/namespaces", "api/v1/serviceaccounts", "api/v1/services",
			"apis/discovery.k8s.io/v1/endpointslices", "apis/networking.k8s.io/v1/networkpolicies",
			"apis/policy.networking.k8s.io/v1alpha2/clusternetworkpolicies",
			crds+"bgppeers", crds+"bgpconfigurations", crds+"globalnetworkpolicies", crds+"networkpolicies", crds+"hostendpoints"),
	)
}

type etcd struct {
	Endpoints string `json:"etcd_endpoints"`
	CA        string `json:"etcd_ca_cert_file"`
	Cert      string `json:"etcd_cert_file"`
	Key       string `json:"etcd_key_file"`
}

func (e etcd) register(name string) error {
	host, _, _ := strings.Cut(e.Endpoints, ",")
	c, err := rest.HTTPClientFor(&rest.Config{Host: host, TLSClientConfig: rest.TLSClientConfig{
		CAFile: e.CA, CertFile: e.Cert, KeyFile: e.Key, NextProtos: []string{"http/1.1"},
	}})
	if err != nil {
		return err
	}
	body, err := json.Marshal(map[string][]byte{"key": []byte("/calico/stand-in/" + name), "value": []byte("up")})
	return errors.Join(err, (&client{c, host}).call(http.MethodPost, "v3/kv/put", "application/json", body))
}
