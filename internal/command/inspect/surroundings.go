package inspect

import (
	"bytes"
	"encoding/json"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/values-watcher/values-watcher/internal/command/diagnose"
	"github.com/values-watcher/values-watcher/internal/command/reader"
	"github.com/values-watcher/values-watcher/internal/flux/gitops"
	"github.com/values-watcher/values-watcher/internal/flux/kube"
	"github.com/values-watcher/values-watcher/internal/flux/release"
)

// This file reads what the findings of all releases have in common.

var crds = schema.GroupVersionResource{Group: "apiextensions.k8s.io", Version: "v1", Resource: "customresourcedefinitions"}

const releaseCRD = release.Resource + "." + release.Group

// CRD returns the metadata of the HelmRelease CRD.
func (in *Inspector) CRD() (*metav1.PartialObjectMetadata, error) {
	return reader.Once(in.Reader, "CRD", func() (*metav1.PartialObjectMetadata, error) {
		return in.Client.Metadata.Resource(crds).Get(in.Ctx, releaseCRD, metav1.GetOptions{})
	})
}

// LacksLiteral reports whether the HelmRelease CRD is known not to have that field of valuesFrom.
func (in *Inspector) LacksLiteral() bool {
	lacks, _ := reader.Once(in.Reader, "literal", func() (bool, error) {
		crd, err := kube.Get[json.RawMessage](in.Ctx, in.Client, crds, "", releaseCRD)
		return err == nil && !bytes.Contains(*crd, []byte(`"literal":`)), err
	})
	return lacks
}

// Fleet indexes all releases.
func (in *Inspector) Fleet(near ...string) (*diagnose.Fleet, error) {
	list := func(namespace string) (all []diagnose.ReleaseResult, _ error) {
		objects, err := in.Releases(namespace, "")
		for _, obj := range objects {
			if found := in.Release(obj.Key()); found.Object != nil {
				all = append(all, found)
			}
		}
		return all, err
	}
	return reader.Everywhere(in.Reader, "fleet", near, list, func(all []diagnose.ReleaseResult) *diagnose.Fleet { return diagnose.NewFleet(all, time.Now()) })
}

// NamesOf returns the names of the ConfigMaps, the Secrets or the objects of one of Flux's kinds, by namespace.
func (in *Inspector) NamesOf(kind string, near ...string) (map[string][]string, error) {
	list := reader.ListMetadata(in.Reader, strings.ToLower(kind)+"s", metav1.ListOptions{LabelSelector: "owner!=helm"}, reader.KeyOf)
	if gitops.IsSource(kind) {
		list = func(namespace string) (keys []release.Key, _ error) {
			objects, err := in.Objects(kind, namespace)
			for _, obj := range objects {
				keys = append(keys, obj.Key())
			}
			return keys, err
		}
	}
	return reader.Everywhere(in.Reader, "names of "+kind, near, list, func(keys []release.Key) map[string][]string {
		names := map[string][]string{}
		for _, key := range keys {
			names[key.Namespace] = append(names[key.Namespace], key.Name)
		}
		return names
	})
}
