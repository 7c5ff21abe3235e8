package helm

import (
	"reflect"
	"slices"
	"strings"
	"sync"

	"helm.sh/helm/v4/pkg/chart/common/util"

	"github.com/values-watcher/values-watcher/internal/command/preview"
	"github.com/values-watcher/values-watcher/internal/command/render"
	"github.com/values-watcher/values-watcher/internal/command/render/keys"
	"github.com/values-watcher/values-watcher/internal/command/render/objects"
	"github.com/values-watcher/values-watcher/internal/flux/text"
	"github.com/values-watcher/values-watcher/internal/flux/values"
)

// A template can encode, cut or reverse a value, so no search of a message finds every trace of a
// Secret. Instead, each text that is shown is taken from a rendering that has not seen the Secrets.

const (
	withheld     = "; the details may quote a Secret, and --show-secrets shows them"
	withheldName = "(a name made of a Secret)"
)

// outcome is an action's rendering, with the means to speak of it.
type outcome struct {
	action
	*rendering
	// masked, altered and public are the action's renderings with those forms of its values. Each is made when it is first needed.
	// They are the rendering itself if that has seen no Secret.
	masked, altered, public func() *rendering
	// again is the rendering of a further upgrade with the same values. It shows what a chart changes each time.
	again func() *rendering
}

func (a action) outcome() *outcome {
	next := a
	next.seed, next.Revision = a.seed+1, a.Revision+1
	o := &outcome{action: a, rendering: a.run(), again: sync.OnceValue(next.run)}
	blind := func(form map[string]any) func() *rendering {
		if !a.Values.Secret && !a.SecretRenderers {
			return func() *rendering { return o.rendering }
		}
		without := a
		if a.SecretRenderers {
			without.PostRendering.Renderers, without.PostRendering.CommonMetadata = nil, nil
		}
		without.Values, without.SkipSchema = values.ChartValues{All: form}, true
		return sync.OnceValue(without.run)
	}
	forms := formsOf(a.Values)
	o.masked, o.altered, o.public = blind(forms[1]), blind(forms[2]), blind(forms[3])
	return o
}

// why returns the words for an outcome's failure.
func (o *outcome) why() string {
	if o.failure.detail == "" {
		return o.failure.what
	}
	// Only the stand-ins are asked: a value that is left out fails for being absent, which would mislead.
	blind := o.masked().failure
	if blind != nil && blind.what == o.failure.what {
		return blind.what + ": " + blind.detail
	}
	return o.failure.what + withheld
}

// twin returns an object as a rendering has it, or nil.
func (r *rendering) twin(object *objects.Object, namespace string) *objects.Object {
	if object.IsHook() {
		return r.hooks[object.ID(namespace)]
	}
	return r.set[object.ID(namespace)]
}

// blindTwin returns an object as a rendering without Secrets has it, or nil. A stand-in can break a template that the chart's default does not, and the reverse.
func (o *outcome) blindTwin(object *objects.Object) *objects.Object {
	isNamesake := func(other *objects.Object) bool {
		return other.Name() == object.Name() && other.GroupVersionKind() == object.GroupVersionKind()
	}
	for _, blind := range []func() *rendering{o.masked, o.public} {
		all := blind().all
		if twin := blind().twin(object, o.Namespace); twin != nil {
			return twin
		}
		// Its namespace may be made of a Secret.
		if i := slices.IndexFunc(all, isNamesake); i >= 0 {
			return all[i]
		}
	}
	return nil
}

// shows reports whether a field is the same with both stand-ins in the place of each Secret. Where one does not render, the values are left out.
func (o *outcome) shows(object *objects.Object, field values.Located) bool {
	for _, blind := range []func() *rendering{o.masked, o.altered} {
		if blind().failure != nil {
			blind = o.public
		}
		twin := blind().twin(object, o.Namespace)
		if twin == nil {
			return false
		}
		node, _ := values.At(twin.Object, field.Steps)
		if !reflect.DeepEqual(node, field.Node) {
			return false
		}
	}
	return true
}

// shownSteps returns a path in an object, without the keys that may be made of a Secret.
func (o *outcome) shownSteps(object *objects.Object, steps []any) []any {
	var fields map[string]any
	if twin := o.blindTwin(object); twin != nil {
		fields = twin.Object
	}
	shown := slices.Clone(steps)
	for i, step := range steps {
		_, isKey := step.(string)
		_, isPublic := values.At(fields, steps[:i+1])
		if isKey && !isPublic {
			shown[i] = preview.Masked
		}
	}
	return shown
}

// nameOf returns an object's kind and name, as far as one of some outcomes shows that they are not made of a Secret.
func nameOf(object *objects.Object, in ...*outcome) (kind, name string) {
	if slices.ContainsFunc(in, func(o *outcome) bool { return o != nil && o.blindTwin(object) != nil }) {
		return text.Name(object.GetKind()), text.Name(object.Name())
	} else if object.BuiltIn() {
		return object.GetKind(), withheldName
	}
	return "(a kind that is withheld)", withheldName
}

// withoutSecretVersions takes out of a message the version of a chart into which a Kustomization may have substituted a Secret.
func (r *Renderer) withoutSecretVersions(message string, sides ...render.ReleaseInput) string {
	for _, s := range sides {
		if s.Release == nil || r.options.ShowSecrets {
			continue
		}
		version := s.Release.Spec.Chart.Spec.Version
		if version != "" && s.Values.HidesInSpec(version) {
			message = strings.ReplaceAll(message, "version "+text.Name(version), "version (withheld)")
		}
	}
	return message
}

// hasSecretRenderers reports whether a Kustomization may have substituted a Secret into a release's post-renderers or common metadata.
func hasSecretRenderers(s render.ReleaseInput) bool {
	given := string(s.Release.Spec.PostRenderers) + string(s.Release.Spec.CommonMetadata)
	return given != "" && s.Values.HidesInSpec(given)
}

// formsOf returns All, Masked, Altered and Public.
func formsOf(v values.ChartValues) [4]map[string]any {
	if !v.Secret {
		return [4]map[string]any{v.All, v.All, v.All, v.All}
	}
	return [4]map[string]any{v.All, v.Masked, v.Altered, v.Public}
}

// preserving lays values over those of the last revision, as upgrade.preserveValues does.
func preserving(next, last values.ChartValues) values.ChartValues {
	merged := formsOf(next)
	for i, old := range formsOf(last) {
		merged[i] = util.CoalesceTables(keys.Copy(merged[i]), keys.Copy(old))
	}
	return values.ChartValues{All: merged[0], Masked: merged[1], Altered: merged[2], Public: merged[3], Secret: next.Secret || last.Secret, Spills: next.Spills || last.Spills}
}
