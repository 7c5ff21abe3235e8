// Package standin is a stand-in for helm-controller, for tests and the demo. It
// is not helm-controller and runs no Helm: it models how that controller reads
// values, handles requests and writes a status, for the one test chart.
//
// Reconcile is the model, which has no client and no clock. Controller drives it
// against an API server, and the simulation drives it step by step.
package standin

import (
	"cmp"
	"context"
	"encoding/json"
	"slices"
	"time"

	"github.com/fluxcd/pkg/apis/meta"
	"github.com/fluxcd/pkg/chartutil"
	"github.com/go-logr/logr"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"
)

// HelmRelease is the part of that resource which the stand-in uses.
type HelmRelease struct {
	metav1.ObjectMeta `json:"metadata"`
	Spec              Spec   `json:"spec"`
	Status            Status `json:"status"`
}

// Spec is a HelmRelease's spec.
type Spec struct {
	Suspend     bool            `json:"suspend"`
	Interval    metav1.Duration `json:"interval,omitzero"`
	Timeout     metav1.Duration `json:"timeout,omitzero"`
	ReleaseName string          `json:"releaseName,omitempty"`
	Chart       struct {
		Spec ChartSpec `json:"spec"`
	} `json:"chart,omitzero"`
	ChartRef   Reference              `json:"chartRef,omitzero"`
	Values     json.RawMessage        `json:"values,omitempty"`
	ValuesFrom []meta.ValuesReference `json:"valuesFrom"`
	DependsOn  []Dependency           `json:"dependsOn"`
	KubeConfig struct {
		SecretRef    meta.LocalObjectReference `json:"secretRef,omitzero"`
		ConfigMapRef meta.LocalObjectReference `json:"configMapRef,omitzero"`
	} `json:"kubeConfig,omitzero"`
	ServiceAccountName string         `json:"serviceAccountName,omitempty"`
	PostRenderers      []PostRenderer `json:"postRenderers,omitempty"`
	DriftDetection     struct {
		Mode string `json:"mode"`
	} `json:"driftDetection,omitzero"`
	Install   Action `json:"install,omitzero"`
	Upgrade   Action `json:"upgrade,omitzero"`
	Test      Test   `json:"test,omitzero"`
	Rollback  Action `json:"rollback,omitzero"`
	Uninstall Action `json:"uninstall,omitzero"`
}

// ChartSpec is spec.chart.spec.
type ChartSpec struct {
	Chart             string          `json:"chart"`
	Version           string          `json:"version,omitempty"`
	SourceRef         Reference       `json:"sourceRef"`
	Interval          metav1.Duration `json:"interval,omitzero"`
	ReconcileStrategy string          `json:"reconcileStrategy,omitempty"`
	ValuesFiles       []string        `json:"valuesFiles,omitempty"`
}

// Reference names an object of source-controller.
type Reference struct {
	Kind      string `json:"kind"`
	Name      string `json:"name"`
	Namespace string `json:"namespace,omitempty"`
}

func (hr *HelmRelease) key() types.NamespacedName {
	return types.NamespacedName{Namespace: hr.Namespace, Name: hr.Name}
}

func (hr *HelmRelease) releaseName() string { return cmp.Or(hr.Spec.ReleaseName, hr.Name) }

func (s *Spec) action(name string) *Action {
	return map[string]*Action{install: &s.Install, upgrade: &s.Upgrade, rollback: &s.Rollback, uninstall: &s.Uninstall}[name]
}

func (s *Spec) timeoutOf(action string) time.Duration {
	own := s.Test.Timeout
	switch action {
	case test:
	case correctDrift:
		own = s.Timeout
	default:
		own = s.action(action).Timeout
	}
	return cmp.Or(own.Duration, s.Timeout.Duration, 5*time.Minute)
}

// Dependency is an entry of dependsOn.
type Dependency struct {
	Name      string `json:"name"`
	Namespace string `json:"namespace"`
}

// Action is spec.install, spec.upgrade, spec.rollback or spec.uninstall.
type Action struct {
	Timeout  metav1.Duration `json:"timeout,omitzero"`
	Strategy struct {
		Name          string          `json:"name"`
		RetryInterval metav1.Duration `json:"retryInterval,omitzero"`
	} `json:"strategy"`
	Remediation Remediation `json:"remediation"`
}

// Remediation is what follows a failed Action.
type Remediation struct {
	Retries              int64  `json:"retries"`
	RemediateLastFailure *bool  `json:"remediateLastFailure"`
	IgnoreTestFailures   *bool  `json:"ignoreTestFailures"`
	Strategy             string `json:"strategy"`
}

// Test is spec.test.
type Test struct {
	Enable         bool            `json:"enable"`
	IgnoreFailures bool            `json:"ignoreFailures"`
	Timeout        metav1.Duration `json:"timeout,omitzero"`
}

// Status is a HelmRelease's status.
type Status struct {
	Conditions []metav1.Condition `json:"conditions,omitempty"`
	// History is newest first. In a World that is no Storage, it is all the Helm storage there is.
	History History `json:"history,omitempty"`
	Progress
}

// Progress is the plain fields of a Status.
type Progress struct {
	ObservedGeneration                 int64  `json:"observedGeneration,omitempty"`
	HelmChart                          string `json:"helmChart,omitempty"`
	LastAttemptedGeneration            int64  `json:"lastAttemptedGeneration,omitempty"`
	LastAttemptedRevision              string `json:"lastAttemptedRevision,omitempty"`
	LastAttemptedRevisionDigest        string `json:"lastAttemptedRevisionDigest,omitempty"`
	LastAttemptedConfigDigest          string `json:"lastAttemptedConfigDigest,omitempty"`
	LastAttemptedReleaseAction         string `json:"lastAttemptedReleaseAction,omitempty"`
	LastAttemptedReleaseActionDuration string `json:"lastAttemptedReleaseActionDuration,omitempty"`
	LastHandledReconcileAt             string `json:"lastHandledReconcileAt,omitempty"`
	LastHandledForceAt                 string `json:"lastHandledForceAt,omitempty"`
	LastHandledResetAt                 string `json:"lastHandledResetAt,omitempty"`
	LastReleaseRevision                int    `json:"lastReleaseRevision,omitempty"` // v2beta1 only
	ObservedPostRenderersDigest        string `json:"observedPostRenderersDigest,omitempty"`
	Failures                           int64  `json:"failures,omitempty"`
	InstallFailures                    int64  `json:"installFailures,omitempty"`
	UpgradeFailures                    int64  `json:"upgradeFailures,omitempty"`
}

func (s Status) clone() Status {
	s.Conditions, s.History = slices.Clone(s.Conditions), slices.Clone(s.History)
	return s
}

// V2beta1 returns what a controller of that API shows of the status: no
// Stalled, no Reconciling, no history and no digest.
func (s Status) V2beta1() Status {
	old := Status{Progress: Progress{
		ObservedGeneration: s.ObservedGeneration, LastAttemptedRevision: s.LastAttemptedRevision,
		LastHandledReconcileAt: s.LastHandledReconcileAt, HelmChart: s.HelmChart,
		Failures: s.Failures, InstallFailures: s.InstallFailures, UpgradeFailures: s.UpgradeFailures,
	}}
	if len(s.History) > 0 {
		old.LastReleaseRevision = s.History[0].Version
	}
	for _, c := range s.Conditions {
		if c.Type != meta.StalledCondition && c.Type != meta.ReconcilingCondition {
			old.Conditions = append(old.Conditions, c)
		}
	}
	return old
}

// Ready reports whether the release satisfies a dependsOn.
func (hr *HelmRelease) Ready() bool {
	return hr.Status.ObservedGeneration == hr.Generation && hr.Status.condition(meta.ReadyCondition).Status == metav1.ConditionTrue
}

// Values is a release's merged values, and their digest.
type Values struct {
	Merged map[string]any
	Digest string
}

// MergeValues reads and merges a release's values with Flux's own library. It
// shares no code with the watcher, whose digest the tests compare with this one.
// An old controller merges the inline values after every targetPath, and only then.
func (hr *HelmRelease) MergeValues(ctx context.Context, c client.Client, old bool) (Values, error) {
	var inline, last map[string]any
	if err := yaml.Unmarshal(hr.Spec.Values, &inline); err != nil {
		return Values{}, err
	}
	if old {
		inline, last = nil, inline
	}
	merged, err := chartutil.ChartValuesFromReferences(ctx, logr.Discard(), c, hr.Namespace, inline, hr.Spec.ValuesFrom...)
	if err != nil {
		return Values{}, err
	}
	merged = chartutil.MergeMaps(merged, last)
	return Values{merged, chartutil.DigestValues("sha256", merged).String()}, nil
}

// Refers reports whether Flux's own watcher would reconcile the release for this source.
func (hr *HelmRelease) Refers(kind, name string) bool {
	kubeConfig := hr.Spec.KubeConfig
	return kind == "Secret" && name == kubeConfig.SecretRef.Name || kind == "ConfigMap" && name == kubeConfig.ConfigMapRef.Name ||
		slices.ContainsFunc(hr.Spec.ValuesFrom, func(ref meta.ValuesReference) bool { return ref.Kind == kind && ref.Name == name })
}
