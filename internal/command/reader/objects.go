package reader

import (
	"cmp"
	"encoding/json"
	"errors"
	"maps"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/values-watcher/values-watcher/internal/flux/gitops"
	"github.com/values-watcher/values-watcher/internal/flux/kube"
	"github.com/values-watcher/values-watcher/internal/flux/maker"
	"github.com/values-watcher/values-watcher/internal/flux/release"
	"github.com/values-watcher/values-watcher/internal/flux/source"
	"github.com/values-watcher/values-watcher/internal/flux/text"
)

// ErrNotServed means that the cluster has no such kind.
const ErrNotServed text.OutOfReach = "the cluster does not serve that kind"

// Object reads one of Flux's objects or, given its API version, one of any kind. It returns nil for one that does not exist.
// Either of the rights to get it and to list it is enough.
func (r *Reader) Object(apiVersion string, ref gitops.Ref) (*gitops.Resource, error) {
	if !release.ValidKey(ref.Key) {
		return nil, nil
	}
	return Once(r, "object "+apiVersion+" "+ref.Kind+" "+ref.Key.String(), func() (*gitops.Resource, error) {
		position := r.Ask(objectsOf(apiVersion, ref.Kind), ref.Key.String())
		if position > FewObjects {
			if obj, err := r.fromList(apiVersion, ref); err == nil {
				return obj, nil
			}
		}
		obj, err := get[gitops.Resource](r, apiVersion, ref)
		if !apierrors.IsForbidden(err) {
			return slim(obj), err
		}
		if obj, listErr := r.fromList(apiVersion, ref); listErr == nil {
			return obj, nil
		}
		return nil, err
	})
}

// Expect says that so many objects of one of Flux's kinds are about to be asked for, so that none is read by name in vain.
func (r *Reader) Expect(kind string, objects int) {
	if objects > FewObjects {
		r.counter(objectsOf("", kind)).Add(FewObjects)
	}
}

// objectsOf names the reads of a kind's objects, so that all callers share them.
func objectsOf(apiVersion, kind string) string { return "objects of " + apiVersion + " " + kind }

// JSON returns the whole of what Object reads a part of.
func (r *Reader) JSON(apiVersion string, ref gitops.Ref) (json.RawMessage, error) {
	return Once(r, "JSON of "+ref.Kind+" "+ref.Key.String(), func() (json.RawMessage, error) {
		whole, err := get[json.RawMessage](r, apiVersion, ref)
		if whole == nil {
			return nil, err
		}
		return *whole, nil
	})
}

// ListedJSON is JSON for one of Flux's kinds, and needs the right to list it in place of that to get it.
func (r *Reader) ListedJSON(ref gitops.Ref) (json.RawMessage, error) {
	what, selector := "JSON of each "+ref.Kind, ""
	list := func(namespace string) (map[release.Key]json.RawMessage, error) {
		all := map[release.Key]json.RawMessage{}
		return all, r.eachJSON("", ref.Kind, namespace, selector, func(key release.Key, whole json.RawMessage) { all[key] = whole })
	}
	position := r.Ask(what, ref.Key.String())
	if position > FewLists {
		all, err := Within(r, what, ref.Key.Namespace, list)
		return all[ref.Key], err
	}
	selector = "metadata.name=" + ref.Key.Name
	one, err := List(r, what+" with "+selector, ref.Key.Namespace, list)
	return one[ref.Key], err
}

// eachJSON lists the objects of a kind that a field selector matches.
func (r *Reader) eachJSON(apiVersion, kind, namespace, selector string, each func(release.Key, json.RawMessage)) error {
	return r.served(apiVersion, kind, namespace, func(resource schema.GroupVersionResource, namespace string) error {
		_, err := kube.List(r.Ctx, r.Client, resource, namespace, metav1.ListOptions{FieldSelector: selector}, func(whole *json.RawMessage) {
			var m metav1.PartialObjectMetadata
			_ = json.Unmarshal(*whole, &m) // the API server has checked it
			each(KeyOf(&m), *whole)
		})
		return err
	})
}

func (r *Reader) fromList(apiVersion string, ref gitops.Ref) (*gitops.Resource, error) {
	all, err := Within(r, objectsOf(apiVersion, ref.Kind), ref.Key.Namespace, r.lister(apiVersion, ref.Kind))
	return cmp.Or(all[ref.Key], all[release.Key{Name: ref.Key.Name}]), err // its kind may have no namespaces
}

// Objects lists one of Flux's kinds in a namespace, or in all for "", sorted.
func (r *Reader) Objects(kind, namespace string) ([]*gitops.Resource, error) {
	all, err := List(r, objectsOf("", kind), namespace, r.lister("", kind))
	return slices.SortedFunc(maps.Values(all), func(a, b *gitops.Resource) int { return release.CompareKeys(a.Key(), b.Key()) }), err
}

func (r *Reader) lister(apiVersion, kind string) func(namespace string) (map[release.Key]*gitops.Resource, error) {
	return func(namespace string) (map[release.Key]*gitops.Resource, error) {
		all := map[release.Key]*gitops.Resource{}
		return all, r.served(apiVersion, kind, namespace, func(resource schema.GroupVersionResource, namespace string) error {
			_, err := kube.List(r.Ctx, r.Client, resource, namespace, metav1.ListOptions{}, func(obj *gitops.Resource) { all[obj.Key()] = slim(obj) })
			return err
		})
	}
}

func get[T any](r *Reader, apiVersion string, ref gitops.Ref) (obj *T, _ error) {
	err := r.served(apiVersion, ref.Kind, ref.Key.Namespace, func(resource schema.GroupVersionResource, namespace string) (err error) {
		obj, err = kube.Get[T](r.Ctx, r.Client, resource, namespace, ref.Key.Name)
		return unlessAbsent(err)
	})
	return obj, err
}

// slim drops what is large and never asked for.
func slim(obj *gitops.Resource) *gitops.Resource {
	if obj != nil {
		delete(obj.Metadata.Annotations, "kubectl.kubernetes.io/last-applied-configuration")
		for i := range obj.Metadata.ManagedFields {
			obj.Metadata.ManagedFields[i].FieldsV1 = nil
		}
	}
	return obj
}

// served sends a request to the resource of a kind: of Flux's, in the newest version that is served; of another, as discovery names it.
func (r *Reader) served(apiVersion, kind, namespace string, request func(_ schema.GroupVersionResource, namespace string) error) error {
	resources := gitops.Resources(kind)
	version, _ := schema.ParseGroupVersion(apiVersion) // one that cannot be read is not served
	isFlux := len(resources) > 0 && (apiVersion == "" || version.Group == resources[0].Group)
	if !isFlux {
		resource, err := r.discover(version, kind)
		if err != nil {
			return err
		}
		resources = []schema.GroupVersionResource{{Group: resource.Group, Version: resource.Version, Resource: resource.Name}}
		if !resource.Namespaced {
			namespace = ""
		}
	}
	for _, resource := range resources {
		err := request(resource, namespace)
		if !apierrors.IsNotFound(err) {
			return err
		}
	}
	return ErrNotServed
}

// Groups returns the versions in which each API group is served.
func (r *Reader) Groups() (map[string][]string, error) {
	return Once(r, "groups", func() (map[string][]string, error) { return r.Client.Groups(r.Ctx) })
}

// discover finds a kind in any version of its group, since an owner reference keeps the version of the day it was written.
func (r *Reader) discover(of schema.GroupVersion, kind string) (metav1.APIResource, error) {
	groups, err := r.Groups()
	for _, version := range groups[of.Group] {
		of.Version = version
		resources, err := Once(r, "resources of "+of.String(), func() ([]metav1.APIResource, error) { return r.Client.Resources(r.Ctx, of) })
		if err != nil {
			return metav1.APIResource{}, err
		}
		for _, resource := range resources {
			if resource.Kind == kind && !strings.Contains(resource.Name, "/") {
				resource.Group, resource.Version = of.Group, version
				return resource, nil
			}
		}
	}
	return metav1.APIResource{}, cmp.Or(err, error(ErrNotServed))
}

// MakerOf looks in a Secret's namespace for an object that asks for it. If it finds none, it returns zero, or the first kind that could not be listed.
func (r *Reader) MakerOf(id source.ID) (found metav1.OwnerReference, unlisted error) {
	for _, kind := range maker.Kinds() {
		apiVersion := kind.Group + "/any"
		names, err := Within(r, "Secrets of "+kind.String(), id.Namespace, func(namespace string) (map[source.ID]string, error) {
			return r.listMade(apiVersion, kind.Kind, namespace)
		})
		if names[id] != "" {
			return metav1.OwnerReference{APIVersion: apiVersion, Kind: kind.Kind, Name: names[id]}, nil
		} else if err != nil && unlisted == nil && !errors.Is(err, ErrNotServed) {
			found, unlisted = metav1.OwnerReference{APIVersion: apiVersion, Kind: kind.Kind}, err
		}
	}
	return found, unlisted
}

// listMade returns the name of the maker of each Secret that an object of one kind asks for beside itself.
func (r *Reader) listMade(apiVersion, kind, namespace string) (map[source.ID]string, error) {
	names := map[source.ID]string{}
	return names, r.eachJSON(apiVersion, kind, namespace, "", func(key release.Key, whole json.RawMessage) {
		for _, id := range maker.Makes(apiVersion, kind, key.Namespace, whole) {
			id.Namespace = key.Namespace
			names[id] = key.Name
		}
	})
}
