package release

import (
	"cmp"
	"encoding/json"
	"strings"
	"time"
	"unique"

	"github.com/fluxcd/pkg/apis/meta"
	"k8s.io/apimachinery/pkg/types"

	"github.com/values-watcher/values-watcher/internal/flux/source"
	"github.com/values-watcher/values-watcher/internal/flux/text"
)

const (
	// defaultTimeout is Flux's default for spec.timeout.
	defaultTimeout   = 5 * time.Minute
	maxEventMetadata = 8 << 10
	eventPrefix      = "event.toolkit.fluxcd.io/"
)

// HelmRelease is the part of a HelmRelease's JSON that we decode. The three API
// versions agree on these fields. Times and durations are strings, so that one
// odd value cannot fail the decoding of a whole list.
type HelmRelease struct {
	APIVersion string `json:"apiVersion"`
	Metadata   struct {
		Name              string            `json:"name"`
		Namespace         string            `json:"namespace"`
		UID               types.UID         `json:"uid"`
		ResourceVersion   string            `json:"resourceVersion"`
		Generation        int64             `json:"generation"`
		CreationTimestamp string            `json:"creationTimestamp"`
		DeletionTimestamp string            `json:"deletionTimestamp"`
		Labels            map[string]string `json:"labels"`
		Annotations       map[string]string `json:"annotations"`
		Finalizers        []string          `json:"finalizers"`
		ManagedFields     []struct {
			Subresource string `json:"subresource"`
			Time        string `json:"time"`
		} `json:"managedFields"`
	} `json:"metadata"`
	Spec   objectSpec   `json:"spec"`
	Status objectStatus `json:"status"`
	// Namespace is the settings of its Namespace, if the reader knows of any.
	Namespace *Namespace `json:"-"`
	// Gate is what the reader knows of that.
	Gate Gate `json:"-"`
}

type objectSpec struct {
	Suspend    bool                   `json:"suspend"`
	Interval   string                 `json:"interval"`
	Timeout    string                 `json:"timeout"`
	Values     json.RawMessage        `json:"values"`
	ValuesFrom []meta.ValuesReference `json:"valuesFrom"`
	DependsOn  []struct {
		Name      string `json:"name"`
		Namespace string `json:"namespace"`
		ReadyExpr string `json:"readyExpr"`
	} `json:"dependsOn"`
	KubeConfig struct {
		SecretRef    *meta.SecretKeyReference   `json:"secretRef"`
		ConfigMapRef *meta.LocalObjectReference `json:"configMapRef"`
	} `json:"kubeConfig"`
	Install   objectAction  `json:"install"`
	Upgrade   objectAction  `json:"upgrade"`
	Test      objectTest    `json:"test"`
	Rollback  objectTimeout `json:"rollback"`
	Uninstall objectTimeout `json:"uninstall"`
	Chart     struct {
		Spec struct {
			Chart       string    `json:"chart"`
			Version     string    `json:"version"`
			ValuesFiles []string  `json:"valuesFiles"`
			SourceRef   objectRef `json:"sourceRef"`

			IgnoreMissingValuesFiles bool   `json:"ignoreMissingValuesFiles"`
			ReconcileStrategy        string `json:"reconcileStrategy"`
		} `json:"spec"`
	} `json:"chart"`
	ChartRef         objectRef       `json:"chartRef"`
	ReleaseName      string          `json:"releaseName"`
	TargetNamespace  string          `json:"targetNamespace"`
	StorageNamespace string          `json:"storageNamespace"`
	PostRenderers    json.RawMessage `json:"postRenderers"`
	CommonMetadata   json.RawMessage `json:"commonMetadata"`
	DriftDetection   struct {
		Mode string `json:"mode"`
	} `json:"driftDetection"`
	PostRenderStrategy string `json:"postRenderStrategy"`

	excess *Excess
	// UnmarshalJSON sets these.
	fields string
	err    error
}

type objectRef struct {
	Kind      string `json:"kind"`
	Name      string `json:"name"`
	Namespace string `json:"namespace"`
}

type objectStatus struct {
	ObservedGeneration                 int64              `json:"observedGeneration"`
	LastAttemptedGeneration            int64              `json:"lastAttemptedGeneration"`
	LastAttemptedConfigDigest          string             `json:"lastAttemptedConfigDigest"`
	LastAttemptedRevision              string             `json:"lastAttemptedRevision"`
	LastAttemptedRevisionDigest        string             `json:"lastAttemptedRevisionDigest"`
	LastAttemptedReleaseAction         string             `json:"lastAttemptedReleaseAction"`
	LastAttemptedReleaseActionDuration string             `json:"lastAttemptedReleaseActionDuration"`
	LastHandledReconcileAt             string             `json:"lastHandledReconcileAt"`
	LastHandledForceAt                 string             `json:"lastHandledForceAt"`
	LastHandledResetAt                 string             `json:"lastHandledResetAt"`
	StorageNamespace                   string             `json:"storageNamespace"`
	Failures                           int64              `json:"failures"`
	InstallFailures                    int64              `json:"installFailures"`
	UpgradeFailures                    int64              `json:"upgradeFailures"`
	Conditions                         []WrittenCondition `json:"conditions"`
	History                            []objectSnapshot   `json:"history"`
}

// WrittenCondition is a status condition as it was written. Its message may quote a Secret.
type WrittenCondition struct {
	Type               string `json:"type"`
	Status             string `json:"status"`
	Reason             string `json:"reason"`
	Message            string `json:"message"`
	LastTransitionTime string `json:"lastTransitionTime"`
	ObservedGeneration int64  `json:"observedGeneration"`
}

// Key returns the release's namespace and name.
func (o *HelmRelease) Key() Key { return Key{Namespace: o.Metadata.Namespace, Name: o.Metadata.Name} }

// Condition returns the condition of this type, or an empty one.
func (o *HelmRelease) Condition(conditionType string) WrittenCondition {
	return FindCondition(o.Status.Conditions, conditionType)
}

// FindCondition returns the condition of this type, or an empty one.
func FindCondition(conditions []WrittenCondition, conditionType string) WrittenCondition {
	for _, c := range conditions {
		if c.Type == conditionType {
			return c
		}
	}
	return WrittenCondition{}
}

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
		TargetNamespace: shared(cmp.Or(spec.TargetNamespace, m.Namespace)),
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
		if size += len(key) + len(value); size > maxEventMetadata {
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

// ParseTime reads an RFC 3339 time, and returns zero for anything else.
func ParseTime(s string) time.Time {
	t, err := time.Parse(time.RFC3339Nano, s)
	if err != nil {
		return time.Time{}
	}
	return t.UTC()
}
