package objects

import (
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/json"
	"sigs.k8s.io/yaml"
)

const hookAnnotation = "helm.sh/hook"

// events are those at which Helm runs hooks.
var events = strings.Fields("pre-install post-install pre-upgrade post-upgrade pre-rollback post-rollback pre-delete post-delete test test-success")

// PostRenderStrategy is a HelmRelease's postRenderStrategy, which says how hooks meet kustomize.
type PostRenderStrategy string

const (
	// Unset is Combined with Helm 4, and NoHooks with Helm 3. This package takes it for Combined.
	Unset PostRenderStrategy = ""
	// Combined passes hooks through kustomize together with the other objects.
	Combined PostRenderStrategy = "combined"
	// Separate passes them through it on their own, with the same patches.
	Separate PostRenderStrategy = "separate"
	// NoHooks leaves them as the templates have written them.
	NoHooks PostRenderStrategy = "nohooks"
)

func (s PostRenderStrategy) combines() bool { return s != NoHooks && s != Separate }

// IsHook reports whether Helm runs an object at some event, and does not keep it with the release.
func (o *Object) IsHook() bool { return o.field("metadata", "annotations", hookAnnotation) != nil }

// Hooks returns the events at which Helm runs an object. There are none for an object of the release itself.
func (o *Object) Hooks() (named []string) {
	if !o.IsHook() {
		return nil
	}
	for event := range strings.SplitSeq(o.text("metadata", "annotations", hookAnnotation), ",") {
		named = append(named, strings.ToLower(strings.TrimSpace(event)))
	}
	return named
}

// dropped reports whether Helm skips an object, as it does a hook for an event that it does not know, such as Helm 2's crd-install.
func (o *Object) dropped() bool {
	return slices.ContainsFunc(o.Hooks(), func(event string) bool { return !slices.Contains(events, event) })
}

// bypassing returns the hook in a document if that never meets kustomize, or else nil.
// Only Helm reads such a hook, which allows a key twice, and a generateName in the place of a name.
func (s PostRenderStrategy) bypassing(document string) *Object {
	if s.combines() || !strings.Contains(document, hookAnnotation) {
		return nil
	}
	o := &Object{}
	encoded, err := yaml.YAMLToJSON([]byte(document))
	if err == nil {
		err = json.Unmarshal(encoded, &o.Object)
	}
	bypasses := o.dropped() || s == NoHooks && o.IsHook()
	if err != nil || !bypasses {
		return nil
	}
	return o
}

// batches returns the lists that each pass through kustomize, and the objects that do not.
func (s PostRenderStrategy) batches(all []*Object) (batches [][]*Object, aside []*Object) {
	if s.combines() {
		return [][]*Object{all}, nil
	}
	var ordinary, hooks []*Object
	for _, o := range all {
		if !o.IsHook() {
			ordinary = append(ordinary, o)
		} else if !o.dropped() {
			hooks = append(hooks, o)
		}
	}
	if s == NoHooks {
		return [][]*Object{ordinary}, hooks
	}
	return [][]*Object{hooks, ordinary}, nil
}
