package assess

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/fluxcd/pkg/apis/meta"

	"github.com/values-watcher/values-watcher/internal/decide/memory"
	"github.com/values-watcher/values-watcher/internal/flux/release"
	"github.com/values-watcher/values-watcher/internal/flux/source"
	"github.com/values-watcher/values-watcher/internal/flux/values"
)

// This file reads from a release's status what the watcher's rules do not need.

const (
	// RemediatedCondition tells of a rollback or an uninstall after a failure.
	RemediatedCondition = "Remediated"
	// ValuesErrorMark is in every ValuesError message, under whatever reason it is copied.
	ValuesErrorMark = " chart values reference "
)

// EndsEarly reports whether a reason ends a reconcile before the values are used.
func EndsEarly(reason string) bool {
	return slices.Contains([]string{meta.ArtifactFailedReason, release.ReasonSourceNotReady, "AccessDenied", meta.InvalidCELExpressionReason}, reason)
}

// OfAttempt reports whether a reason is the failure of an attempt with the values that the status has the digest of.
func OfAttempt(reason string) bool {
	return slices.Contains([]string{release.ReasonInstallFailed, release.ReasonUpgradeFailed, release.ReasonTestFailed}, reason)
}

// Ready returns the release's condition, with its message.
func (a *Assessment) Ready() release.WrittenCondition { return a.Object.Condition(meta.ReadyCondition) }

// GenerationUnseen reports whether helm-controller has written nothing about
// this generation. observedGeneration alone also lags while it waits or retries.
func (a *Assessment) GenerationUnseen() bool {
	status, generation := &a.Object.Status, a.Rel.Generation
	return status.ObservedGeneration != generation && status.LastAttemptedGeneration != generation &&
		!slices.ContainsFunc(status.Conditions, func(c release.WrittenCondition) bool { return c.ObservedGeneration == generation })
}

// EditedAt returns the time of the last write to anything but the status.
func (a *Assessment) EditedAt() time.Time {
	last := release.ParseTime(a.Object.Metadata.CreationTimestamp)
	for _, write := range a.Object.Metadata.ManagedFields {
		if write.Subresource == "" {
			last = memory.Latest(last, release.ParseTime(write.Time))
		}
	}
	return last
}

// OutOfRetries is Release.OutOfRetries, and also knows the message of v2beta1, which has no Stalled condition.
func OutOfRetries(obj *release.HelmRelease, rel *release.Release) bool {
	ready := obj.Condition(meta.ReadyCondition)
	saysExhausted := ready.Status == "False" && strings.HasSuffix(ready.Message, "retries exhausted")
	return rel.OutOfRetries() || rel.Version == release.V2beta1 && saysExhausted
}

// LastFailure returns the condition that tells what went wrong. After a
// rollback, Ready only says that the rollback succeeded.
func (a *Assessment) LastFailure() release.WrittenCondition {
	for _, conditionType := range []string{release.ReleasedCondition, release.TestSuccessCondition, RemediatedCondition, meta.ReadyCondition} {
		if c := a.Object.Condition(conditionType); c.Status == "False" {
			return c
		}
	}
	return a.Object.Condition(meta.StalledCondition)
}

// NeverAttempted tells a release that has not got as far as Helm from one whose controller records no digest.
func (a *Assessment) NeverAttempted() bool {
	status := &a.Rel.Status
	nothingRecorded := status.AttemptedDigest == "" && status.AttemptedChart == ""
	return a.Rel.Version != release.V2beta1 && nothingRecorded && !status.Ready.True()
}

// Blamed returns the entry that Flux's ValuesError is about. The message may
// quote a Secret, so it is only matched against names that we already have.
func (a *Assessment) Blamed() (use *source.Use, missing bool) {
	message := a.Ready().Message
	for _, r := range a.View.With(source.Values) {
		about := fmt.Sprintf(" %s%s'%s/%s' with key '%s': ", r.Kind, ValuesErrorMark, r.Namespace, r.Name, r.Key)
		if _, cause, ok := strings.Cut(message, about); ok {
			return &r.Use, cause == "key not found" || strings.HasSuffix(cause, fmt.Sprintf("%q not found", r.Name))
		}
	}
	return nil, false
}

// NeverReachedHelm reports whether Flux has recorded the values as attempted, and then could not read Helm's storage.
func (a *Assessment) NeverReachedHelm() bool {
	history := a.Object.Status.History
	return a.Comparison == values.Equal && a.Rel.Status.Ready.FalseBecause("StateError") &&
		(len(history) == 0 || history[0].ConfigDigest != a.Rel.Status.AttemptedDigest)
}

// MayBeNewer reports whether a key may have been written at or after a time.
// It errs towards yes: times are whole seconds, and a deletion leaves none.
func MayBeNewer(r source.Reading, than time.Time) bool {
	return r.Last.WrittenAt.IsZero() || !r.Last.WrittenAt.Before(than)
}
