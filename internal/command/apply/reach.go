package apply

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/values-watcher/values-watcher/internal/command/manifest"
	"github.com/values-watcher/values-watcher/internal/flux/gitops"
	"github.com/values-watcher/values-watcher/internal/flux/maker"
	"github.com/values-watcher/values-watcher/internal/flux/release"
	"github.com/values-watcher/values-watcher/internal/flux/values"
)

// This file judges each Kustomization as a whole: whether it can run, and whether the change reaches manifests that the input lacks.

var (
	// idleFields of a Kustomization say when and how it applies, and never what.
	idleFields = []string{"interval", "retryInterval", "timeout", "wait", "healthChecks", "healthCheckExprs", "dependsOn", "force", "prune", "deletionPolicy"}
	// builtFields show in what it applies, where that is known.
	builtFields = []string{
		"path", "sourceRef", "targetNamespace", "namePrefix", "nameSuffix", "patches", "components", "ignoreMissingComponents",
		"images", "buildMetadata", "commonMetadata", "postBuild",
	}
)

func (p *Plan) findReached() {
	for _, key := range p.kustomizationsAtStake() {
		ref := refOfKustomization(key)
		before, _ := p.before.Kustomization(key) // one that is unread counts as new
		after, _ := p.kustomization(key)
		if p.isGone(ref) {
			p.judgeDeleted(key, before)
			continue
		}
		if after != nil {
			p.judgeNeeds(before, after)
		}
		if p.failsToBuild(key) {
			continue
		}
		if why := p.whyReached(key, before, after); why != "" {
			p.reached[key] = why
			p.note("what %s applies: %s", Name(key), why)
		}
	}
}

// kustomizationsAtStake returns those in the input, those that apply a part of it, and those that may read something that it edits.
func (p *Plan) kustomizationsAtStake() []release.Key {
	keys, namespaces := map[release.Key]bool{}, map[string]bool{}
	for key := range p.contents {
		keys[key] = true
	}
	for _, o := range p.ordered {
		if o.owner.known() {
			keys[o.owner.key] = true
		}
	}
	for _, ref := range p.edits() {
		switch {
		case ref.Kind == manifest.KindKustomization:
			keys[ref.Key], namespaces[ref.Key.Namespace] = true, true
			namespaces[""] = namespaces[""] || p.isGone(ref)
		case gitops.IsSource(ref.Kind) && ref.Kind != gitops.KindHelmRepository && ref.Kind != gitops.KindChart:
			namespaces[""], namespaces[ref.Key.Namespace] = true, true
		case ref.HoldsKeys() || maker.GroupOf(ref.Kind) != "":
			namespaces[ref.Key.Namespace] = true
		}
	}
	for _, namespace := range slices.Sorted(maps.Keys(namespaces)) {
		if !namespaces[namespace] {
			continue
		}
		all, err := p.before.Kustomizations(namespace)
		if err != nil {
			p.unlisted[namespace] = err
		}
		for _, k := range all {
			keys[k.Key()] = true
		}
		if namespace == "" && err == nil {
			break
		}
	}
	return sortedKeys(keys)
}

// edits lists the objects that the change adds, edits or prunes.
func (p *Plan) edits() []manifest.Ref {
	refs := sortedRefs(p.gone)
	for _, o := range p.ordered {
		if !o.unchanged && !o.skipped && !p.isGone(o.Ref) {
			refs = append(refs, o.Ref)
		}
	}
	return refs
}

func (p *Plan) judgeDeleted(key release.Key, before *gitops.Resource) {
	if _, complete := p.before.Inventory(key); !complete && (before == nil || before.PrunesWhenDeleted()) {
		p.note("what goes with %s, which is pruned: what it has applied is not known, and any release among that is uninstalled", Name(key))
	}
}

// judgeNeeds refuses a Kustomization that loses its source, its variables or a dependency. Before is nil for a new one.
func (p *Plan) judgeNeeds(before, after *gitops.Resource) {
	by, from := owner{key: after.Key()}, manifest.Ref(after.Source())
	for _, ref := range append(sourcesOfVariables(after), from) {
		p.read[ref] = true
	}
	if p.isGone(from) {
		p.refuse(by, p.whyGone(from)+", which is its source")
	}
	if fault := p.variablesOf(by).fault; fault != "" && (before == nil || fault != p.variablesBefore(before).fault) {
		p.refuse(by, fault)
	}
	verdict := p.judgeDependencies(refOfKustomization(by.key), dependenciesOfKustomization(before), dependenciesOfKustomization(after))
	if fault := cmp.Or(verdict.lacks, verdict.cycle); fault != "" {
		p.refuseKustomization(by.key, "would wait for ever", fault)
	} else if verdict.doubt != "" {
		p.note("%s", verdict.doubt)
	}
}

// failsToBuild refuses a Kustomization whose folder does not build, and reports whether it is one.
func (p *Plan) failsToBuild(key release.Key) bool {
	c := p.contents[key]
	if c == nil || c.failure == "" {
		return false
	}
	old := p.earlierContent(key)
	k, _ := p.kustomization(key)
	isOld := old != nil && old.failure == c.failure
	switch {
	case isOld && c.assumed:
		c.failure, c.lacks, c.isHere = "", "no manifest defines its source, and it does not build from this repository", false
		return false
	case isOld && k != nil && k.Spec.Suspend:
		c.failure, c.lacks = "", "it is suspended, and does not build"
		return false
	}
	failure := c.failure
	if own := p.objects[refOfKustomization(key)]; own != nil && (&values.Substituted{Texts: own.fromSecrets}).Holds(failure) {
		failure = "the cause may quote a Secret"
	}
	if isOld {
		failure += "; it did not build before the change either"
	}
	p.refused[key] = fmt.Sprintf("%s does not build: %s", Name(key), failure)
	p.fail(p.refused[key])
	return true
}

func (p *Plan) earlierContent(key release.Key) *content {
	if p.earlier == nil || !p.hasAppliedEarlier(key) {
		return nil
	}
	return p.earlier.contents[key]
}

// whyReached says why the change may alter what a Kustomization applies in a way that the input does not show, or returns "".
func (p *Plan) whyReached(key release.Key, before, after *gitops.Resource) string {
	c := cmp.Or(p.contents[key], &content{lacks: "its manifests are not in the input"})
	edit := p.editOf(key, before, after, c)
	old := p.earlierContent(key)
	switch {
	case edit != "" && c.lacks != "":
		return edit + ", and " + c.lacks
	case edit != "":
		return edit
	case p.base != nil && before != nil && old != nil && old.failure != "" && c.lacks == "":
		return "it did not build before the change, so what it has applied is not known"
	case p.base != nil && old != nil && old.lacks != "" && c.lacks == "":
		return "before the change, " + old.lacks
	}
	return ""
}

// editOf names the edit that reaches a Kustomization, unless the input shows all that it does.
func (p *Plan) editOf(key release.Key, before, after *gitops.Resource, c *content) string {
	ref, isWhole := refOfKustomization(key), c.lacks == ""
	if after != nil && before == nil && p.applies(ref) != nil && !isWhole {
		return "it is new"
	}
	if fields := p.editedFieldsOf(ref, before, after, isWhole); len(fields) > 0 {
		return "the change edits its " + list(fields)
	}
	if after != nil && p.editsSource(manifest.Ref(after.Source()), c) {
		return "the change edits its source"
	}
	if own := p.applies(ref); own != nil && p.editsUnknownVariable(own) {
		return "a variable in it, whose value is not known, may be edited"
	}
	if isWhole {
		return ""
	}
	if before != nil && after != nil {
		was, is := p.variablesBefore(before), p.variablesOf(owner{key: key})
		if names := is.editedSince(was); len(names) > 0 {
			return "the change edits its variable " + list(names)
		} else if was.hidden != is.hidden {
			return "the change edits a source of its variables"
		}
	}
	return p.editOfFiles(key, c)
}

// editOfFiles is editOf for the files of the repository that a Kustomization reads, though its content is not all known.
func (p *Plan) editOfFiles(key release.Key, c *content) string {
	old := p.earlierContent(key)
	switch {
	case c.build == nil || !c.isHere:
		return ""
	case old == nil || old.build == nil:
		return "its files may be edited"
	case c.listed && old.build.Digest != c.build.Digest, !c.listed && old.build != c.build:
		return "the change edits its files"
	}
	return ""
}

// editedFieldsOf lists the edited fields of a Kustomization whose effect the input does not show.
func (p *Plan) editedFieldsOf(ref manifest.Ref, before, after *gitops.Resource, isWhole bool) []string {
	if before == nil || after == nil || !p.isEdited(ref) {
		return nil
	}
	known := slices.Clone(idleFields)
	// Manifests show the variables and the namespace of --kustomization, and the rest only if flux build has made them.
	if isWhole && (p.isRepository() || p.hasBuilt(ref.Key)) {
		known = append(known, builtFields...)
	} else if isWhole {
		known = append(known, "path", "postBuild", "targetNamespace", "commonMetadata")
	}
	if after.Spec.Suspend || p.hasCluster() && isWhole { // once it is resumed, it applies what only a cluster shows to be new
		known = append(known, "suspend")
	}
	if before.Spec.Decryption.Provider == "" || before.Spec.Decryption == after.Spec.Decryption && p.hasCluster() && !p.isRepository() {
		known = append(known, "decryption")
	}
	was, _ := p.before.Object(kustomizeVersion, ref)
	return editedFields(was, p.objects[ref].JSON, known...)
}

func (p *Plan) hasBuilt(key release.Key) bool {
	return slices.ContainsFunc(p.ordered, func(o *applied) bool { return o.owner == owner{key: key, built: true} })
}

// editsSource reports whether a Kustomization's source will serve something that the input does not show.
func (p *Plan) editsSource(ref manifest.Ref, c *content) bool {
	o := p.applies(ref)
	if o == nil || o.unchanged {
		return false
	}
	was, err := p.before.Object(o.APIVersion, ref)
	known := idleSourceFields
	if c.isHere {
		known = append(slices.Clone(known), "ignore", "sparseCheckout")
	}
	return err != nil || was != nil && len(editedFields(was, o.JSON, known...)) > 0
}
