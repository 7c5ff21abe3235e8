package apply

import (
	"fmt"
	"maps"
	"slices"

	"github.com/values-watcher/values-watcher/internal/command/manifest"
	"github.com/values-watcher/values-watcher/internal/flux/source"
	"github.com/values-watcher/values-watcher/internal/flux/text"
)

// fill fills in an object's variables, or notes why not.
func (p *Plan) fill(o *desired, vars *variables) {
	isKnown := vars.kustomization != nil
	// If the cluster has each ${NAME} of the object as plain text, nothing substitutes it.
	mayBePlainText := o.owner.built || !isKnown
	switch {
	case isKnown && !vars.substitutes, mayBePlainText && p.clusterHas(o.Manifest, "${"):
		if plain, err := o.AsWritten(); err == nil {
			o.Manifest = plain
		}
		return
	case !isKnown && len(vars.byName) == 0:
		o.leaveUnfilled(vars.incomplete)
		return
	}
	filled, err := o.Fill(vars.known())
	if err != nil {
		if len(filled.Unknown) == 0 { // a placeholder may be the cause
			o.variableFault = err.Error()
		}
		o.leaveUnfilled(err.Error())
		return
	}
	if len(filled.Unset) > 0 && !p.clusterHas(filled.Manifest, "") { // if it has, an older Flux has left the variable empty
		o.variableFault = fmt.Sprintf("the variable %s is not set, which before Flux 2.9 leaves it empty; "+
			"set it, pass it with --var, give it a default as in ${NAME:=}, or escape it as $${NAME}", list(filled.Unset))
	}
	if o.variableFault != "" && !p.isSureOfVariables(o) {
		o.leaveUnfilled(o.variableFault)
		return
	}
	o.take(filled, vars)
}

// isSureOfVariables reports whether all the variables are known that an object gets. The output of flux build may have a plain ${NAME},
// and a parent may patch more variables into a Kustomization. In --base, the sign that none does is that its own manifests lack no variable.
func (p *Plan) isSureOfVariables(o *desired) bool {
	if p.base == nil || p.isRepository() {
		return p.runningOwner(o) != nil
	}
	lacksVariable := func(old *desired) bool { return old.variableFault != "" && old.owner == o.owner }
	known, _ := p.before.Kustomization(o.owner.key)
	return !o.owner.built && known != nil && !slices.ContainsFunc(p.base.ordered, lacksVariable)
}

// leaveUnfilled gives each variable a placeholder, so that the rest of the object can be checked.
func (o *desired) leaveUnfilled(why string) {
	filled, err := o.Fill(manifest.Variables{Uncertain: true})
	if err != nil {
		return // each part that has a variable stays unchecked as a whole
	}
	o.Manifest, o.mayBeUnset = filled.Manifest, filled.Unknown
	if len(filled.Unknown) > 0 {
		o.variableNotes = text.AddLines(o.variableNotes, fmt.Sprintf("the variable %s, which Flux may substitute in %s: %s", list(filled.Unknown), o.Ref, why))
	}
}

// take makes a filled manifest the object's, and notes where its variables have come from.
func (o *desired) take(filled manifest.Filled, vars *variables) {
	o.Manifest = filled.Manifest
	for _, name := range filled.Unknown {
		o.variableNotes = text.AddLines(o.variableNotes, fmt.Sprintf("the variable %s in %s: %s", text.Name(name), o.Ref, vars.whyUnknown(name)))
		v, set := vars.byName[name]
		o.unknownHash += v.unknownHash
		if !set {
			o.unknownHash, o.mayBeUnset = o.unknownHash+vars.unknownHash, append(o.mayBeUnset, name)
		}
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
		o.unknownHash += v.unknownHash
		if v.overridable != "" {
			o.variableNotes = text.AddLines(o.variableNotes, fmt.Sprintf("whether a later source overrides the variable %s: %s", text.Name(name), v.overridable))
		}
	}
}

// whyNeverFilled says why an object cannot get a new variable, or returns "". A Kustomization loads its variables before it applies anything.
func (p *Plan) whyNeverFilled(d draft) string {
	vars := p.variablesOf(d.owner)
	live, _ := p.before.Kustomization(d.owner.key)
	getsVariables := vars.substitutes && d.TakesVariables() && !d.owner.built
	isKnownToRun := live != nil && (p.hasCluster() || p.isRepository())
	if !getsVariables || !isKnownToRun {
		return ""
	}
	for _, own := range sourcesOfVariables(vars.kustomization) {
		if !p.isEdited(own) || !p.wasAppliedBy(own, "v1", d.owner.key) {
			continue
		}
		present := p.complete(p.load(vars.kustomization, nil, func(id source.ID) (*StoredSource, *desired, error) {
			if id == own.ID() {
				return p.presentSource(id)
			}
			return p.nextSource(id)
		}))
		first, err := d.Fill(present.known())
		if err == nil && len(first.Unset) > 0 {
			return fmt.Sprintf("it reads %s before it applies it, and so never gets the new variable %s; add that in a commit of its own", own, list(first.Unset))
		}
	}
	return ""
}
