package apply

import (
	"bytes"
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/values-watcher/values-watcher/internal/command/manifest"
	"github.com/values-watcher/values-watcher/internal/command/preview"
	"github.com/values-watcher/values-watcher/internal/flux/gitops"
	"github.com/values-watcher/values-watcher/internal/flux/release"
)

// This file says whether all is known that may read an object.

// whyReadersUnknown says why something that is not in the report may read a source from a namespace, or from any for "".
func (p *Plan) whyReadersUnknown(ref manifest.Ref, namespace string) string {
	// A ResourceSet names an object in a field, in a template of YAML, or as NAMESPACE/NAME.
	spellings := []string{`"name":"` + ref.Key.Name + `"`, "name: " + ref.Key.Name + `\n`, "/" + ref.Key.Name + `"`}
	for _, o := range p.ofKind(kindResourceSet) {
		if containsAny(string(o.JSON), spellings) {
			return o.Describe() + " names it"
		}
	}
	if ref.HoldsKeys() && !p.isNew(ref) {
		if why := p.whyUsedOtherwise(ref); why != "" {
			return why
		}
	}
	err := cmp.Or(p.unlisted[namespace], p.unlisted[ref.Key.Namespace])
	switch {
	case p.read[ref], gitops.IsSource(ref.Kind) && p.isNew(ref):
		return ""
	case err != nil:
		return "whether a Kustomization reads it is not known: " + preview.WhyUnread(err)
	case !p.hasCluster() && p.whyInputIncomplete(namespace) != "":
		return "its readers are not in the input; " + p.whyInputIncomplete(namespace)
	}
	return ""
}

// copying are the annotations by which a ConfigMap or a Secret lets a controller copy it to other namespaces.
var copying = regexp.MustCompile(`/(reflection-allowed|replicate-to|replicate-to-matching|replication-allowed)"`)

// whyUsedOtherwise says how a ConfigMap or a Secret may matter besides as values or variables, or returns "".
func (p *Plan) whyUsedOtherwise(ref manifest.Ref) string {
	if o := p.objectAfter(ref); o != nil && copying.Match(o.JSON) {
		return "a controller copies it to other namespaces"
	}
	named := regexp.MustCompile(`Ref":\{("key":"[^"]*",)?"name":"` + regexp.QuoteMeta(ref.Key.Name) + `"\}`)
	for _, kind := range []string{gitops.KindRepository, gitops.KindOCI, gitops.KindHelmRepository, gitops.KindBucket, manifest.KindKustomization} {
		for _, o := range p.ofKind(kind) {
			if o.Key.Namespace == ref.Key.Namespace && named.Match(o.JSON) {
				return o.Describe() + " takes credentials or keys from it"
			}
		}
	}
	return ""
}

// mayGrantFlux reports whether an account, a role or a binding may be one with whose rights Helm runs.
func (p *Plan) mayGrantFlux(ref manifest.Ref) bool {
	o := p.objectAfter(ref)
	mayConcernFlux := ref.Key.Namespace == fluxNamespace || o == nil || bytes.Contains(o.JSON, []byte(fluxNamespace))
	impersonates := func(o *desired) bool { return fieldsOf(o.Release.HelmRelease)["serviceAccountName"] != 0 }
	return mayConcernFlux || !p.isRepository() || slices.ContainsFunc(p.ofKind(release.Kind), impersonates)
}

const kindResourceSet = gitops.KindResourceSet + ".fluxcd.controlplane.io"

// mayMake reports whether the templates of a ResourceSet name one of some kinds.
func mayMake(set *desired, kinds ...string) bool {
	spec := specOf(set.JSON)
	delete(spec, "dependsOn")
	return containsAny(fmt.Sprint(spec), kinds)
}

func containsAny(s string, parts []string) bool {
	return slices.ContainsFunc(parts, func(part string) bool { return strings.Contains(s, part) })
}

// markRead records that a release or a Kustomization reads some objects.
func (p *Plan) markRead(refs ...manifest.Ref) {
	for _, ref := range refs {
		p.read[ref] = true
	}
}

// whyInputIncomplete says, with no cluster, why a namespace may hold objects that the input lacks, or returns "". For "" it asks of all namespaces.
func (p *Plan) whyInputIncomplete(namespace string) string {
	if !p.isRepository() {
		return "only --path or a cluster shows all objects"
	}
	for _, key := range sortedKeys(p.coverage) {
		if p.isComplete(key) {
			continue
		}
		k, _ := p.kustomization(key)
		if k == nil || mayApplyTo(k, namespace) {
			return "not all is known of what " + DescribeKustomization(key) + " applies"
		}
	}
	for _, o := range p.ofKind(kindResourceSet) {
		if mayMake(o, release.Kind, manifest.KindKustomization) {
			return "what " + o.Describe() + " makes is not known"
		}
	}
	return ""
}

// mayApplyTo reports whether a Kustomization may put objects into a namespace of this cluster, or into any for "".
func mayApplyTo(k *gitops.Resource, namespace string) bool {
	target := k.Spec.TargetNamespace
	fits := namespace == "" || target == "" || target == namespace
	return fits && k.Spec.KubeConfig == nil
}
