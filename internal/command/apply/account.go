package apply

import (
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/values-watcher/values-watcher/internal/command/manifest"
	"github.com/values-watcher/values-watcher/internal/command/preview"
	"github.com/values-watcher/values-watcher/internal/flux/gitops"
	"github.com/values-watcher/values-watcher/internal/flux/maker"
	"github.com/values-watcher/values-watcher/internal/flux/release"
	"github.com/values-watcher/values-watcher/internal/flux/source"
)

// Each object that the change adds, edits or prunes is modelled, known not to matter to a release, or noted here as not checked.

// harmless has the kinds that no release reads, and that can neither start nor stop an action of Helm: by name, or by a whole API group.
var harmless = strings.Fields(`
	Service Endpoints Pod
	apps batch autoscaling policy networking.k8s.io discovery.k8s.io scheduling.k8s.io storage.k8s.io snapshot.storage.k8s.io
	gateway.networking.k8s.io gateway.envoyproxy.io traefik.io networking.istio.io externaldns.k8s.io metallb.io
	monitoring.coreos.com operator.victoriametrics.com grafana.integreatly.org keda.sh autoscaling.k8s.io flagger.app
	cert-manager.io volsync.backube velero.io
	notification.toolkit.fluxcd.io image.toolkit.fluxcd.io`)

// rights has the kinds that say what an account may do.
var rights = strings.Fields("ServiceAccount rbac.authorization.k8s.io")

// harmlessIfNew has the kinds of which a new object is harmless, though an edit or a deletion may not be.
var harmlessIfNew = slices.Concat(rights, strings.Fields("CustomResourceDefinition.apiextensions.k8s.io PersistentVolumeClaim PersistentVolume"))

func isAmong(ref manifest.Ref, kinds []string) bool {
	_, group, _ := strings.Cut(ref.Kind, ".")
	return slices.Contains(kinds, ref.Kind) || slices.Contains(kinds, group)
}

func isHarmless(ref manifest.Ref) bool { return isAmong(ref, harmless) }

// isMaker reports whether a controller makes Secrets for an object, as for an ExternalSecret.
func isMaker(ref manifest.Ref) bool { return maker.GroupOf(ref.Kind) != "" }

// account notes each edit that nothing has modelled. It runs once the releases have been looked at.
func (p *Plan) account() {
	for _, ref := range p.edits() {
		if why := p.whyNotUnderstood(ref); why != "" {
			p.note("what %s, which %s, does to a release: %s", ref.Describe(), p.fateOf(ref), why)
		}
		if !p.isPruned(ref) {
			p.noteOpenQuestions(p.objects[ref])
		}
	}
	for _, ref := range sortedRefs(p.moved) {
		if ref.Kind == manifest.KindKustomization || ref.Kind == manifest.KindNamespace {
			p.note("whether %s is deleted with all that it holds: %s", ref.Describe(), p.whyMoved(ref))
		}
	}
	p.noteUnnamed()
	p.noteUnbuilt()
	p.noteLeftOut()
	p.noteStrayFiles()
}

func (p *Plan) fateOf(ref manifest.Ref) string {
	if p.isPruned(ref) {
		return "is pruned"
	}
	live, err := p.live(p.objects[ref].APIVersion, ref)
	switch {
	case err != nil:
		return "cannot be compared (" + preview.WhyUnread(err) + ")"
	case live == nil:
		return "is new"
	}
	return "is edited"
}

func (p *Plan) isNew(ref manifest.Ref) bool {
	o := p.objects[ref]
	if o == nil {
		return false
	}
	live, err := p.live(o.APIVersion, ref)
	return live == nil && err == nil
}

func (p *Plan) whyMoved(ref manifest.Ref) string {
	return fmt.Sprintf("it moves from %s, which prunes it if that runs first; turn off its prune in an earlier commit", DescribeKustomization(p.moved[ref]))
}

// whyNotUnderstood says why an edit may do more to a release than the report shows, or returns "".
func (p *Plan) whyNotUnderstood(ref manifest.Ref) string {
	switch {
	case ref.Kind == release.Kind, ref.Kind == manifest.KindKustomization, isHarmless(ref):
		return ""
	case ref.Kind == manifest.KindNamespace && p.isPruned(ref):
		return "all in it is deleted, also the volume claims that no chart has"
	case ref.Kind == manifest.KindNamespace, isAmong(ref, harmlessIfNew) && p.isNew(ref):
		return ""
	case p.pruned[ref].with.Kind == manifest.KindNamespace:
		return "" // the Namespace is noted
	case ref.Kind == manifest.KindGenerator && p.isRepository():
		return p.whyNotGenerated()
	case ref.HoldsKeys():
		return p.whyReadersUnknown(ref, ref.Key.Namespace)
	case gitops.IsSource(ref.Kind):
		return p.whyReadersUnknown(ref, "")
	case isMaker(ref):
		return p.whyMadeUnknown(ref)
	case isAmong(ref, rights) && !p.mayGrantFlux(ref):
		return ""
	}
	return "diff does not model that kind"
}

// whyNotGenerated says why the builds may not show what an edited ArtifactGenerator does, or returns "".
func (p *Plan) whyNotGenerated() string {
	for _, key := range sortedKeys(p.coverage) {
		k, _ := p.kustomization(key)
		isGenerated := k != nil && k.Spec.SourceRef.Kind == gitops.KindExternal
		isUncertain := p.coverage[key].incomplete != "" || p.coverage[key].assumed
		if isGenerated && isUncertain {
			return "the source of " + DescribeKustomization(key) + " is not known"
		}
	}
	return ""
}

// whyMadeUnknown says why not all is known that reads the Secrets of a maker, or returns "".
func (p *Plan) whyMadeUnknown(ref manifest.Ref) string {
	made, err := madeFor(ref, p.object)
	if err != nil {
		return preview.WhyUnread(err)
	}
	for _, id := range made {
		if why := p.whyReadersUnknown(manifest.RefOf(id), id.Namespace); why != "" {
			return why
		}
	}
	return ""
}

// madeFor returns the Secrets that a maker asks for, in whichever version its kind is served.
func madeFor(ref manifest.Ref, read objectReader) ([]source.ID, error) {
	apiVersion := maker.GroupOf(ref.Kind) + "/any"
	object, err := read(apiVersion, ref)
	return maker.Makes(apiVersion, ref.Kind, ref.Key.Namespace, object), err
}

// noteOpenQuestions notes what may fail the Kustomization of an edited object, or keep it from applying the edit.
func (p *Plan) noteOpenQuestions(o *desired) {
	for _, what := range o.schemaNotes {
		p.note("%s: %s", o.Describe(), what)
	}
	if o.disputed && o.Kind != manifest.KindNamespace && !isHarmless(o.Ref) {
		p.note("which content %s gets: %s and %s both apply it, and do not agree", o.Describe(), DescribeKustomization(o.owner.key), DescribeKustomization(o.others[0]))
	}
	if p.read[o.Ref] || o.Release != nil {
		p.noteIgnoreRules(o)
		return // its variables are listed with the release
	}
	old := p.earlierObject(o.Ref)
	usesNewVariable := slices.ContainsFunc(o.mayBeUnset, func(name string) bool { return old == nil || !slices.Contains(old.mayBeUnset, name) })
	// A harmless object is not compared with the cluster, so without an earlier commit it may well be unchanged.
	isUncompared := p.hasCluster() && p.earlier == nil && isHarmless(o.Ref)
	if o.owner.known() && usesNewVariable && !isUncompared {
		p.note("%s", o.variableNotes[0])
	}
}

// noteIgnoreRules notes an object of which its Kustomization may leave some fields as they are.
func (p *Plan) noteIgnoreRules(o *desired) {
	var k struct {
		Spec struct {
			Ignore []struct {
				Target struct {
					Kind string `json:"kind"`
				} `json:"target"`
			} `json:"ignore"`
		} `json:"spec"`
	}
	encoded, _ := p.object(kustomizeVersion, refOfKustomization(o.owner.key)) // one that is unread is noted as such
	_ = json.Unmarshal(encoded, &k)
	for _, rule := range k.Spec.Ignore {
		if fits, _ := regexp.MatchString(rule.Target.Kind, o.Kind); fits {
			p.note("which edits of %s Flux applies: %s has ignore rules", o.Describe(), DescribeKustomization(o.owner.key))
		}
	}
}
