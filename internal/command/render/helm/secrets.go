package helm

import (
	"slices"
	"strings"
	"sync"

	"helm.sh/helm/v4/pkg/chart/common/util"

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
	// blind are the action's renderings without its Secrets. Each is made when it is first needed.
	blind []func() *rendering
}

func (a action) outcome() *outcome {
	o := &outcome{action: a, rendering: a.run()}
	if !a.Values.Secret && !a.SecretRenderers {
		o.blind = append(o.blind, func() *rendering { return o.rendering })
		return o
	}
	// A stand-in can break a template that the chart's default does not, and the reverse.
	forms := formsOf(a.Values)
	for _, blindValues := range forms[1:] {
		without := a
		if a.SecretRenderers {
			without.PostRendering.Renderers = nil
		}
		without.Values, without.SkipSchema = values.ChartValues{All: blindValues}, true
		o.blind = append(o.blind, sync.OnceValue(without.run))
	}
	return o
}

// why returns the words for an outcome's failure.
func (o *outcome) why() string {
	if o.failure.detail == "" {
		return o.failure.what
	}
	// Only the stand-ins are asked: a value that is left out fails for being absent, which would mislead.
	if blind := o.blind[0]().failure; blind != nil && blind.what == o.failure.what {
		return blind.what + ": " + blind.detail
	}
	return o.failure.what + withheld
}

// public returns an object's twin in a rendering without Secrets, or nil if no such object is in one.
func (o *outcome) public(object *objects.Object) *objects.Object {
	for _, blind := range o.blind {
		all := blind().all
		if i := slices.IndexFunc(all, func(other *objects.Object) bool {
			return other.GetName() == object.GetName() && other.GroupVersionKind() == object.GroupVersionKind()
		}); i >= 0 {
			return all[i]
		}
	}
	return nil
}

// nameOf returns an object's kind and name, as far as one of some outcomes shows that they are not made of a Secret.
func nameOf(object *objects.Object, in ...*outcome) (kind, name string) {
	if slices.ContainsFunc(in, func(o *outcome) bool { return o != nil && o.public(object) != nil }) {
		return text.Name(object.GetKind()), text.Name(object.GetName())
	} else if object.BuiltIn() {
		return object.GetKind(), withheldName
	}
	return "(a kind that is withheld)", withheldName
}

// withoutSecretVersions takes out of a message the version of a chart into which a Kustomization may have substituted a Secret.
func (r *Renderer) withoutSecretVersions(message string, sides ...render.Side) string {
	for _, s := range sides {
		if s.Release == nil || r.options.ShowSecrets {
			continue
		}
		if version := s.Release.Spec.Chart.Spec.Version; version != "" && s.Values.HidesInSpec(version) {
			message = strings.ReplaceAll(message, "version "+text.Name(version), "version (withheld)")
		}
	}
	return message
}

// formsOf returns All, Masked and Public.
func formsOf(v values.ChartValues) [3]map[string]any {
	if !v.Secret {
		return [3]map[string]any{v.All, v.All, v.All}
	}
	return [3]map[string]any{v.All, v.Masked, v.Public}
}

// preserving lays values over those of the last revision, as upgrade.preserveValues does.
func preserving(next, last values.ChartValues) values.ChartValues {
	merged := formsOf(next)
	for i, old := range formsOf(last) {
		merged[i] = util.CoalesceTables(keys.Copy(merged[i]), keys.Copy(old))
	}
	return values.ChartValues{All: merged[0], Masked: merged[1], Public: merged[2], Secret: next.Secret || last.Secret, Spills: next.Spills || last.Spills}
}
