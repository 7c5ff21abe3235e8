package manifest

import (
	"cmp"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/text/unicode/norm"
	utiljson "k8s.io/apimachinery/pkg/util/json"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/values-watcher/values-watcher/internal/flux/release"
	"github.com/values-watcher/values-watcher/internal/flux/source"
	"github.com/values-watcher/values-watcher/internal/flux/text"
)

// Why a part of the input is not what will reach the cluster.
const (
	encrypted   = "it is encrypted with SOPS"
	substituted = "it has a ${VAR}, which Flux may substitute"
)

const substituteKey = "kustomize.toolkit.fluxcd.io/substitute"

var variable = regexp.MustCompile(`\$\{[#A-Za-z_]`)

// Source is a ConfigMap or a Secret.
type Source struct {
	// Data is decoded. Binary is a ConfigMap's binaryData.
	Data, Binary map[string]string
	// Unchecked says why a key's content cannot be known from the input.
	Unchecked map[string]string
	place     string
}

// Release is a HelmRelease.
type Release struct {
	*release.Object
	// Unchecked says why its spec cannot be known from the input, or is "".
	Unchecked string
	// SetsSuspend means that it has spec.suspend, true or false.
	SetsSuspend bool
	place       string
}

// header is what every manifest has.
type header struct {
	APIVersion string `json:"apiVersion"`
	Kind       string `json:"kind"`
	Metadata   struct {
		Name        string            `json:"name"`
		Namespace   string            `json:"namespace"`
		Labels      map[string]string `json:"labels"`
		Annotations map[string]string `json:"annotations"`
	} `json:"metadata"`
}

// whyUnknown says why Flux may apply something other than this text, or returns "".
func (h *header) whyUnknown(content string) string {
	switch m := &h.Metadata; {
	case strings.Contains(content, "ENC[AES256_GCM,"):
		return encrypted
	case variable.MatchString(content) && m.Labels[substituteKey] != "disabled" && m.Annotations[substituteKey] != "disabled":
		return substituted
	}
	return ""
}

// add takes any document. The items of a list such as ConfigMapList need not repeat their kind.
func (s *Set) add(object json.RawMessage, impliedKind, place string) error {
	var outline struct {
		APIVersion string            `json:"apiVersion"`
		Kind       string            `json:"kind"`
		Items      []json.RawMessage `json:"items"`
	}
	if json.Unmarshal(object, &outline.Items) != nil {
		_ = utiljson.Unmarshal(object, &outline) // what is no manifest, such as a values file, has no kind
	}
	kind, group := cmp.Or(outline.Kind, impliedKind), strings.Split(outline.APIVersion, "/")[0]
	ours := map[string]string{source.ConfigMap: "v1", source.Secret: "v1", release.Kind: release.Group}
	switch {
	case kind == "" || strings.HasSuffix(kind, "List"):
		for _, item := range outline.Items {
			if err := s.add(item, strings.TrimSuffix(kind, "List"), place); err != nil {
				return err
			}
		}
	case ours[kind] != "" && (group == ours[kind] || group == "" && impliedKind != ""):
		return s.addObject(object, kind, place)
	case ours[kind] != "" && !strings.Contains(outline.APIVersion, "/"): // any other group may have a kind of this name
		return fmt.Errorf("the %s has no apiVersion, or a wrong one", kind)
	case group == "v1" || group == release.Group:
		if near := text.Nearest(norm.NFKC.String(kind), slices.Collect(maps.Keys(ours))); near != "" {
			return fmt.Errorf("there is no kind %s in %s; did you mean %s?", text.Name(kind), text.Name(outline.APIVersion), near)
		}
	}
	return nil
}

func (s *Set) addObject(object json.RawMessage, kind, place string) error {
	var h header
	if err := decode(object, &h); err != nil {
		return fmt.Errorf("%s: %w", kind, err)
	}
	h.Kind = kind
	key := release.Key{Namespace: cmp.Or(h.Metadata.Namespace, s.namespace), Name: h.Metadata.Name}
	if why := h.whyUnknown(key.String()); why != "" {
		s.note("the %s at %s: in its name or namespace, %s", kind, place, why)
		return nil
	}
	if len(validation.IsDNS1123Subdomain(key.Name)) > 0 || len(validation.IsDNS1123Label(key.Namespace)) > 0 {
		return fmt.Errorf("%s %s: metadata.name and metadata.namespace must be lower-case letters, digits and hyphens", kind, text.Name(key.String()))
	}
	var err error
	if kind == release.Kind {
		err = s.addRelease(object, &h, key, place)
	} else {
		err = s.addSource(object, &h, source.ID{Kind: kind, Namespace: key.Namespace, Name: key.Name}, place)
	}
	if err != nil {
		return fmt.Errorf("%s %s: %w", kind, key.Name, err)
	}
	return nil
}

func (s *Set) addRelease(object json.RawMessage, h *header, key release.Key, place string) error {
	var parts struct {
		Spec json.RawMessage `json:"spec"`
	}
	_ = utiljson.Unmarshal(object, &parts) // it has just been decoded
	r := &Release{Object: &release.Object{}, Unchecked: h.whyUnknown(string(parts.Spec)), place: place}
	if err := decode(object, r.Object); err != nil && r.Unchecked == "" {
		return err
	}
	if spec := &r.Spec; spec.Chart.Spec.Chart == "" && spec.ChartRef.Name == "" && r.Unchecked == "" {
		return errors.New("it has neither spec.chart nor spec.chartRef; if it is a patch, pipe in the output of kustomize build")
	} else if len(spec.Values) > 0 && spec.Values[0] != '{' && string(spec.Values) != "null" && r.Unchecked == "" {
		return errors.New("spec.values must be a mapping")
	}
	var spec struct {
		Suspend *bool `json:"suspend"`
	}
	_ = utiljson.Unmarshal(parts.Spec, &spec)
	r.Metadata.Namespace, r.SetsSuspend = key.Namespace, spec.Suspend != nil
	if earlier := s.Releases[key]; earlier != nil && !reflect.DeepEqual(earlier.Object, r.Object) {
		return twice(earlier.place)
	}
	s.Releases[key] = r
	return nil
}

func (s *Set) addSource(object json.RawMessage, h *header, id source.ID, place string) error {
	var fields struct {
		Data       map[string]any `json:"data"`
		StringData map[string]any `json:"stringData"`
		BinaryData map[string]any `json:"binaryData"`
	}
	if err := decode(object, &fields); err != nil {
		return err
	}
	src := &Source{Data: map[string]string{}, Binary: map[string]string{}, Unchecked: map[string]string{}, place: place}
	err := src.take(h, "data", fields.Data, src.Data, id.Kind == source.Secret)
	if id.Kind == source.Secret {
		err = cmp.Or(err, src.take(h, "stringData", fields.StringData, src.Data, false))
	} else if err = cmp.Or(err, src.take(h, "binaryData", fields.BinaryData, src.Binary, true)); len(fields.StringData) > 0 {
		err = errors.New("a ConfigMap has no stringData; use data")
	}
	if earlier := s.Sources[id]; err == nil && earlier != nil && (!maps.Equal(earlier.Data, src.Data) || !maps.Equal(earlier.Binary, src.Binary)) {
		return twice(earlier.place)
	}
	s.Sources[id] = src
	return err
}

// take adds the keys of one field, over those of an earlier one.
func (src *Source) take(h *header, field string, keys map[string]any, into map[string]string, inBase64 bool) error {
	for _, key := range slices.Sorted(maps.Keys(keys)) {
		// A typo such as {pw:hunter2} or {pw: a,hunter2} makes a key of a password.
		if len(validation.IsConfigMapKey(key)) > 0 && h.whyUnknown(key) == "" {
			return fmt.Errorf("a key of %s has a character other than letters, digits, '-', '_' and '.'; a colon needs a space after it", field)
		} else if keys[key] == nil && h.Kind != source.ConfigMap {
			return fmt.Errorf(`a key of %s has no value; write "" for an empty one, and quote one that has a comma`, field)
		}
		content, isText := keys[key].(string)
		if !isText && keys[key] != nil {
			return fmt.Errorf("%s.%s must be a string; quote it, or start it with | for several lines", field, text.Name(key))
		}
		why := h.whyUnknown(content)
		if why == "" && inBase64 {
			decoded, err := base64.StdEncoding.DecodeString(content)
			if err != nil {
				return fmt.Errorf("%s.%s is not base64; in a Secret, plain text goes under stringData", field, text.Name(key))
			}
			// Flux does not substitute in base64, but a generator can put an encrypted file there.
			if content = string(decoded); h.whyUnknown(content) == encrypted {
				why = encrypted
			}
		}
		into[key], src.Unchecked[key] = content, why
	}
	return nil
}

func twice(earlier string) error {
	return fmt.Errorf("it is also at %s, with other content; pass one of them, or the output of kustomize build", earlier)
}

func decode(object json.RawMessage, into any) error {
	err := utiljson.Unmarshal(object, into)
	if wrong, isType := errors.AsType[*json.UnmarshalTypeError](err); isType {
		want := map[reflect.Kind]string{reflect.String: "a string; quote it", reflect.Bool: "true or false", reflect.Slice: "a list", reflect.Map: "a mapping", reflect.Struct: "a mapping"}
		return fmt.Errorf("a value in %s must be %s", text.Name(wrong.Field), cmp.Or(want[wrong.Type.Kind()], "a whole number"))
	} else if err != nil {
		return errors.New("it is not a valid manifest")
	}
	return nil
}
