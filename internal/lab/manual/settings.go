package main

import (
	"encoding/json"
	"reflect"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	proxyv1alpha1 "k8s.io/kube-proxy/config/v1alpha1"
	schedulerv1 "k8s.io/kube-scheduler/config/v1"
	kubeletv1beta1 "k8s.io/kubelet/config/v1beta1"
)

// settings lists each key of the components' config files, with its type.
func settings() string {
	lines := slices.Concat(
		describe("kubelet", reflect.TypeFor[kubeletv1beta1.KubeletConfiguration]()),
		describe("kubeProxy", reflect.TypeFor[proxyv1alpha1.KubeProxyConfiguration]()),
		describe("scheduler", reflect.TypeFor[schedulerv1.KubeSchedulerConfiguration]()))
	slices.Sort(lines)
	return "# Written by make docs, from the types of the newest supported Kubernetes.\n" + strings.Join(slices.Compact(lines), "\n") + "\n"
}

func describe(path string, t reflect.Type) []string {
	switch kind, zero := t.Kind(), reflect.Zero(t); {
	case kind == reflect.Pointer:
		return describe(path, t.Elem())
	case t == reflect.TypeFor[metav1.Duration]():
		return []string{path + " duration"}
	case reflect.PointerTo(t).Implements(reflect.TypeFor[json.Unmarshaler]()), t == reflect.TypeFor[[]byte](): // It has a syntax of its own.
	case kind == reflect.Struct:
		return append(describeFields(path, t), path+" object")
	case kind == reflect.Map:
		return append(describe(path+".*", t.Elem()), path+" map")
	case kind == reflect.Slice:
		return append(describe(path+".*", t.Elem()), path+" list")
	case kind == reflect.String:
		return []string{path + " text"}
	case kind == reflect.Bool:
		return []string{path + " boolean"}
	case zero.CanInt() || zero.CanUint():
		return []string{path + " integer"}
	case zero.CanFloat():
		return []string{path + " number"}
	}
	return []string{path}
}

func describeFields(path string, t reflect.Type) (lines []string) {
	for field := range t.Fields() {
		switch name, _, _ := strings.Cut(field.Tag.Get("json"), ","); {
		case name == "" && field.Anonymous:
			lines = append(lines, describeFields(path, field.Type)...)
		case name != "" && name != "-":
			lines = append(lines, describe(path+"."+name, field.Type)...)
		}
	}
	return lines
}
