package diagnose

import (
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/fluxcd/pkg/apis/meta"

	"github.com/values-watcher/values-watcher/internal/flux/gitops"
	"github.com/values-watcher/values-watcher/internal/flux/release"
	"github.com/values-watcher/values-watcher/internal/flux/source"
	"github.com/values-watcher/values-watcher/internal/flux/text"
)

// maxUpstream bounds how many objects are followed for one release.
const maxUpstream = 64

// resourceSetLabel begins the labels by which flux-operator names the ResourceSet that has made an object.
const resourceSetLabel = "resourceset.fluxcd.controlplane.io/"

const errAbsent text.OutOfReach = "it does not exist in this cluster"

// step is one object that a commit passes on its way to the release.
type step struct {
	gitops.Ref
	apiVersion string
	// role completes "which ...", as in "applies the release".
	role string
	// direct means that no Kustomization stands between it and the release.
	direct bool
	// unmade means that the Secret which it is to make does not exist.
	unmade bool
	// obj is nil if it does not exist, or if err says why it could not be read.
	obj *gitops.Resource
	err error
}

// String returns the beginning of a sentence about it.
func (st step) String() string { return st.Describe() + ", which " + st.role + "," }

// question returns what goes unchecked if it cannot be read.
func (st step) question() string {
	if st.Key.Name == "" {
		return "whether some " + st.Kind + " " + st.role
	}
	return st.Describe()
}

// route collects the steps.
type route struct {
	s     *subject
	steps []step
	// sources has the ConfigMaps and Secrets that have been followed.
	sources map[source.ID]bool
}

// walkUpstream follows one rule from the release, its sources and its chart: whatever has made an object on the way, or is read by one, is on the way too.
func walkUpstream(s *subject) []step {
	r := &route{s: s, sources: map[source.ID]bool{}}
	r.addMakers(&metav1.ObjectMeta{Namespace: s.Rel.Key.Namespace, Labels: s.Object.Metadata.Labels}, "the release", true)
	for _, reading := range s.View {
		r.addMakersOfSource(reading.ID, true)
	}
	for _, ref := range chartObjects(s) {
		// A HelmRepository or a Bucket names no version, so no edit of the release's chart passes through it.
		namesVersion := ref.Kind != gitops.KindHelmRepository && ref.Kind != gitops.KindBucket
		obj, _ := s.cluster.Object("", ref) // judgeChart tells of an error
		if obj != nil && namesVersion {
			r.addMakers(&obj.Metadata, ref.Describe(), false)
			r.addGenerator(ref, obj)
		}
	}
	for i := 0; i < len(r.steps); i++ {
		st := &r.steps[i]
		if st.err == nil {
			st.obj, st.err = s.cluster.Object(st.apiVersion, st.Ref)
		}
		if st.obj != nil {
			r.addInputs(*st)
		}
	}
	return r.steps
}

func (r *route) add(st step) {
	itself := st.Kind == release.Kind && st.Key == r.s.Rel.Key
	known := slices.ContainsFunc(r.steps, func(old step) bool { return old.Ref == st.Ref })
	switch {
	case itself || known:
	case len(r.steps) == maxUpstream:
		r.s.skip("some of the objects that lead to it: there are too many")
	default:
		r.steps = append(r.steps, st)
	}
}

// addMakers adds an object's owners, and those whose labels it has.
func (r *route) addMakers(m *metav1.ObjectMeta, what string, direct bool) {
	for _, owner := range m.OwnerReferences {
		r.add(step{Ref: ownerRef(owner, m.Namespace), apiVersion: owner.APIVersion, role: "makes " + what, direct: direct})
	}
	set := release.Key{Namespace: m.Labels[resourceSetLabel+"namespace"], Name: m.Labels[resourceSetLabel+"name"]}
	if set.Name != "" {
		r.add(step{Ref: gitops.Ref{Kind: gitops.KindResourceSet, Key: set}, role: "makes " + what, direct: direct})
	}
	if by := source.AppliedBy(m.Labels); by != nil {
		r.add(step{Ref: gitops.Ref{Kind: gitops.KindKustomization, Key: *by}, role: "applies " + what, direct: direct})
	}
	if by := source.RenderedBy(m.Labels); by != nil {
		r.add(step{Ref: gitops.Ref{Kind: release.Kind, Key: *by}, role: "renders " + what, direct: direct})
	}
}

func ownerRef(owner metav1.OwnerReference, namespace string) gitops.Ref {
	return gitops.Reference{Kind: owner.Kind, Name: owner.Name}.In(namespace)
}

func (r *route) addMakersOfSource(id source.ID, direct bool) {
	if r.sources[id] {
		return
	}
	r.sources[id] = true
	m, err := r.s.cluster.Metadata(id)
	if err != nil {
		if !apierrors.IsForbidden(err) { // of a refusal, the link that needs the source tells
			r.add(step{Ref: gitops.Reference{Kind: id.Kind, Name: id.Name}.In(id.Namespace), apiVersion: "v1", err: err})
		}
		return
	}
	if m != nil {
		r.addMakers(m, id.String(), direct)
	}
	if maker := findMaker(r.s, id, m); maker.Kind != "" {
		maker.direct = direct
		r.add(maker)
	}
}

// findMaker returns a source's owner. For a Secret that has none, or does not exist, it searches the kinds that make Secrets.
// The step is zero if there is no maker, and has an error in place of a name if a kind could not be searched.
func findMaker(s *subject, id source.ID, m *metav1.ObjectMeta) step {
	var owner metav1.OwnerReference
	var err error
	switch {
	case m != nil && len(m.OwnerReferences) > 0:
		owner = m.OwnerReferences[0]
	case id.Kind == source.Secret && !writtenByFlux(m):
		owner, err = s.cluster.MakerOf(id)
	}
	return step{Ref: ownerRef(owner, id.Namespace), apiVersion: owner.APIVersion, role: "makes " + id.String(), unmade: m == nil, err: err}
}

func writtenByFlux(m *metav1.ObjectMeta) bool {
	if m == nil {
		return false
	}
	_, writer := lastWrite(m, source.AllKeys)
	return writer == source.FluxWriter || writer == source.HelmWriter
}

// addGenerator adds what an ExternalArtifact names as its maker.
func (r *route) addGenerator(ref gitops.Ref, obj *gitops.Resource) {
	if ref.Kind == gitops.KindExternal && obj.Spec.SourceRef.APIVersion != "" {
		r.add(step{Ref: obj.Source(), apiVersion: obj.Spec.SourceRef.APIVersion, role: "makes " + ref.Describe()})
	}
}

// addInputs adds what an object on the way is made by, and what it reads.
func (r *route) addInputs(st step) {
	r.addMakers(&st.obj.Metadata, st.Describe(), st.direct && st.Kind != gitops.KindKustomization)
	r.addGenerator(st.Ref, st.obj)
	switch st.Kind {
	case release.Kind:
		if parent := r.s.cluster.Release(st.Key).Release; parent != nil {
			for _, use := range parent.Uses() {
				r.addMakersOfSource(use.ID, st.direct)
			}
		}
	case "ArtifactGenerator":
		for _, from := range st.obj.Spec.Sources {
			r.add(step{Ref: from.In(st.Key.Namespace), role: st.Describe() + " reads"})
		}
	case gitops.KindKustomization:
		if from := st.obj.Source(); gitops.IsSource(from.Kind) {
			r.add(step{Ref: from, role: st.Describe() + " reads"})
		}
		for _, id := range variablesOf(st.obj) {
			r.addMakersOfSource(id, false)
		}
		// A dependency is on the way only while it keeps a commit back.
		_, behind := fetchedFor(r.s, st.obj)
		if behind && st.obj.Ready().Reason == meta.DependencyNotReadyReason {
			for _, dependency := range st.obj.Spec.DependsOn {
				dependency.Kind = gitops.KindKustomization
				r.add(step{Ref: dependency.In(st.Key.Namespace), role: st.Describe() + " waits for"})
			}
		}
	case gitops.KindResourceSet:
		for _, input := range st.obj.Spec.InputsFrom {
			input.Kind = gitops.KindInputProvider
			if input.Name != "" { // else it selects some by their labels
				r.add(step{Ref: input.In(st.Key.Namespace), role: st.Describe() + " reads", direct: st.direct})
			}
		}
	}
}

// appliers returns the nearest Kustomizations on the way.
func appliers(s *subject) (refs []gitops.Ref) {
	for _, st := range s.upstream() {
		if st.Kind == gitops.KindKustomization && st.direct {
			refs = append(refs, st.Ref)
		}
	}
	return refs
}

// judgeSteps judges the chosen steps. If there is no such step, the link is right, with the message none.
func judgeSteps(s *subject, none string, chosen func(step) bool, judge func(*subject, step) LinkResult) LinkResult {
	var judgements []LinkResult
	for _, st := range s.upstream() {
		switch {
		case !chosen(st):
		case st.err != nil:
			judgements = append(judgements, s.unseen(st.question(), st.err))
		default:
			judgements = append(judgements, judge(s, st))
		}
	}
	if len(judgements) == 0 {
		return right(none)
	}
	return worst(judgements...)
}
