package apply

import (
	"cmp"
	"maps"
	"slices"

	"github.com/values-watcher/values-watcher/internal/command/manifest"
	"github.com/values-watcher/values-watcher/internal/command/repository"
	"github.com/values-watcher/values-watcher/internal/flux/gitops"
	"github.com/values-watcher/values-watcher/internal/flux/release"
	"github.com/values-watcher/values-watcher/internal/flux/values"
)

// This file judges each Kustomization as a whole: whether it can run, and whether the change reaches manifests that the input lacks.

var (
	// operationalFields of a Kustomization say when and how it applies, and never what.
	operationalFields = []string{"interval", "retryInterval", "timeout", "wait", "healthChecks", "healthCheckExprs", "dependsOn", "force", "prune", "deletionPolicy"}
	// builtFields show in what it applies, where that is known.
	builtFields = slices.Concat(repository.BuildFields, []string{"path", "sourceRef", "commonMetadata", "postBuild"})
)

// checkKustomizations refuses each that cannot run, and notes each whose objects may change in ways that the input does not show.
func (p *Plan) checkKustomizations() {
	for _, key := range p.kustomizationsAtStake() {
		before, _ := p.before.Kustomization(key) // one that is unread counts as new
		after, _ := p.kustomization(key)
		if p.isPruned(refOfKustomization(key)) {
			p.checkDeleted(key, before)
			continue
		}
		if after != nil {
			p.checkReferences(before, after)
		}
		c := cmp.Or(p.coverage[key], &coverage{incomplete: "its manifests are not in the input"})
		if c.failure != "" {
			p.excuseOldFailure(key, after, c)
		}
		if c.failure != "" {
			p.refuseKustomization(key, "does not build", p.describeFailure(key, c))
		} else if why := p.whyReached(key, before, after, c); why != "" {
			p.reached[key] = why
			p.note("what %s applies: %s", DescribeKustomization(key), why)
		}
	}
}

// kustomizationsAtStake returns those in the input, those that apply a part of it, and those that may read something that it edits.
func (p *Plan) kustomizationsAtStake() []release.Key {
	keys, namespaces := map[release.Key]bool{}, map[string]bool{}
	for key := range p.coverage {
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
			if p.isPruned(ref) { // any other may depend on it
				namespaces[""] = true
			}
		case gitops.IsSource(ref.Kind) && ref.Kind != gitops.KindHelmRepository && ref.Kind != gitops.KindChart:
			namespaces[""], namespaces[ref.Key.Namespace] = true, true
		case givesKeys(ref):
			namespaces[ref.Key.Namespace] = true
		}
	}
	for _, namespace := range slices.Sorted(maps.Keys(namespaces)) {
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

// checkDeleted notes a pruned Kustomization that may take unknown objects with it. Before is nil if it could not be read.
func (p *Plan) checkDeleted(key release.Key, before *gitops.Resource) {
	_, complete := p.before.Inventory(key)
	mayPrune := before == nil || before.PrunesWhenDeleted()
	if mayPrune && !complete {
		p.note("what goes with %s, which is pruned: what it has applied is not known, and any release among that is uninstalled", DescribeKustomization(key))
	}
}

// checkReferences refuses a Kustomization that loses its source, its variables or a dependency. Before is nil for a new one.
func (p *Plan) checkReferences(before, after *gitops.Resource) {
	by, from := owner{key: after.Key()}, manifest.Ref(after.Source())
	p.markRead(append(sourcesOfVariables(after), from)...)
	if p.isPruned(from) {
		p.refuse(by, p.whyPruned(from)+", which is its source")
	}
	fault := p.variablesOf(by).fault
	if fault != "" && (before == nil || fault != p.variablesBefore(before).fault) {
		p.refuse(by, fault)
	}
	verdict := p.judgeDependencies(refOfKustomization(by.key), dependenciesOfKustomization(before), dependenciesOfKustomization(after))
	if fault := cmp.Or(verdict.missing, verdict.cycle); fault != "" {
		p.refuseKustomization(by.key, "would wait for ever", fault)
	} else if verdict.notChecked != "" {
		p.note("%s", verdict.notChecked)
	}
}

// excuseOldFailure takes a folder that failed before the change too for unknown, if Flux may never build it. K may be nil.
func (p *Plan) excuseOldFailure(key release.Key, k *gitops.Resource, c *coverage) {
	switch {
	case !p.failedEarlier(key, c):
	case c.assumed:
		c.failure, c.incomplete, c.inRepository = "", "no manifest defines its source, and it does not build from this repository", false
	case k != nil && k.Spec.Suspend:
		c.failure, c.incomplete = "", "it is suspended, and does not build"
	}
}

// describeFailure says why a folder does not build, in words that are safe to show.
func (p *Plan) describeFailure(key release.Key, c *coverage) string {
	failure := c.failure
	own := p.objects[refOfKustomization(key)]
	if own != nil && (&values.Substituted{Texts: own.fromSecrets}).Holds(failure) {
		failure = "the cause may quote a Secret"
	}
	if p.failedEarlier(key, c) {
		failure += "; it did not build before the change either"
	}
	return failure
}

// failedEarlier reports whether a folder had the same failure before the change.
func (p *Plan) failedEarlier(key release.Key, c *coverage) bool {
	old := p.earlierCoverage(key)
	return old != nil && old.failure == c.failure
}

func (p *Plan) earlierCoverage(key release.Key) *coverage {
	if p.earlier == nil || !p.hasAppliedEarlier(key) {
		return nil
	}
	return p.earlier.coverage[key]
}

// whyReached says why the change may alter what a Kustomization applies in a way that the input does not show, or returns "".
func (p *Plan) whyReached(key release.Key, before, after *gitops.Resource, c *coverage) string {
	edit := p.editOf(key, before, after, c)
	old := p.earlierCoverage(key)
	switch {
	case edit != "" && c.incomplete != "":
		return edit + ", and " + c.incomplete
	case edit != "":
		return edit
	case p.base == nil || old == nil || c.incomplete != "":
		return ""
	case before != nil && old.failure != "":
		return "it did not build before the change, so what it has applied is not known"
	case old.incomplete != "":
		return "before the change, " + old.incomplete
	}
	return ""
}

// editOf names the edit that reaches a Kustomization, unless the input shows all that it does.
func (p *Plan) editOf(key release.Key, before, after *gitops.Resource, c *coverage) string {
	ref, isComplete := refOfKustomization(key), c.incomplete == ""
	own := p.applies(ref)
	if own != nil && before == nil && !isComplete {
		return "it is new"
	}
	if fields := p.editedFieldsOf(ref, before, after, isComplete); len(fields) > 0 {
		return "the change edits its " + list(fields)
	}
	if after != nil && p.editsSource(manifest.Ref(after.Source()), c) {
		return "the change edits its source"
	}
	if own != nil && p.editsUnknownVariable(own) {
		return "a variable in it, whose value is not known, may be edited"
	}
	if isComplete {
		return ""
	}
	if before != nil && after != nil {
		was, is := p.variablesBefore(before), p.variablesOf(owner{key: key})
		if names := is.editedSince(was); len(names) > 0 {
			return "the change edits its variable " + list(names)
		} else if was.unknownHash != is.unknownHash {
			return "the change edits a source of its variables"
		}
	}
	return p.editOfFiles(key, c)
}

// editOfFiles is editOf for the files of the repository that a Kustomization reads, though its content is not all known.
func (p *Plan) editOfFiles(key release.Key, c *coverage) string {
	old := p.earlierCoverage(key)
	switch {
	case c.build == nil || !c.inRepository:
		return ""
	case old == nil || old.build == nil:
		return "its files may be edited"
	case c.hasObjects && old.build.Digest != c.build.Digest, !c.hasObjects && old.build != c.build:
		return "the change edits its files"
	}
	return ""
}

// editedFieldsOf lists the edited fields of a Kustomization whose effect the input does not show.
func (p *Plan) editedFieldsOf(ref manifest.Ref, before, after *gitops.Resource, isComplete bool) []string {
	if before == nil || after == nil || !p.isEdited(ref) {
		return nil
	}
	known := slices.Clone(operationalFields)
	// Manifests show the variables and the namespace of --kustomization, and the rest only if flux build has made them.
	if isComplete && (p.isRepository() || p.hasBuilt(ref.Key)) {
		known = append(known, builtFields...)
	} else if isComplete {
		known = append(known, "path", "postBuild", "targetNamespace", "commonMetadata")
	}
	if after.Spec.Suspend || p.hasCluster() && isComplete { // once it is resumed, it applies what only a cluster shows to be new
		known = append(known, "suspend")
	}
	mayBePatchedIn := p.hasCluster() && !p.isRepository() && before.Spec.Decryption == after.Spec.Decryption // by its parent
	if before.Spec.Decryption.Provider == "" || mayBePatchedIn {
		known = append(known, "decryption")
	}
	was, _ := p.before.Object(kustomizeVersion, ref)
	return editedFields(was, p.objects[ref].JSON, known...)
}

func (p *Plan) hasBuilt(key release.Key) bool {
	return slices.ContainsFunc(p.ordered, func(o *desired) bool { return o.owner == owner{key: key, built: true} })
}

// editsSource reports whether a Kustomization's source will serve something that the input does not show.
func (p *Plan) editsSource(ref manifest.Ref, c *coverage) bool {
	fields, err := p.editedSourceFields(p.objects[ref], c.inRepository)
	return err != nil || len(fields) > 0
}
