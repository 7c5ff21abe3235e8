package apply

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/values-watcher/values-watcher/internal/command/manifest"
	"github.com/values-watcher/values-watcher/internal/command/schema"
	"github.com/values-watcher/values-watcher/internal/flux/release"
)

// This file finds what Flux would refuse. One such object fails its whole Kustomization, so that nothing of the commit is applied.
// A fault that --base has too is not the change's: the cluster may run a Flux that takes it.

func (p *Plan) findFaults() {
	faults := make([][]string, len(p.ordered))
	for _, o := range p.ordered {
		p.variablesOf(o.owner) // this fills the cache, which the goroutines below only read
	}
	inParallel(len(p.ordered), func(i int) {
		o := p.ordered[i]
		isAccepted := p.hasCluster() && o.unchanged && p.isAsEarlier(o)
		if !isAccepted && !p.isPruned(refOfKustomization(o.owner.key)) {
			faults[i] = p.faultsOf(o)
		}
	})
	edited := p.editedKustomizations()
	for i, o := range p.ordered {
		for _, fault := range faults[i] {
			switch {
			case !p.hadFault(o, fault):
				o.refused = cmp.Or(o.refused, p.refuse(o.owner, fault))
			case !o.unchanged || edited[o.owner.key]:
				p.note("whether Flux applies the change, for a fault that is older: %s", fault)
			}
		}
	}
	for _, d := range p.drafts {
		o := p.filled[d]
		if o.variableFault != "" || o.unchanged {
			continue
		}
		if why := p.whyNeverFilled(d); why != "" {
			o.refused = p.refuse(o.owner, fmt.Sprintf("%s: %s", o.Ref, why))
		}
	}
	for _, o := range p.unnamed {
		if o.variableFault != "" && p.isSureOfVariables(o) {
			p.refuse(o.owner, fmt.Sprintf("a %s: %s", o.BareKind(), o.variableFault))
		}
	}
	p.findBadNamespaces()
}

// refuse records a fault, and returns it as it is reported.
func (p *Plan) refuse(by owner, fault string) string {
	if by.known() {
		return p.refuseKustomization(by.key, "would fail", fault)
	}
	p.fail(fault)
	return fault
}

// refuseKustomization is refuse with other words for what becomes of the Kustomization.
func (p *Plan) refuseKustomization(key release.Key, outcome, fault string) string {
	message := fmt.Sprintf("%s %s: %s", DescribeKustomization(key), outcome, fault)
	p.refused[key] = cmp.Or(p.refused[key], message)
	p.fail(message)
	return message
}

func (p *Plan) faultsOf(o *desired) (faults []string) {
	if o.variableFault != "" && p.isSureOfVariables(o) {
		faults = append(faults, fmt.Sprintf("%s: %s", o.Ref, o.variableFault))
	}
	if o.skipped {
		return faults
	}
	if o.Source != nil {
		faults = append(faults, p.sourceFaults(o)...)
	}
	needsNamespace := o.IsModelled() && o.Kind != "ClusterExternalSecret"
	isBuiltInFull := p.isRepository() && o.owner.key.Namespace != "" // a root that no manifest defines may have a targetNamespace
	if needsNamespace && isBuiltInFull && o.Metadata.Namespace == "" {
		faults = append(faults, fmt.Sprintf("%s has no namespace; set one, or a targetNamespace on its Kustomization", o.Ref))
	}
	if schema.Knows(o.APIVersion, o.Kind) {
		refusals, unchecked := p.options.Schema.Check(o.APIVersion, o.Kind, o.JSON)
		for _, refusal := range refusals {
			faults = append(faults, fmt.Sprintf("%s: %s", o.Ref, refusal))
		}
		o.schemaNotes = unchecked
	}
	return faults
}

// hadFault reports whether an object has the same fault in --base.
func (p *Plan) hadFault(o *desired, fault string) bool {
	if p.base == nil || p.base.objects[o.Ref] == nil {
		return false
	}
	old := p.base.objects[o.Ref]
	isOldVariableFault := old.variableFault != "" && old.variableFault == o.variableFault && strings.HasSuffix(fault, o.variableFault)
	return slices.Contains(p.base.faultsOf(old), fault) || isOldVariableFault
}

// editedKustomizations returns those that have something to apply or to prune.
func (p *Plan) editedKustomizations() map[release.Key]bool {
	edited := map[release.Key]bool{}
	for _, o := range p.ordered {
		if !o.unchanged && o.owner.known() {
			edited[o.owner.key] = true
		}
	}
	for _, why := range p.pruned {
		edited[why.by] = true
	}
	return edited
}

// findBadNamespaces fails a new setting of ours on a Namespace that cannot be read.
func (p *Plan) findBadNamespaces() {
	for _, o := range p.ofKind(manifest.KindNamespace) {
		var was manifest.Metadata
		if live, _ := p.live(o.APIVersion, o.Ref); live != nil {
			was = live.Metadata.Metadata
		}
		problems := func(m manifest.Metadata) []release.BadSetting {
			return release.NewNamespace(o.Key.Name, m.Labels, m.Annotations).Problems
		}
		for _, problem := range newProblems(was, o.Metadata, problems) {
			p.fail(problem)
		}
	}
}

// newProblems returns the messages of our settings that the change sets and that cannot be read.
func newProblems(was, is manifest.Metadata, problems func(manifest.Metadata) []release.BadSetting) (messages []string) {
	old := problems(was)
	for _, problem := range problems(is) {
		value := is.Labels[problem.Key] + is.Annotations[problem.Key]
		isOld := slices.Contains(old, problem) && value == was.Labels[problem.Key]+was.Annotations[problem.Key]
		if !isOld && !manifest.IsUnknown(value) {
			messages = append(messages, problem.Message)
		}
	}
	return messages
}
