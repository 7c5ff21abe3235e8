package simulation

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/values-watcher/values-watcher/internal/flux/gitops"
	"github.com/values-watcher/values-watcher/internal/flux/release"
	"github.com/values-watcher/values-watcher/test/standin"
)

// view is what the watcher's client would decode of a release. Going through JSON each time would take
// most of a schedule's time, so the parts that change most often are filled in directly.
func (w *World) view(hr *standin.HelmRelease) *release.Release {
	o := release.HelmRelease{APIVersion: release.Group + "/" + cmp.Or(w.Flux.Version, release.V2)}
	m := &o.Metadata
	m.Name, m.Namespace, m.UID, m.ResourceVersion, m.Generation = hr.Name, hr.Namespace, hr.UID, hr.ResourceVersion, hr.Generation
	m.Labels, m.Annotations = hr.Labels, hr.Annotations
	if hr.DeletionTimestamp != nil {
		m.DeletionTimestamp = hr.DeletionTimestamp.Format(time.RFC3339)
	}
	status := hr.Status
	if w.Flux.Version == release.V2beta1 {
		status = status.V2beta1()
	}
	o.Spec = w.decode(specKey{hr.UID, hr.Generation}, "spec", &hr.Spec).Spec
	if w.showsChart() {
		o.Spec.ChartRef.Kind, o.Spec.ChartRef.Namespace, o.Spec.ChartRef.Name = gitops.KindChart, Namespace, chartName
	}
	o.Status = w.decode(status.Progress, "status", &status.Progress).Status
	o.Status.History = sized(o.Status.History, len(status.History))
	for i, revision := range status.History {
		o.Status.History[i] = w.decode(revision, "status", historyOf{status.History[i : i+1]}).Status.History[0]
	}
	o.Status.Conditions = sized(o.Status.Conditions, len(status.Conditions))
	for i, c := range status.Conditions {
		o.Status.Conditions[i] = release.WrittenCondition{
			Type: c.Type, Status: string(c.Status), Reason: c.Reason, Message: c.Message,
			LastTransitionTime: c.LastTransitionTime.Format(time.RFC3339), ObservedGeneration: c.ObservedGeneration,
		}
	}
	return o.Release()
}

type (
	specKey struct {
		uid        types.UID
		generation int64
	}
	historyOf struct {
		History standin.History `json:"history"`
	}
)

// decode takes one field of a release through JSON, once for each key.
func (w *World) decode(key any, field string, value any) *release.HelmRelease {
	if w.decoded[key] == nil {
		w.decoded[key] = &release.HelmRelease{}
		encoded, err := json.Marshal(map[string]any{field: value})
		if err = errors.Join(err, json.Unmarshal(encoded, w.decoded[key])); err != nil {
			panic(err)
		}
	}
	return w.decoded[key]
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
	var from, after, settings []string
	for _, ref := range d.Spec.ValuesFrom {
		from = append(from, ref.Name+map[bool]string{true: "?"}[ref.Optional])
	}
	for _, ref := range d.Spec.DependsOn {
		after = append(after, ref.Name)
	}
	for _, key := range changedKeys(nil, d.Annotations) {
		if key != release.StateAnnotation {
			settings = append(settings, key+"="+abridged(d.Annotations[key]))
		}
	}
	text := fmt.Sprintf("%s from%v after%v %v %s", d.Name, from, after, settings, d.Spec.Values)
	for _, note := range []struct {
		text  string
		holds bool
	}{
		{"suspended", d.Spec.Suspend}, {"deleting", d.DeletionTimestamp != nil},
		{"watch=" + d.Labels[release.WatchLabel], d.Labels[release.WatchLabel] != "enabled"},
		{"in " + d.Labels["kustomize.toolkit.fluxcd.io/name"], d.Labels["kustomize.toolkit.fluxcd.io/name"] != ""},
		{fmt.Sprintf("retries=%d%s", d.Spec.Upgrade.Remediation.Retries, d.Spec.Upgrade.Remediation.Strategy), d.Spec.Upgrade.Remediation.Retries != 0},
		{d.Spec.Upgrade.Strategy.Name, d.Spec.Upgrade.Strategy.Name != ""},
		{"interval=" + d.Spec.Interval.Duration.String(), d.Spec.Interval.Duration != 0},
		{fmt.Sprint("tests ignored=", d.Spec.Test.IgnoreFailures), d.Spec.Test.Enable},
	} {
		if note.holds {
			text += " " + note.text
		}
	}
	return shorten.Replace(text)
}

// describeChange names what differs between two versions of a release. It leaves out tokens and states, which differ each time.
type describeChange struct{ old, next *standin.HelmRelease }

func (d describeChange) String() string {
	parts := []string{d.next.Name}
	for _, key := range changedKeys(d.old.Annotations, d.next.Annotations) {
		switch value := d.next.Annotations[key]; {
		case value == "":
			parts = append(parts, "-"+key)
		case strings.HasPrefix(value, "on-call"):
			parts = append(parts, key+"=on-call")
		case strings.HasPrefix(key, "reconcile."), key == release.StateAnnotation, key == approvedAnnotation, key == passAnnotation:
			parts = append(parts, key)
		default:
			parts = append(parts, key+"="+abridged(value))
		}
	}
	if d.old.Generation != d.next.Generation || !maps.Equal(d.old.Labels, d.next.Labels) || d.old.DeletionTimestamp != d.next.DeletionTimestamp {
		parts = append(parts, fmt.Sprintf("to generation %d: %s", d.next.Generation, describeSpec{d.next}))
	}
	return shorten.Replace(strings.Join(parts, " "))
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

var shorten = strings.NewReplacer("valueswatcher.dev/", "", "reconcile.fluxcd.io/", "", "2026-01-01T", "", "sha256:", "", "map[", "[", "apps/", "")
