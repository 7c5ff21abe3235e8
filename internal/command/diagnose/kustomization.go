package diagnose

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/fluxcd/pkg/apis/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/resourceversion"

	"github.com/values-watcher/values-watcher/internal/flux/gitops"
	"github.com/values-watcher/values-watcher/internal/flux/release"
	"github.com/values-watcher/values-watcher/internal/flux/source"
	"github.com/values-watcher/values-watcher/internal/flux/text"
)

// maxKustomizations bounds how many are read for one release.
const maxKustomizations = 32

// Kustomization is the part of one that the findings read.
type Kustomization struct {
	Metadata fluxMetadata `json:"metadata"`
	Spec     struct {
		Suspend    bool      `json:"suspend"`
		Interval   string    `json:"interval"`
		SourceRef  fluxRef   `json:"sourceRef"`
		Decryption *struct{} `json:"decryption"`
		PostBuild  struct {
			SubstituteFrom []fluxRef `json:"substituteFrom"`
		} `json:"postBuild"`
	} `json:"spec"`
	Status struct {
		Conditions []release.ObjectCondition `json:"conditions"`
		History    []struct {
			End      string `json:"lastReconciled"`
			Duration string `json:"lastReconciledDuration"`
			Status   string `json:"lastReconciledStatus"`
		} `json:"history"`
	} `json:"status"`
}

func (k *Kustomization) String() string { return "the Kustomization " + keyName(k.Metadata.key()) }

func (k *Kustomization) condition(conditionType string) release.ObjectCondition {
	return release.FindCondition(k.Status.Conditions, conditionType)
}

// pastApply reports whether its current run, or the last one, has applied its objects.
func (k *Kustomization) pastApply() bool {
	ready := k.condition(meta.ReadyCondition)
	return ready.Status == "True" || strings.HasPrefix(k.condition(meta.ReconcilingCondition).Message, "Running health checks") || ready.Reason == meta.HealthCheckFailedReason || ready.Reason == meta.PruneFailedReason
}

// lastApply returns when the last run began that has applied its objects, to within a second, or zero if that is not known.
func (k *Kustomization) lastApply() (began time.Time) {
	ready := k.condition(meta.ReadyCondition)
	// Ready turns Unknown as a run begins. Before Flux 2.7 there is no history, and the end of a run has to stand for its start.
	if k.pastApply() && (ready.Status == "Unknown" || len(k.Status.History) == 0) {
		return release.ParseTime(ready.LastTransitionTime)
	}
	for _, run := range k.Status.History {
		took, _ := time.ParseDuration(run.Duration)
		if at := release.ParseTime(run.End).Add(-took); run.Status != meta.ReconciliationFailedReason && at.After(began) {
			began = at
		}
	}
	return began
}

// hasRead reports whether a run that began after a write to a source has applied its objects.
func (k *Kustomization) hasRead(variables *metav1.ObjectMeta, written time.Time, writer string) bool {
	if gap := k.lastApply().Sub(written); gap.Abs() >= time.Second {
		return gap > 0
	}
	// A run that writes its own variables has built with the old ones. With the label, a second run follows at once.
	if by := source.AppliedBy(variables.Labels); by != nil && *by == k.Metadata.key() && writer == source.FluxWriter && !wakesFlux(variables) {
		return false
	}
	// Times are whole seconds. Within one, the order of the two writes in etcd is all there is to go by.
	order, err := resourceversion.CompareResourceVersion(k.Metadata.ResourceVersion, variables.ResourceVersion)
	return k.pastApply() && (err != nil || order > 0)
}

func wakesFlux(m *metav1.ObjectMeta) bool {
	return m.Labels[meta.LabelKeyWatch] == meta.LabelValueWatchEnabled
}

// appliers returns the Kustomizations that apply the release and its sources.
func (s *subject) appliers() (keys []release.Key) {
	add := func(key *release.Key) {
		if key != nil && !slices.Contains(keys, *key) && len(keys) < maxKustomizations {
			keys = append(keys, *key)
		}
	}
	add(s.rel.AppliedBy)
	for _, r := range s.view.With(source.Values) {
		add(r.Last.AppliedBy)
	}
	return keys
}

// lookAtVariables finds an edit of a substituteFrom source that a Kustomization has yet to read.
// It goes up through their parents, which can hand a variable down.
func (s *subject) lookAtVariables() (l look) {
	for i, keys := 0, s.appliers(); i < min(len(keys), maxKustomizations); i++ {
		k, err := s.cluster.Trail.Kustomization(keys[i])
		if err != nil {
			l.join(unread("the Kustomization "+keyName(keys[i]), err))
		}
		if k == nil {
			continue
		}
		if parent := source.AppliedBy(k.Metadata.Labels); parent != nil && !slices.Contains(keys, *parent) {
			keys = append(keys, *parent)
		}
		for _, ref := range k.Spec.PostBuild.SubstituteFrom {
			l.join(s.lookAtVariablesIn(k, source.ID{Kind: ref.Kind, Namespace: k.Metadata.Namespace, Name: ref.Name}))
		}
	}
	return l
}

func (s *subject) lookAtVariablesIn(k *Kustomization, id source.ID) look {
	variables, err := s.cluster.Trail.Metadata(id)
	if err != nil {
		return unread(fmt.Sprintf("whether %s has read the variables in %s", k, id), err)
	} else if variables == nil { // it is optional, or the Kustomization fails
		return look{}
	}
	written, writer := lastWrite(variables, source.AllKeys)
	if written.IsZero() || k.hasRead(variables, written, writer) {
		return look{}
	}
	f := Finding{
		Code:     VariablesNotApplied,
		Summary:  fmt.Sprintf("%s has not applied anything since %s, where it gets variables, was written", k, id),
		Detail:   "That was " + Age(written, s.cluster.Now) + " ago. If the release uses a variable that has changed, it still has the old value.",
		Commands: []string{s.commandOn("flux reconcile kustomization", k.Metadata.key())},
	}
	if k.Spec.Suspend {
		f.Stuck, f.Detail = true, f.Detail+" The Kustomization is suspended."
		f.Commands = []string{s.commandOn("flux resume kustomization", k.Metadata.key())}
		return found(f)
	}
	f.Detail += " The Kustomization reads them at the next commit, at its interval" + inBrackets(k.Spec.Interval) + ", or when asked."
	if !wakesFlux(variables) {
		f.Detail += " From Flux 2.7, the label " + meta.LabelKeyWatch + "=" + meta.LabelValueWatchEnabled + " on the source makes it do so at once."
	}
	return found(f)
}

// lookAtCommits finds what keeps new commits from the release and its sources.
func (s *subject) lookAtCommits() (l look) {
	for _, key := range s.appliers() {
		if k, _ := s.cluster.Trail.Kustomization(key); k != nil { // lookAtVariables has noted an error
			l.join(s.lookAtCommitsOf(k))
		}
	}
	return l
}

func (s *subject) lookAtCommitsOf(k *Kustomization) look {
	key, ready := k.Metadata.key(), k.condition(meta.ReadyCondition)
	applies := k.String() + ", which applies a source of the release,"
	if s.rel.AppliedBy != nil && *s.rel.AppliedBy == key {
		applies = k.String() + ", which applies the release,"
	}
	const effect = "Until that ends, no commit arrives through it."
	switch {
	case k.Spec.Suspend:
		return found(Finding{Code: CommitsBlocked, Summary: applies + " is suspended", Detail: effect, Commands: []string{s.commandOn("flux resume kustomization", key)}})
	case ready.Status != "False" || k.pastApply() || ready.Reason == meta.HealthCheckCanceledReason:
	// Each commit makes a Kustomization wait for its dependencies for a moment.
	case ready.Reason != meta.DependencyNotReadyReason || s.longerThan(release.ParseTime(ready.LastTransitionTime), patience):
		f := Finding{
			Code: CommitsBlocked, Stuck: true, Summary: applies + " is not Ready: " + text.Name(ready.Reason), Detail: effect,
			Commands: []string{s.commandOn(gitops.GetCommand(gitops.KindKustomization), key)},
		}
		s.quoteKustomization(&f, k)
		return found(f)
	}
	from := k.Spec.SourceRef.in(key.Namespace)
	repository, err := s.cluster.Trail.FluxSource(from)
	if err != nil {
		return unread("whether "+refName(from)+" fetches new commits", err)
	} else if repository == nil {
		return look{}
	}
	f := Finding{Code: CommitsBlocked, Summary: fmt.Sprintf("%s, which %s reads,", refName(from), k), Detail: effect}
	switch fetched := repository.ready(); {
	case repository.Spec.Suspend:
		f.Summary, f.Commands = f.Summary+" is suspended", []string{s.commandOn("flux resume "+gitops.Word(from.Kind), from.Key)}
	case fetched.Status == "False":
		f.Summary, f.Commands = f.Summary+" is not Ready: "+text.Name(fetched.Reason), []string{s.commandOn(gitops.GetCommand(from.Kind), from.Key)}
		f.Stuck, f.Detail = s.longerThan(release.ParseTime(fetched.LastTransitionTime), patience), effect+" The command shows why."
	default:
		return look{}
	}
	return found(f)
}

// quoteKustomization gives a finding the message of a Kustomization that fails. A failed
// build or apply can quote any of its objects, and we can redact only the release's own Secrets and its variables.
func (s *subject) quoteKustomization(f *Finding, k *Kustomization) {
	ready := k.condition(meta.ReadyCondition)
	beforeBuild := ready.Reason == meta.ArtifactFailedReason || ready.Reason == meta.DependencyNotReadyReason
	_, unknownVariables := s.substituted()
	handlesSecrets := k.Spec.Decryption != nil || strings.Contains(ready.Message, source.Secret) || unknownVariables != ""
	secrets, whole := s.secrets()
	switch {
	case s.ShowSecrets || beforeBuild:
		f.FluxMessage = text.ShortenMiddle(ready.Message, maxMessage)
	case whole && !handlesSecrets:
		f.FluxMessage = text.ShortenMiddle(redact(ready.Message, secrets, s.publicNames()...), maxMessage)
	default:
		f.Detail += " Its message is withheld, because it may quote a Secret; the command shows it, and so does --show-secrets."
	}
}

// fluxMetadata is the metadata of one of Flux's objects.
type fluxMetadata struct {
	Name            string            `json:"name"`
	Namespace       string            `json:"namespace"`
	ResourceVersion string            `json:"resourceVersion"`
	Labels          map[string]string `json:"labels"`
}

func (m *fluxMetadata) key() release.Key { return release.Key{Namespace: m.Namespace, Name: m.Name} }

// fluxRef is how one of Flux's objects names another.
type fluxRef struct {
	Kind      string `json:"kind"`
	Name      string `json:"name"`
	Namespace string `json:"namespace"`
}

// in resolves a reference that stands in a namespace.
func (r fluxRef) in(namespace string) gitops.Ref {
	return gitops.Ref{Kind: r.Kind, Key: release.Key{Namespace: cmp.Or(r.Namespace, namespace), Name: r.Name}}
}

func refName(ref gitops.Ref) string { return "the " + text.Name(ref.Kind) + " " + keyName(ref.Key) }
