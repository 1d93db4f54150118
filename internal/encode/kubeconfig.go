package encode

// Kubeconfig writes a kubeconfig with one context.
func Kubeconfig(name, userName string, cluster, user Object) []byte {
	return YAML(Object{
		"apiVersion": "v1", "kind": "Config", "current-context": name,
		"clusters": []Object{{"name": name, "cluster": cluster}},
		"users":    []Object{{"name": userName, "user": user}},
		"contexts": []Object{{"name": name, "context": Object{"cluster": name, "user": userName}}},
	})
}
