package simulation

import (
	"errors"
	"slices"
	"strconv"
	"strings"

	apimeta "k8s.io/apimachinery/pkg/api/meta"

	"github.com/values-watcher/values-watcher/internal/flux/gitops"
	"github.com/values-watcher/values-watcher/internal/flux/release"
	"github.com/values-watcher/values-watcher/test/standin"
)

// This file models the gate's policy, and shares no code with the watcher. test/e2e runs the policy itself.

const (
	heldAnnotation = "valueswatcher.dev/held"
	passAnnotation = "valueswatcher.dev/pass"
	// chartName names the HelmChart from which all the releases of a world with a gate take their chart.
	chartName = "stand-in"
)

var errRefused = errors.New("the gate has refused the write")

// gated reports whether the policy covers a release.
func (w *World) gated(hr *standin.HelmRelease) bool {
	label := hr.Labels[release.WatchLabel]
	watched := label == "enabled" || w.Settings.WatchAllReleases && label == ""
	staged := slices.ContainsFunc([]string{release.RolloutAnnotation, windowAnnotation, freezeAnnotation}, func(key string) bool {
		return hr.Annotations[key] != "" || w.namespaces[hr.Namespace][key] != ""
	})
	return w.Gate && !w.Settings.DryRun && watched && staged
}

func (w *World) needsPass(hr *standin.HelmRelease) bool {
	s := &hr.Status
	failed := condition(s, "Released") == "False" || condition(s, "TestSuccess") == "False" && !hr.Spec.Test.IgnoreFailures
	return w.gated(hr) && hr.DeletionTimestamp == nil && !failed
}

// gateClosed reports whether the policy refuses every attempt of a release, and every answer to a request.
func (w *World) gateClosed(hr *standin.HelmRelease) bool {
	newSpec := hr.Status.LastAttemptedGeneration != hr.Generation
	return w.needsPass(hr) && revisionOf(&hr.Status) > 0 && (hr.Annotations[heldAnnotation] != "" || newSpec && standingPass(hr) == nil)
}

// standingPass returns the generation, revision, chart and digests of a release's pass, or nil.
func standingPass(hr *standin.HelmRelease) []string {
	pass, revision := strings.Split(hr.Annotations[passAnnotation], " "), revisionOf(&hr.Status)
	if hr.Annotations[heldAnnotation] != "" || len(pass) != 4 || !names(pass[0], strconv.FormatInt(hr.Generation, 10)) {
		return nil
	}
	if pass[1] != strconv.Itoa(revision) && pass[1] != strconv.Itoa(revision+1) {
		return nil
	}
	return pass
}

func names(part, value string) bool { return part == "*" || part == value }

func revisionOf(s *standin.Status) int {
	if len(s.History) == 0 {
		return 0
	}
	return s.History[0].Version
}

func stepOf(s *standin.Status) string {
	if c := apimeta.FindStatusCondition(s.Conditions, "Reconciling"); c != nil {
		return c.Message
	}
	return ""
}

// refuses reports whether the policy refuses a write of a release's status.
func (w *World) refuses(hr *standin.HelmRelease, next *standin.Status) bool {
	if !w.needsPass(hr) {
		return false
	}
	was, closed := &hr.Status, w.gateClosed(hr)
	mayBegin := !closed || hr.Annotations[heldAnnotation] == "chart" && was.LastAttemptedGeneration == hr.Generation
	begins := stepOf(next) == "Fulfilling prerequisites" &&
		(stepOf(was) != stepOf(next) || *apimeta.FindStatusCondition(was.Conditions, "Reconciling") != *apimeta.FindStatusCondition(next.Conditions, "Reconciling"))
	upgrades := strings.HasPrefix(stepOf(next), "Running 'upgrade'") && stepOf(was) != stepOf(next)
	answered := was.Progress
	answered.LastHandledReconcileAt = next.LastHandledReconcileAt
	onlyAnswers := answered != was.Progress && answered == next.Progress && slices.Equal(was.History, next.History)
	return lacksPass(hr, next) || begins && !mayBegin || upgrades && (closed || !expectsUpgrade(hr)) || onlyAnswers && closed && !hr.Spec.Suspend
}

func lacksPass(hr *standin.HelmRelease, next *standin.Status) bool {
	was, pass := &hr.Status, standingPass(hr)
	sameAttempt := was.LastAttemptedGeneration == next.LastAttemptedGeneration && was.LastAttemptedRevision == next.LastAttemptedRevision &&
		was.LastAttemptedConfigDigest == next.LastAttemptedConfigDigest
	passed := pass != nil && names(pass[0], strconv.FormatInt(next.LastAttemptedGeneration, 10)) && names(pass[2], next.LastAttemptedRevision) &&
		slices.ContainsFunc(strings.Split(pass[3], ","), func(digest string) bool {
			return digest == "*" || strings.HasPrefix(next.LastAttemptedConfigDigest, digest)
		})
	recordsRevision := revisionOf(next) > 0 && revisionOf(next) != revisionOf(was)
	return !sameAttempt && !passed && !strings.HasPrefix(stepOf(was), "Running 'install'") && !recordsRevision
}

func expectsUpgrade(hr *standin.HelmRelease) bool {
	s := &hr.Status
	forced := !slices.Contains([]string{"", s.LastHandledForceAt, s.LastHandledReconcileAt}, hr.Annotations[release.ForceAt])
	helmHasAttempt := len(s.History) > 0 && s.History[0].ConfigDigest == s.LastAttemptedConfigDigest &&
		s.History[0].ChartVersion == s.LastAttemptedRevision && s.ObservedGeneration >= s.LastAttemptedGeneration
	return standingPass(hr) != nil || forced || !helmHasAttempt
}

// showsChart reports whether the watcher can see which chart the releases would take.
func (w *World) showsChart() bool { return w.Gate && !w.HidesChart }

func versionOf(major, minor int) string { return strconv.Itoa(major) + "." + strconv.Itoa(minor) }

func (w *World) chartVersion() string {
	return versionOf(w.git.appliedChart, w.chart)
}

// SetChart has the one chart be built in a minor version, and wakes Flux for each release.
func (w *World) SetChart(minor int) {
	w.do(func(w *World) {
		w.notef("world: the chart has the minor version %d", minor)
		w.chart = minor
		w.publishChart()
		for _, name := range w.names() {
			w.releases[name].causes++
			w.noteInput(w.releases[name])
			w.releases[name].enqueue()
		}
	})
}

// SetBadChart is SetChart for a version with which each Helm action fails.
func (w *World) SetBadChart(minor int) {
	w.do(func(w *World) { w.badCharts = append(w.badCharts, minor) })
	w.SetChart(minor)
}

func (w *World) publishChart() {
	if w.showsChart() {
		w.GitObject(gitops.KindChart, chartName, func(o *gitops.Resource) {
			o.Spec.Chart, o.Spec.SourceRef.Kind, o.Status.Artifact.Revision = chartName, "HelmRepository", w.chartVersion()
		})
	}
}
