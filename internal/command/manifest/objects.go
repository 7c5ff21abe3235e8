package manifest

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	utiljson "k8s.io/apimachinery/pkg/util/json"

	"github.com/values-watcher/values-watcher/internal/flux/gitops"
	"github.com/values-watcher/values-watcher/internal/flux/release"
	"github.com/values-watcher/values-watcher/internal/flux/source"
	"github.com/values-watcher/values-watcher/internal/flux/text"
)

// Metadata is the part of an object's metadata that a manifest has.
type Metadata struct {
	Name        string            `json:"name"`
	Namespace   string            `json:"namespace"`
	Labels      map[string]string `json:"labels"`
	Annotations map[string]string `json:"annotations"`
}

// Says reports whether a label or an annotation of kustomize-controller's, such as prune, has a value.
func (m *Metadata) Says(name, value string) bool {
	key := KustomizeGroup + "/" + name
	return strings.EqualFold(m.Labels[key], value) || strings.EqualFold(m.Annotations[key], value)
}

// IgnoredBy returns the setting for which kustomize-controller neither applies nor prunes an object, such as "ssa: Ignore", or "".
func (m *Metadata) IgnoredBy() string {
	switch {
	case m.Says("ssa", "Ignore"):
		return "ssa: Ignore"
	case m.Says("reconcile", "disabled"):
		return "reconcile: disabled"
	}
	return ""
}

// position is where in the input an object stands.
type position struct {
	// Place is for messages. It is "" for an object that was built here.
	Place string
	// AlsoAppliedBy is the Kustomization of another copy in the input, or nil.
	AlsoAppliedBy *release.Key
	// YAML has a HelmRelease's document as it was typed, and as it is with its variables filled in.
	YAML []string
}

// Manifest is one object of the input. It is never changed once made.
type Manifest struct {
	Ref
	APIVersion string
	// Metadata has no namespace if the manifest has none.
	Metadata Metadata
	JSON     json.RawMessage
	position

	// Source, Release and Kustomization are set for those kinds.
	Source        *SourceData
	Release       *Release
	Kustomization *gitops.Resource

	// hasDollar means that the JSON has ${ or $$. Filled means that any ${NAME} that is left is plain text.
	hasDollar, filled bool
}

// Release is a HelmRelease.
type Release struct {
	*release.HelmRelease
	// Unchecked says why a part of its spec cannot be known from the input, or is "".
	Unchecked string
	// ValuesUnchecked means that the part includes valuesFrom, or spec.values as a whole.
	ValuesUnchecked bool
	// SetsSuspend means that it has spec.suspend, true or false.
	SetsSuspend bool
}

// Named reports false for an object whose name or namespace has a variable that is not filled in.
func (o *Manifest) Named() bool { return o.whyUnknown(o.Key.String()) == "" }

// add takes any document. The items of a list such as ConfigMapList need not repeat their kind.
func (s *Set) add(object json.RawMessage, impliedKind string, from position) error {
	var outline struct {
		APIVersion string            `json:"apiVersion"`
		Kind       string            `json:"kind"`
		Items      []json.RawMessage `json:"items"`
	}
	if err := json.Unmarshal(object, &outline.Items); err != nil { // it is no bare list
		_ = utiljson.Unmarshal(object, &outline) // what is no manifest, such as a values file, has no kind
	}
	kind, group := cmp.Or(outline.Kind, impliedKind), strings.Split(outline.APIVersion, "/")[0]
	properGroup := map[string]string{source.ConfigMap: "v1", source.Secret: "v1", release.Kind: release.Group}[kind]
	inProperGroup := group == properGroup || group == "" && impliedKind != ""
	near := misspelt(group, kind)
	switch {
	case kind == "" || strings.HasSuffix(kind, "List"):
		from.YAML = nil
		for _, item := range outline.Items {
			if err := s.add(item, strings.TrimSuffix(kind, "List"), from); err != nil {
				return err
			}
		}
	case near != "":
		return fmt.Errorf("there is no kind %s in %s; did you mean %s?", text.Name(kind), text.Name(outline.APIVersion), near)
	case misspeltGroup(group) != "":
		return fmt.Errorf("there is no API group %s; did you mean %s?", text.Name(group), misspeltGroup(group))
	case properGroup != "" && inProperGroup, isRelevant(group, kind):
		return s.addObject(Manifest{Ref: Ref{Kind: kind}, APIVersion: outline.APIVersion, JSON: object, position: from})
	case properGroup != "" && !strings.Contains(outline.APIVersion, "/"): // any other group may have a kind of this name
		return fmt.Errorf("the %s has no apiVersion, or a wrong one", kind)
	case outline.APIVersion != "" && group != kustomizeConfigGroup:
		// Without a name it is no object, but a file such as a chart's.
		other, err := Manifest{Ref: Ref{Kind: KindOf(outline.APIVersion, kind)}, APIVersion: outline.APIVersion, JSON: object, position: from}.parse(s.namespace)
		if err != nil {
			return err
		} else if other.Key.Name != "" {
			s.Objects[other.Ref] = other
		}
	}
	return nil
}

func (s *Set) addObject(draft Manifest) error {
	o, err := draft.parse(s.namespace)
	if err != nil {
		return err
	}
	if earlier := s.Objects[o.Ref]; earlier != nil {
		if o.contradicts(earlier) {
			return fmt.Errorf("%s %s: it is also at %s, with other content; pass one of them, or the output of kustomize build", o.Kind, o.Key.Name, earlier.Place)
		}
		by := source.AppliedBy(earlier.Metadata.Labels)
		if !reflect.DeepEqual(by, source.AppliedBy(o.Metadata.Labels)) {
			o.AlsoAppliedBy = by
		}
	}
	s.Objects[o.Ref] = o
	return nil
}

func (o *Manifest) contradicts(other *Manifest) bool {
	if o.Source != nil {
		return !maps.Equal(o.Source.Data, other.Source.Data) || !maps.Equal(o.Source.Binary, other.Source.Binary)
	}
	return o.Release != nil && !reflect.DeepEqual(withoutOwner(o.Release.HelmRelease), withoutOwner(other.Release.HelmRelease))
}

// withoutOwner returns a release without the labels that name its Kustomization.
func withoutOwner(obj *release.HelmRelease) release.HelmRelease {
	bare := *obj
	bare.Metadata.Labels = map[string]string{}
	maps.Copy(bare.Metadata.Labels, obj.Metadata.Labels)
	delete(bare.Metadata.Labels, KustomizeGroup+"/name")
	delete(bare.Metadata.Labels, KustomizeGroup+"/namespace")
	return bare
}

// parse returns a copy with all that its JSON says. If that has no namespace, it is in the one given.
func (o Manifest) parse(namespace string) (*Manifest, error) {
	var header struct {
		Metadata Metadata `json:"metadata"`
	}
	isRead := o.IsModelled()
	err := decode(o.JSON, &header)
	if err != nil && (isRead || o.Kind == KindNamespace) {
		return nil, fmt.Errorf("%s %s: %w", o.Kind, text.Name(header.Metadata.Name), err)
	}
	o.Metadata, o.hasDollar = header.Metadata, bytes.Contains(o.JSON, []byte("${")) || bytes.Contains(o.JSON, []byte("$$"))
	o.Key = release.Key{Namespace: cmp.Or(o.Metadata.Namespace, namespace), Name: o.Metadata.Name}
	if o.Kind == KindNamespace {
		o.Key.Namespace = ""
	}
	if isRead && o.Named() && !release.ValidKey(o.Key) {
		return nil, fmt.Errorf("%s %s: metadata.name and metadata.namespace must be lower-case letters, digits and hyphens", o.Kind, text.Name(o.Key.String()))
	}
	if err := o.parseKind(); err != nil {
		return nil, fmt.Errorf("%s %s: %w", o.Kind, o.Key.Name, err)
	}
	if o.Release == nil {
		o.YAML = nil
	}
	return &o, nil
}

// parseKind sets Source, Release or Kustomization.
func (o *Manifest) parseKind() (err error) {
	switch o.Kind {
	case release.Kind:
		o.Release, err = o.parseRelease()
	case source.ConfigMap, source.Secret:
		o.Source, err = o.parseSource()
	case KindKustomization:
		o.Kustomization = &gitops.Resource{}
		err = decode(o.JSON, o.Kustomization)
		if o.whyUnknown(string(o.JSON)) != "" {
			err = nil // a variable may stand for a field of any type
		}
		o.Kustomization.Metadata.Namespace = o.Key.Namespace
	}
	return err
}

func (o *Manifest) parseRelease() (*Release, error) {
	var parts struct {
		Spec map[string]json.RawMessage `json:"spec"`
	}
	_ = utiljson.Unmarshal(o.JSON, &parts) // the next decoding reports it
	r := &Release{HelmRelease: &release.HelmRelease{}, SetsSuspend: len(parts.Spec["suspend"]) > 0 && string(parts.Spec["suspend"]) != "null"}
	for _, field := range slices.Sorted(maps.Keys(parts.Spec)) {
		why := o.whyUnknown(string(parts.Spec[field]))
		isInsideValues := field == "values" && why == Substituted && parts.Spec[field][0] == '{' // that leaves the other values known
		if why != "" && !isInsideValues {
			r.Unchecked, r.ValuesUnchecked = why, r.ValuesUnchecked || field == "values" || field == "valuesFrom"
		}
	}
	err := cmp.Or(decode(o.JSON, r.HelmRelease), explainDecoding(r.SpecError(), "spec."))
	r.Metadata.Namespace = o.Key.Namespace
	spec := &r.Spec
	switch {
	case r.Unchecked != "":
	case err != nil:
		return nil, err
	case spec.Chart.Spec.Chart == "" && spec.ChartRef.Name == "":
		return nil, errors.New("it has neither spec.chart nor spec.chartRef; if it is a patch, pipe in the output of kustomize build")
	case len(spec.Values) > 0 && spec.Values[0] != '{' && string(spec.Values) != "null":
		return nil, errors.New("spec.values must be a mapping")
	}
	return r, nil
}

func decode(object json.RawMessage, into any) error {
	return explainDecoding(utiljson.Unmarshal(object, into), "")
}

// explainDecoding words the error of decoding the part of an object that lies at a path.
func explainDecoding(err error, path string) error {
	if wrong, isType := errors.AsType[*json.UnmarshalTypeError](err); isType {
		want := map[reflect.Kind]string{reflect.String: "a string; quote it", reflect.Bool: "true or false", reflect.Slice: "a list", reflect.Map: "a mapping", reflect.Struct: "a mapping"}
		return fmt.Errorf("a value in %s must be %s", text.Name(strings.TrimSuffix(path+wrong.Field, ".")), cmp.Or(want[wrong.Type.Kind()], "a whole number"))
	} else if err != nil {
		return errors.New("it is not a valid manifest")
	}
	return nil
}
