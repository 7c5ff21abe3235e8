package simulation

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/values-watcher/values-watcher/internal/flux/release"
	"github.com/values-watcher/values-watcher/test/standin"
)

// view is what the watcher's client would decode of a release. It fills in the
// object directly, since going through JSON would take most of a schedule's time.
func (w *World) view(hr *standin.HelmRelease) *release.Release {
	o := release.Object{APIVersion: release.Group + "/" + cmp.Or(w.Flux.Version, release.V2)}
	m, spec := &o.Metadata, &o.Spec
	m.Name, m.Namespace, m.UID, m.ResourceVersion, m.Generation = hr.Name, hr.Namespace, hr.UID, hr.ResourceVersion, hr.Generation
	m.Labels, m.Annotations = hr.Labels, hr.Annotations
	if hr.DeletionTimestamp != nil {
		m.DeletionTimestamp = hr.DeletionTimestamp.Format(time.RFC3339)
	}
	spec.Suspend, spec.Values, spec.ValuesFrom = hr.Spec.Suspend, hr.Spec.Values, hr.Spec.ValuesFrom
	spec.Timeout = hr.Spec.Timeout.Duration.String()
	spec.Install.Strategy.Name, spec.Upgrade.Strategy.Name = hr.Spec.Install.Strategy.Name, hr.Spec.Upgrade.Strategy.Name
	install, upgrade := &spec.Install.Remediation, &spec.Upgrade.Remediation
	install.Retries, install.RemediateLastFailure = hr.Spec.Install.Remediation.Retries, isTrue(hr.Spec.Install.Remediation.RemediateLastFailure)
	upgrade.Retries, upgrade.RemediateLastFailure = hr.Spec.Upgrade.Remediation.Retries, isTrue(hr.Spec.Upgrade.Remediation.RemediateLastFailure)
	upgrade.Strategy = hr.Spec.Upgrade.Remediation.Strategy
	if ref := hr.Spec.KubeConfig.ConfigMapRef; ref.Name != "" {
		spec.KubeConfig.ConfigMapRef = &ref
	}
	spec.DependsOn = sized(spec.DependsOn, len(hr.Spec.DependsOn))
	for i, ref := range hr.Spec.DependsOn {
		spec.DependsOn[i].Name, spec.DependsOn[i].ReadyExpr = ref.Name, ref.ReadyExpr
	}

	from, to := hr.Status, &o.Status
	if w.Flux.Version == release.V2beta1 {
		from = from.V2beta1()
	}
	to.ObservedGeneration, to.LastAttemptedGeneration = from.ObservedGeneration, from.LastAttemptedGeneration
	to.LastAttemptedConfigDigest, to.LastAttemptedRevision = from.LastAttemptedConfigDigest, from.LastAttemptedRevision
	to.LastHandledReconcileAt, to.LastHandledForceAt = from.LastHandledReconcileAt, from.LastHandledForceAt
	to.LastHandledResetAt, to.LastAttemptedReleaseAction = from.LastHandledResetAt, from.LastAttemptedReleaseAction
	to.LastAttemptedReleaseActionDuration = from.LastAttemptedReleaseActionDuration
	to.Failures, to.InstallFailures, to.UpgradeFailures = from.Failures, from.InstallFailures, from.UpgradeFailures
	to.Conditions, to.History = sized(to.Conditions, len(from.Conditions)), sized(to.History, len(from.History))
	for i, c := range from.Conditions {
		to.Conditions[i] = release.ObjectCondition{
			Type: c.Type, Status: string(c.Status), Reason: c.Reason, Message: c.Message, LastTransitionTime: c.LastTransitionTime.Format(time.RFC3339),
		}
	}
	for i, h := range from.History {
		to.History[i].Version, to.History[i].Status = h.Version, h.Status
	}
	return o.Release()
}

func isTrue(b *bool) bool { return b != nil && *b }

// sized makes a slice of a type that has no name.
func sized[S ~[]E, E any](like S, n int) S { return slices.Grow(like, n)[:n] }

// describeSpec and describeStatus cost nothing unless a trace prints them.
type (
	describeSpec   struct{ *standin.HelmRelease }
	describeStatus struct{ *standin.HelmRelease }
)

func (d describeSpec) String() string {
	var from []string
	for _, ref := range d.Spec.ValuesFrom {
		from = append(from, ref.Name+map[bool]string{true: "?"}[ref.Optional])
	}
	text := fmt.Sprintf("%s generation=%d suspend=%t deleting=%t valuesFrom=%v dependsOn=%v upgrade=%d/%s %v %v",
		d.Name, d.Generation, d.Spec.Suspend, d.DeletionTimestamp != nil, from, d.Spec.DependsOn,
		d.Spec.Upgrade.Remediation.Retries, d.Spec.Upgrade.Remediation.Strategy, d.Labels, d.Annotations)
	return shorten.Replace(text)
}

func (d describeStatus) String() string {
	s := &d.Status
	text := d.Name
	for _, c := range s.Conditions {
		if !strings.HasPrefix(c.Type, "Rel") && !strings.HasPrefix(c.Type, "Rem") {
			text += fmt.Sprintf(" %s=%s/%s", c.Type, c.Status, c.Reason)
		}
		if c.Type == "Reconciling" {
			text += fmt.Sprintf("(%.18s)", c.Message)
		}
	}
	if len(s.History) > 0 {
		text += fmt.Sprintf(" v%d/%s", s.History[0].Version, s.History[0].Status)
	}
	return shorten.Replace(fmt.Sprintf("%s generation=%d digest=%.11s failures=%d handled=%s force=%s", text,
		s.LastAttemptedGeneration, s.LastAttemptedConfigDigest, s.Failures, s.LastHandledReconcileAt, s.LastHandledForceAt))
}

var shorten = strings.NewReplacer("valueswatcher.dev/", "", "reconcile.fluxcd.io/", "", "2026-01-01T", "", "sha256:", "", "map[", "[")
