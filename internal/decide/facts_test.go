package decide

import (
	"crypto/sha256"
	"fmt"
	"testing"

	"github.com/values-watcher/values-watcher/internal/decide/change"
	"github.com/values-watcher/values-watcher/internal/flux/release"
	"github.com/values-watcher/values-watcher/internal/flux/values"
)

// given is one thing that sets a release apart from a healthy, watched, up-to-date one.
type given func(*Facts)

func facts(givens ...given) *Facts {
	rel := &release.Release{Version: release.V2, Generation: 1, Status: release.Status{
		ObservedGeneration: 1, AttemptedGeneration: 1,
		AttemptedDigest: fmt.Sprintf("sha256:%x", sha256.Sum256(nil)), // of no values
		Ready:           release.Condition{Status: "True"},
		Latest:          release.Revision{Number: 1, Deployed: true},
	}}
	f := &Facts{Release: rel, Watched: true, Values: values.Compute(rel, nil, values.Limit)}
	f.AsBefore, f.Agreed = true, true
	for _, apply := range givens {
		apply(f)
	}
	return f
}

func notReady(reason string, reconciling bool) given {
	return func(f *Facts) {
		f.Release.Status.Ready = release.Condition{Status: "False", Reason: reason}
		if reconciling {
			busy(f)
		}
	}
}

func stalledFor(reason string) given {
	return func(f *Facts) {
		notReady(release.ReasonUpgradeFailed, false)(f)
		f.Release.Status.Stalled = release.Condition{Status: "True", Reason: reason}
	}
}

func fault(fault values.Fault) given {
	return func(f *Facts) { f.Values, f.AsBefore = values.Result{Fault: fault}, false }
}

func tokens(tokens release.Tokens) given { return func(f *Facts) { f.Release.Tokens = tokens } }
func mode(mode release.Trigger) given    { return func(f *Facts) { f.Release.Policy.Trigger = mode } }
func swallowedFor(reason Reason) given   { return func(f *Facts) { f.Swallowed = reason } }
func missedTimes(n int) given            { return func(f *Facts) { f.Sent[PerValues] = n } }

func retried(n, of int) given {
	return func(f *Facts) { f.Sent[PerStall], f.Retries, f.RetryDue = n, of, true }
}

// The release.
func unwatched(f *Facts)       { f.Watched = false }
func deleting(f *Facts)        { f.Release.Deleting = true }
func suspended(f *Facts)       { f.Release.Suspended = true }
func uninstalls(f *Facts)      { f.Release.Upgrade = release.FailurePolicy{Uninstall: true, Retries: 1} }
func wasCanceled(f *Facts)     { f.Release.Status.Ready.Reason = release.ReasonHealthCheckCanceled }
func neverByDefault(f *Facts)  { f.DefaultTrigger = release.TriggerRequest }
func gated(f *Facts)           { f.Release.Gated = true }
func noPass(f *Facts)          { f.LacksPass = true }
func newChart(f *Facts)        { f.NewChart = true }
func refusedWithPass(f *Facts) { f.RefusedWithPass = true }
func refusedAtGate(f *Facts)   { f.RefusedAtGate = true }
func newSpec(f *Facts)         { f.Release.Generation++ }
func busy(f *Facts)            { f.Release.Status.Reconciling.Status = "True" }
func behind(f *Facts)          { f.Release.Status.AttemptedDigest = "sha256:other" }
func noDigest(f *Facts)        { f.Release.Status.AttemptedDigest = "" }
func v2beta1(f *Facts)         { f.Release.Version = release.V2beta1 }

var (
	exhausted      = stalledFor(release.ReasonRetriesExceeded)
	valuesError    = notReady(release.ReasonValuesError, true)
	waitsForOthers = notReady(release.ReasonDependencyNotReady, true)
	oldFailure     = notReady(release.ReasonUpgradeFailed, false)
	templateError  = notReady(release.ReasonUpgradeFailed, true)
	noChart        = notReady("ArtifactFailed", true)
	outstanding    = tokens(release.Tokens{Requested: "t"})
)

// The history.
func attemptedEdit(f *Facts)     { f.Changed, f.AsBefore = true, false }
func edit(f *Facts)              { attemptedEdit(f); behind(f) }
func comment(f *Facts)           { f.Changed = true }
func lookupEdit(f *Facts)        { f.LookupChanged = true }
func kubeConfigEdit(f *Facts)    { f.KubeConfigChanged = true }
func first(f *Facts)             { f.First = true }
func neverAgreed(f *Facts)       { f.Agreed = false }
func requested(f *Facts)         { f.Requested = true }
func alreadyUnblocked(f *Facts)  { f.Sent[PerRepair] = 1 }
func dependenciesReady(f *Facts) { f.DependencyReady = true }

// The clocks.
func debouncing(f *Facts) { f.Debouncing = true }
func unread(f *Facts)     { f.Unread = true }
func inGrace(f *Facts)    { f.InGrace = true }
func notDue(f *Facts)     { f.RetryDue = false }

func TestWeGiveUpOnlyOnceFluxHasAnsweredTwice(t *testing.T) {
	for name, c := range map[string]struct {
		facts *Facts
		want  bool
	}{
		"answered twice":     {facts(behind, missedTimes(2)), true},
		"asked once":         {facts(behind, missedTimes(1)), false},
		"yet to answer":      {facts(behind, missedTimes(2), outstanding), false},
		"the values are in":  {facts(missedTimes(2)), false},
		"nothing to compare": {facts(noDigest, missedTimes(2)), false},
	} {
		if got := c.facts.GaveUp(); got != c.want {
			t.Errorf("%s: got %t", name, got)
		}
	}
}

func TestRetriesRunOutOnlyOnceTheLastHasFailed(t *testing.T) {
	for name, c := range map[string]struct {
		facts *Facts
		want  bool
	}{
		"the last failed":   {facts(exhausted, retried(2, 2)), true},
		"the limit is less": {facts(exhausted, retried(2, 1)), true},
		"one is left":       {facts(exhausted, retried(1, 2)), false},
		"the last is sent":  {facts(exhausted, retried(2, 2), outstanding), false},
		"the last worked":   {facts(retried(2, 2)), false},
		"retries are off":   {facts(exhausted), false},
	} {
		if got := c.facts.OutOfRetries(); got != c.want {
			t.Errorf("%s: got %t", name, got)
		}
	}
}

func rolledBack(f *Facts) {
	f.Release.Status.Helm = release.HelmRecord{OfOtherAttempt: true, IsRollback: true}
}
func ownWrite(f *Facts) { f.OwnWrite = true }
func pending(f *Facts)  { f.Pending = change.Set{1} }

func specAtGate(f *Facts) {
	f.Release.Gated, f.Release.Generation = true, 2
}
