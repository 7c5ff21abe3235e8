package apply

import (
	"errors"
	"fmt"
	"maps"
	"reflect"
	"regexp"
	"slices"
	"strings"

	"github.com/values-watcher/values-watcher/internal/command/manifest"
	"github.com/values-watcher/values-watcher/internal/command/preview"
	"github.com/values-watcher/values-watcher/internal/flux/gitops"
	"github.com/values-watcher/values-watcher/internal/flux/release"
	"github.com/values-watcher/values-watcher/internal/flux/source"
	"github.com/values-watcher/values-watcher/internal/flux/text"
	"github.com/values-watcher/values-watcher/internal/flux/values"
)

var variableName = regexp.MustCompile(`^[_[:alpha:]][_[:alpha:][:digit:]]*$`)

// variable is one key of a source in substituteFrom, or one entry of substitute.
type variable struct {
	value string
	// unknown says why the value is not known, or is "".
	unknown string
	// secret means that it is a Secret's, or made of one. InInput means that the input spells it out.
	secret, inInput bool
	// overridable says why a later source that may override it is unread, or is "".
	overridable string
}

// variables are those of one Kustomization.
type variables struct {
	// kustomization is nil if it is not known.
	kustomization *gitops.Object
	byName        map[string]variable
	// incomplete says why there may be others, or is "".
	incomplete string
	// fault says why the Kustomization cannot load them, or is "".
	fault string
}

// variablesOf returns a Kustomization's variables as they would be after the change.
func (p *Plan) variablesOf(key release.Key) *variables {
	if vars := p.variables[key]; vars != nil {
		return vars
	}
	k, err := p.kustomization(key)
	vars := &variables{incomplete: Name(key) + " is not known"}
	if err != nil {
		vars.incomplete = Name(key) + ": " + preview.WhyUnread(err)
	} else if k != nil {
		vars = p.load(k, p.input[manifest.Ref{Kind: manifest.KindKustomization, Key: key}] != nil, p.variableSource)
	}
	p.variables[key] = vars
	return vars
}

// variableSource reads a source of variables as it would be after the change, and returns its object if it is in the input.
func (p *Plan) variableSource(id source.ID) (*Source, *applied, error) {
	p.varSources[id] = true
	live, err := p.before.Source(id)
	ref := manifest.RefOf(id)
	if p.input[ref] != nil {
		if o := p.resolve(ref); o != nil {
			return laidOver(live, o), o, nil
		} else if live == nil { // its own variables are being loaded, and Flux would have none yet
			return &Source{Source: *p.input[ref].Source}, nil, nil
		}
	}
	for _, o := range p.input {
		if live == nil && slices.ContainsFunc(o.Makes(), func(made source.ID) bool { return isMade(id, made) }) {
			return nil, nil, preview.Unchecked(fmt.Sprintf("a controller makes it for %s", o.Ref))
		}
	}
	return live, nil, err
}

// load reads a Kustomization's variables as kustomize-controller does: the last source wins, and substitute over all.
func (p *Plan) load(k *gitops.Object, inInput bool, read func(source.ID) (*Source, *applied, error)) *variables {
	vars := &variables{kustomization: k, byName: map[string]variable{}}
	for _, from := range k.SubstituteFrom() {
		id := source.ID{Kind: from.Kind, Namespace: k.Metadata.Namespace, Name: from.Name}
		switch src, o, err := read(id); {
		case err != nil:
			vars.incomplete = fmt.Sprintf("%s in %s: %s", id, text.Name(id.Namespace), preview.WhyUnread(err))
			for name, v := range vars.byName {
				v.overridable = vars.incomplete
				vars.byName[name] = v
			}
		case src != nil:
			vars.take(id, src, o)
		case !from.Optional:
			vars.fault = fmt.Sprintf("%s, from which it takes variables, does not exist", id)
		}
	}
	if k.Spec.PostBuild != nil {
		o := p.resolved[manifest.Ref{Kind: manifest.KindKustomization, Key: k.Key()}]
		vars.take(source.ID{Kind: manifest.KindKustomization, Name: k.Metadata.Name}, &Source{Source: manifest.Source{Data: k.Spec.PostBuild.Substitute}}, only(inInput, o))
	}
	return vars
}

func only(wanted bool, o *applied) *applied {
	if wanted {
		return o
	}
	return nil
}

// take adds the variables of one source. Its object is nil unless it is in the input.
func (vars *variables) take(id source.ID, src *Source, o *applied) {
	var inherited *values.Substituted
	if o != nil {
		inherited = &values.Substituted{Texts: slices.Concat(o.fromSecrets, o.fromCluster)}
	}
	for name, value := range src.Data {
		v := variable{value: strings.ReplaceAll(value, "\n", ""), secret: id.Kind == source.Secret || inherited.Holds(value), inInput: o != nil && !o.owner.built}
		if why := src.Unchecked[name]; why != "" {
			v.unknown = fmt.Sprintf("in %s, %s", id, why)
		} else if values.HasPlaceholder(value) {
			v.unknown = fmt.Sprintf("in %s, %s", id, manifest.Substituted)
		}
		if vars.byName[name] = v; !variableName.MatchString(name) {
			vars.fault = fmt.Sprintf("a key of %s is no name for a variable, which has only letters, digits and underscores", id)
		}
	}
}

// substitutes reports whether kustomize-controller substitutes at all. With no variables it leaves even ${NAME:=default} as it is.
func (vars *variables) substitutes() bool {
	postBuild := vars.kustomization.Spec.PostBuild
	return postBuild != nil && (len(vars.byName) > 0 || vars.incomplete != "" || vars.fault != "" || postBuild.Strategy == "Always")
}

func (vars *variables) whyUnknown(name string) string {
	if v, set := vars.byName[name]; set {
		return v.unknown
	}
	return vars.incomplete
}

func (vars *variables) known() manifest.Variables {
	known := manifest.Variables{Values: map[string]string{}, Unknown: func(name string) bool { return vars.whyUnknown(name) != "" }}
	for name, v := range vars.byName {
		known.Values[name] = v.value
	}
	return known
}

// fill fills in an object's variables, or notes why not.
func (p *Plan) fill(o *applied) {
	vars := &variables{incomplete: "no Kustomization is known to apply it; name one with --kustomization"}
	if o.owner.known() {
		vars = p.variablesOf(o.owner.key)
	}
	switch {
	case o.owner.sure && vars.kustomization != nil && !vars.substitutes(),
		(o.owner.built || vars.kustomization == nil) && p.isLiveAsWritten(o.Object):
		if plain, err := o.AsWritten(); err == nil {
			o.Object = plain
		}
		return
	case vars.kustomization == nil:
		o.leaveUnfilled(vars.incomplete)
		return
	case !vars.substitutes():
		o.leaveUnfilled("no Kustomization is known to apply it; name one with --kustomization")
		return
	}
	filled, err := o.Fill(vars.known())
	if err == nil && !p.matchesLive(filled.Object) {
		err = p.whyFails(o, vars, filled)
	}
	// The output of flux build may have a plain ${NAME}, and a parent may patch more variables into a new Kustomization.
	certain := o.owner.sure && !o.owner.built && p.knowsAllOf(o.owner.key) && len(filled.Unknown) == 0
	switch {
	case err != nil && certain:
		o.refused = fmt.Sprintf("%s would fail at %s: %s", Name(o.owner.key), o.Ref, err)
		o.leaveUnfilled("")
	case err != nil:
		p.lacksVariables = true
		o.leaveUnfilled(err.Error())
	default:
		o.take(filled, vars)
	}
}

// knowsAllOf reports whether a Kustomization is known as it runs, with what a parent patches into it.
// In --base, the sign of that is that the base's own manifests lack no variable.
func (p *Plan) knowsAllOf(key release.Key) bool {
	k, _ := p.before.Kustomization(key)
	return k != nil && (p.base == nil || p.isWhole(key) && !p.base.lacksVariables)
}

// whyFails says why the Kustomization would fail with an object whose variables are filled in, or returns nil.
func (p *Plan) whyFails(o *applied, vars *variables, filled manifest.Filled) error {
	if vars.fault != "" {
		return errors.New(vars.fault)
	} else if len(filled.Unset) > 0 {
		return fmt.Errorf("the variable %s is not set, which before Flux 2.9 leaves it empty; set it, give it a default as in ${NAME:=}, or escape it as $${NAME}", list(filled.Unset))
	}
	// A Kustomization loads its variables before it applies anything, so it cannot bring its own.
	for _, from := range vars.kustomization.SubstituteFrom() {
		id := source.ID{Kind: from.Kind, Namespace: o.owner.key.Namespace, Name: from.Name}
		live, err := p.before.Source(id)
		if live == nil || err != nil || p.input[manifest.RefOf(id)] == nil || !isAppliedBy(live.Labels, o.owner.key) {
			continue
		}
		present := p.load(vars.kustomization, false, p.presentSource)
		if first, err := o.Fill(present.known()); err == nil && len(first.Unset) > 0 {
			return fmt.Errorf("it reads %s before it applies it, and so never gets the new variable %s; add that in a commit of its own", id, list(first.Unset))
		}
	}
	return nil
}

func isAppliedBy(labels map[string]string, key release.Key) bool {
	by := source.AppliedBy(labels)
	return by != nil && *by == key
}

func (p *Plan) presentSource(id source.ID) (*Source, *applied, error) {
	src, err := p.before.Source(id)
	return src, nil, err
}

// leaveUnfilled gives each variable a placeholder, so that the rest of the object can be checked.
func (o *applied) leaveUnfilled(why string) {
	filled, err := o.Fill(manifest.Variables{Uncertain: true})
	if err != nil {
		return // each part that has a variable stays unchecked as a whole
	}
	if o.Object = filled.Object; len(filled.Unknown) > 0 && why != "" {
		o.doubt("the variable %s, which Flux may substitute in %s: %s", list(filled.Unknown), o.Ref, why)
	}
}

func (o *applied) take(filled manifest.Filled, vars *variables) {
	o.Object = filled.Object
	for _, name := range filled.Unknown {
		o.doubt("the variable %s in %s: %s", text.Name(name), o.Ref, vars.whyUnknown(name))
	}
	for _, name := range slices.Sorted(maps.Keys(filled.Texts)) {
		v := vars.byName[name]
		for _, became := range filled.Texts[name] {
			if v.secret {
				o.fromSecrets = append(o.fromSecrets, source.NewContent(became))
			} else if !v.inInput {
				o.fromCluster = append(o.fromCluster, source.NewContent(became))
			}
		}
		if v.overridable != "" {
			o.doubt("whether a later source overrides the variable %s: %s", text.Name(name), v.overridable)
		}
	}
}

func (o *applied) doubt(format string, args ...any) {
	o.doubts = append(o.doubts, text.Line(fmt.Sprintf(format, args...)))
}

// isLiveAsWritten reports whether the cluster has each ${NAME} of an object as plain text, which shows that nothing substitutes it.
func (p *Plan) isLiveAsWritten(o *manifest.Object) bool {
	if o.Source == nil || p.base != nil {
		return p.matchesLive(o)
	}
	live, _ := p.before.Source(o.ID())
	for key, content := range o.Source.Data {
		if strings.Contains(content, "${") && (live == nil || live.Data[key] != content) {
			return false
		}
	}
	return live != nil
}

// matchesLive reports whether the cluster has all that a manifest says. An older Flux has then left an unset variable empty.
func (p *Plan) matchesLive(o *manifest.Object) bool {
	if p.base != nil || !o.Named() {
		return false
	} else if o.Source != nil {
		live, _ := p.before.Source(o.ID())
		return live != nil && isSubset(asAny(o.Source.Data), asAny(live.Data))
	}
	live, _ := p.live(o.APIVersion, o.Ref)
	return live != nil && isSubset(specOf(o), live.Spec)
}

func asAny(data map[string]string) map[string]any {
	converted := make(map[string]any, len(data))
	for key, content := range data {
		converted[key] = content
	}
	return converted
}

// isSubset reports whether whole has all that part has. The API server adds defaults.
func isSubset(part, whole any) bool {
	switch part := part.(type) {
	case map[string]any:
		whole, isMap := whole.(map[string]any)
		for key, value := range part {
			if !isSubset(value, whole[key]) {
				return false
			}
		}
		return isMap || len(part) == 0
	case []any:
		whole, _ := whole.([]any)
		return slices.EqualFunc(part, whole, isSubset)
	}
	return reflect.DeepEqual(part, whole)
}
