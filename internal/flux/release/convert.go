package release

import (
	"cmp"
	"strings"
	"time"
	"unique"

	"github.com/fluxcd/pkg/apis/meta"

	"github.com/values-watcher/values-watcher/internal/flux/source"
	"github.com/values-watcher/values-watcher/internal/flux/text"
)

// This file makes a Release, which the watcher keeps, of a HelmRelease, which it only decodes.

const (
	// defaultTimeout is Flux's default for spec.timeout.
	defaultTimeout   = 5 * time.Minute
	maxEventMetadata = 8 << 10
	eventPrefix      = "event.toolkit.fluxcd.io/"
)

// Release keeps what the rules read and drops the rest.
func (o *HelmRelease) Release() *Release {
	m, spec := &o.Metadata, &o.Spec
	step, stepTimeout := parseStep(o.Condition(meta.ReconcilingCondition).Message)
	r := &Release{
		Key:             Key{Namespace: shared(m.Namespace), Name: m.Name},
		Version:         shared(strings.TrimPrefix(o.APIVersion, Group+"/")),
		UID:             m.UID,
		ResourceVersion: m.ResourceVersion,
		Generation:      m.Generation,
		Deleting:        m.DeletionTimestamp != "",
		Policy:          ParsePolicy(m.Namespace, m.Labels, m.Annotations),
		Tokens:          Tokens{clip(m.Annotations[RequestedAt]), clip(m.Annotations[ForceAt]), clip(m.Annotations[ResetAt])},
		State:           m.Annotations[StateAnnotation],
		Suspended:       spec.Suspend,
		Timeout:         firstDuration(spec.Timeout),
		ActionTimeout:   firstDuration(stepTimeout, spec.timeoutOf(step), spec.Timeout),
		Shard:           m.Labels[ShardLabel],
		AppliedBy:       source.AppliedBy(m.Labels),
		Chart:           o.chartObject(),
		EventMetadata:   eventMetadata(m.Annotations),
		Inline:          spec.Values,
		Rendering:       o.rendering(),
		TargetNamespace: shared(o.TargetNamespace()),
		ValuesFrom:      spec.ValuesFrom,
		KubeConfig:      o.kubeConfigUses(),
		Install:         spec.Install.failurePolicy(true),
		Upgrade:         spec.Upgrade.failurePolicy(spec.Upgrade.Remediation.Strategy == "uninstall"),
		Status:          o.status(step),
		excess:          spec.excess,
	}
	if problem := r.Excess().Settings; problem.Message != "" {
		r.Policy.Problems = append(r.Policy.Problems, problem)
	}
	if r.State == stateNotKept {
		r.Policy.Problems = append(r.Policy.Problems, stateLeftOut)
	}
	r.Policy.Namespace = o.Namespace
	if o.Gate.Scope != nil { // a gate covers only what its watcher watches, whichever flags a command was given
		r.Policy.Watch = new(true)
	}
	for _, dep := range spec.DependsOn {
		r.DependsOn = append(r.DependsOn, Key{Namespace: clip(cmp.Or(dep.Namespace, m.Namespace)), Name: clip(dep.Name)})
		r.HasReadyExpr = r.HasReadyExpr || dep.ReadyExpr != ""
	}
	o.readGate(r)
	return r
}

// shared returns a copy of a word that thousands of releases have in common, and can share.
func shared(word string) string { return unique.Make(clip(word)).Value() }

// clip is for every free text that a Release keeps: a tenant can make one a megabyte long.
func clip(word string) string { return text.Clip(word) }

// eventMetadata returns the annotations that Flux's controllers add to an object's events, if they are of a sane size.
func eventMetadata(annotations map[string]string) (metadata map[string]string) {
	size := 0
	for key, value := range annotations {
		if !strings.HasPrefix(key, eventPrefix) {
			continue
		}
		size += len(key) + len(value)
		if size > maxEventMetadata {
			return nil
		}
		if metadata == nil {
			metadata = map[string]string{}
		}
		metadata[key] = value
	}
	return metadata
}

func (o *HelmRelease) kubeConfigUses() []source.Use {
	var uses []source.Use
	add := func(kind, name string, keys ...string) {
		for _, key := range keys {
			id := source.ID{Kind: kind, Namespace: o.Metadata.Namespace, Name: clip(name)}
			uses = append(uses, source.Use{ID: id, Key: clip(key), Role: source.KubeConfig})
		}
	}
	if ref := o.Spec.KubeConfig.SecretRef; ref != nil && ref.Key != "" {
		add(source.Secret, ref.Name, ref.Key)
	} else if ref != nil {
		add(source.Secret, ref.Name, "value", "value.yaml") // the keys that Flux tries
	}
	if ref := o.Spec.KubeConfig.ConfigMapRef; ref != nil {
		add(source.ConfigMap, ref.Name, source.AllKeys)
	}
	return uses
}

func (o *HelmRelease) status(step Step) Status {
	s := &o.Status
	condition := func(conditionType string) Condition {
		c := o.Condition(conditionType)
		return Condition{Status: shared(c.Status), Reason: shared(c.Reason), Since: ParseTime(c.LastTransitionTime)}
	}
	testFailed := o.Condition(TestSuccessCondition).Status == "False" && !o.Spec.Test.IgnoreFailures
	readyStep, _ := parseStep(o.Condition(meta.ReadyCondition).Message)
	chartDigest := s.LastAttemptedRevisionDigest[strings.LastIndex(s.LastAttemptedRevisionDigest, "@")+1:] // a tag may stand before it
	status := Status{
		ObservedGeneration:  s.ObservedGeneration,
		AttemptedGeneration: s.LastAttemptedGeneration,
		AttemptedDigest:     clip(s.LastAttemptedConfigDigest),
		AttemptedChart:      clip(s.LastAttemptedRevision + s.LastAttemptedRevisionDigest),
		ChartRevision:       shared(cmp.Or(chartDigest, PlainVersion(s.LastAttemptedRevision))),
		AnnouncesUpgrade:    readyStep == StepUpgrade,
		Handled:             Tokens{clip(s.LastHandledReconcileAt), clip(s.LastHandledForceAt), clip(s.LastHandledResetAt)},
		Ready:               condition(meta.ReadyCondition),
		Stalled:             condition(meta.StalledCondition),
		Reconciling:         condition(meta.ReconcilingCondition),
		Failures:            s.Failures,
		InstallFailures:     s.InstallFailures,
		UpgradeFailures:     s.UpgradeFailures,
		Step:                step,
		LastAction:          actions[s.LastAttemptedReleaseAction],
		LastActionFailed:    o.Condition(ReleasedCondition).Status == "False" || testFailed,
		TimesActions:        s.LastAttemptedReleaseActionDuration != "",
	}
	o.readHistory(&status)
	return status
}
