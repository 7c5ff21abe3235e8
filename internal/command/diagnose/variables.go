package diagnose

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/fluxcd/pkg/apis/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/resourceversion"

	"github.com/values-watcher/values-watcher/internal/flux/gitops"
	"github.com/values-watcher/values-watcher/internal/flux/source"
	"github.com/values-watcher/values-watcher/internal/flux/text"
)

func variablesOf(k *gitops.Resource) (ids []source.ID) {
	for _, ref := range k.SubstituteFrom() {
		ids = append(ids, source.ID{Kind: ref.Kind, Namespace: k.Metadata.Namespace, Name: ref.Name})
	}
	return ids
}

// judgeVariables asks whether each Kustomization on the way has run since its substituteFrom sources were written. A parent can hand a variable down.
func judgeVariables(s *subject) LinkResult {
	mayHaveSome := func(st step) bool {
		hasSome := st.obj != nil && len(variablesOf(st.obj)) > 0
		return st.Kind == gitops.KindKustomization && (hasSome || st.err != nil)
	}
	return judgeSteps(s, "no Kustomization on the way has any", mayHaveSome, func(s *subject, st step) LinkResult {
		var judgements []LinkResult
		for _, id := range variablesOf(st.obj) {
			judgements = append(judgements, judgeVariablesIn(s, st, id))
		}
		return worst(judgements...)
	})
}

func judgeVariablesIn(s *subject, st step, id source.ID) LinkResult {
	k, name := st.obj, st.Describe()
	variables, err := s.cluster.Metadata(id)
	if err != nil {
		return s.unseen(fmt.Sprintf("whether %s has read the variables in %s", name, id), err)
	} else if variables == nil { // it is optional, or the Kustomization fails
		return right(id.String() + " does not exist")
	}
	written, writer := lastWrite(variables, source.AllKeys)
	if written.IsZero() || hasRead(k, variables, written, writer) {
		return right(name + " has read " + id.String())
	}
	f := Finding{
		Code:     VariablesNotApplied,
		Summary:  fmt.Sprintf("%s has not applied anything since %s, where it gets variables, was written", name, id),
		Detail:   "That was " + text.Age(written, s.Now) + " ago. If the release uses a variable that has changed, it still has the old value.",
		Commands: []string{s.CommandOn("flux reconcile kustomization", k.Key())},
	}
	if k.Spec.Suspend {
		f.Stuck, f.Summary, f.Commands = true, f.Summary+", and is suspended", []string{resumeStep(s, st)}
		return s.wrong(f)
	}
	f.Detail += " The Kustomization reads them at the next commit, at its interval" + inBrackets(k.Spec.Interval) + ", or when asked."
	if !wakesFlux(variables) {
		f.Detail += " From Flux 2.7, the label " + meta.LabelKeyWatch + "=" + meta.LabelValueWatchEnabled + " on the source makes it do so at once."
	}
	s.add(f)
	if s.Rel.Suspended {
		return failed(f.Summary + ", and the release is suspended")
	}
	return pending(f.Summary)
}

// hasRead reports whether a run of a Kustomization that began after a write to a source has applied its objects.
func hasRead(k *gitops.Resource, variables *metav1.ObjectMeta, written time.Time, writer string) bool {
	// Where the start of the run is not known, its end has to stand for that.
	gap := cmp.Or(k.LastApply()).Sub(written)
	if gap.Abs() >= time.Second {
		return gap > 0
	}
	// A run that writes its own variables has built with the old ones. With the label, a second run follows at once.
	by := source.AppliedBy(variables.Labels)
	ownWrite := by != nil && *by == k.Key() && writer == source.FluxWriter
	if ownWrite && !wakesFlux(variables) {
		return false
	}
	// Times are whole seconds. Within one, the order of the two writes in etcd is all there is to go by.
	order, err := resourceversion.CompareResourceVersion(k.Metadata.ResourceVersion, variables.ResourceVersion)
	return k.HasApplied() && (err != nil || order > 0)
}

func wakesFlux(m *metav1.ObjectMeta) bool {
	return m.Labels[meta.LabelKeyWatch] == meta.LabelValueWatchEnabled
}

// lastWrite returns the time of the latest write of a field manager that owns a key of a ConfigMap or a Secret.
// Kubernetes dates each manager's last write to the object, which may have been to another of its fields.
func lastWrite(m *metav1.ObjectMeta, key string) (last time.Time, manager string) {
	for i, write := range m.ManagedFields {
		keys := source.KeysWritten(&m.ManagedFields[i])
		owns := slices.Contains(keys, key) || key == source.AllKeys && len(keys) > 0
		if owns && write.Time != nil && write.Time.After(last) {
			last, manager = write.Time.Time, write.Manager
		}
	}
	return last, manager
}
