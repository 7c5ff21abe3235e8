package release

import (
	"encoding/json"
	"time"

	"github.com/fluxcd/pkg/apis/meta"
	"k8s.io/apimachinery/pkg/types"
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
	Spec   specJSON   `json:"spec"`
	Status statusJSON `json:"status"`
	// Namespace is the settings of its Namespace, if the reader knows of any.
	Namespace *Namespace `json:"-"`
	// Gate is what the reader knows of that.
	Gate Gate `json:"-"`
}

type specJSON struct {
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
	Install   actionJSON  `json:"install"`
	Upgrade   actionJSON  `json:"upgrade"`
	Test      testJSON    `json:"test"`
	Rollback  timeoutJSON `json:"rollback"`
	Uninstall timeoutJSON `json:"uninstall"`
	Chart     struct {
		Spec struct {
			Chart       string        `json:"chart"`
			Version     string        `json:"version"`
			ValuesFiles []string      `json:"valuesFiles"`
			SourceRef   referenceJSON `json:"sourceRef"`

			IgnoreMissingValuesFiles bool   `json:"ignoreMissingValuesFiles"`
			ReconcileStrategy        string `json:"reconcileStrategy"`
		} `json:"spec"`
	} `json:"chart"`
	ChartRef         referenceJSON   `json:"chartRef"`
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

type referenceJSON struct {
	Kind      string `json:"kind"`
	Name      string `json:"name"`
	Namespace string `json:"namespace"`
}

type actionJSON struct {
	PreserveValues bool   `json:"preserveValues"`
	CRDs           string `json:"crds"`
	Timeout        string `json:"timeout"`
	Strategy       struct {
		Name string `json:"name"`
	} `json:"strategy"`
	Remediation struct {
		Retries              int64  `json:"retries"`
		RemediateLastFailure bool   `json:"remediateLastFailure"`
		Strategy             string `json:"strategy"`
	} `json:"remediation"`

	DisableHooks            bool   `json:"disableHooks"`
	DisableSchemaValidation bool   `json:"disableSchemaValidation"`
	ChartNameChangeStrategy string `json:"chartNameChangeStrategy"`
	// ServerSideApply is a bool for an install, and enabled, disabled or auto for an upgrade.
	ServerSideApply any `json:"serverSideApply"`
}

type timeoutJSON struct {
	Timeout string `json:"timeout"`
}

type testJSON struct {
	Enable         bool   `json:"enable"`
	Timeout        string `json:"timeout"`
	IgnoreFailures bool   `json:"ignoreFailures"`
}

type statusJSON struct {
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
	History                            []snapshotJSON     `json:"history"`
}

// snapshotJSON is one revision in status.history.
type snapshotJSON struct {
	Name         string `json:"name"`
	ConfigDigest string `json:"configDigest"`
	ChartName    string `json:"chartName"`
	ChartVersion string `json:"chartVersion"`
	Version      int    `json:"version"`
	Status       string `json:"status"`
	Action       string `json:"action"`
	LastDeployed string `json:"lastDeployed"`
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

// ParseTime reads an RFC 3339 time, and returns zero for anything else.
func ParseTime(s string) time.Time {
	t, err := time.Parse(time.RFC3339Nano, s)
	if err != nil {
		return time.Time{}
	}
	return t.UTC()
}
