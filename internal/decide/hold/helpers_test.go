package hold

import (
	"crypto/sha256"
	"fmt"
	"time"

	"github.com/values-watcher/values-watcher/internal/decide"
	"github.com/values-watcher/values-watcher/internal/flux/release"
	"github.com/values-watcher/values-watcher/internal/flux/source"
	"github.com/values-watcher/values-watcher/internal/flux/values"
)

var (
	now     = time.Date(2026, 3, 1, 12, 0, 0, 0, time.UTC)
	web, db = release.Key{Namespace: "apps", Name: "web"}, release.Key{Namespace: "apps", Name: "db"}
)

// given is one thing that sets a release apart from a healthy, up-to-date one.
type given func(*Trigger)

// cluster has one other release, db.
type cluster struct {
	Cluster
	standing Standing
}

func (cluster) Release(key release.Key) (*release.Release, bool) {
	return &release.Release{Key: key}, true
}
func (c cluster) Standing(release.Key) Standing { return c.standing }

// trigger returns what the rules make of the givens.
func trigger(givens ...given) *Trigger {
	rel := &release.Release{Key: web, Version: release.V2, Generation: 1, ActionTimeout: time.Minute, Status: release.Status{
		ObservedGeneration: 1, AttemptedGeneration: 1,
		AttemptedDigest: fmt.Sprintf("sha256:%x", sha256.Sum256(nil)), // of no values
		Ready:           release.Condition{Status: "True"},
		Latest:          release.Revision{Number: 1, Deployed: true},
	}}
	t := &Trigger{
		Facts:    &decide.Facts{Release: rel, Watched: true, Values: values.Compute(rel, nil, values.Limit)},
		Settings: &decide.Settings{DependencyWait: time.Minute}, Cluster: cluster{}, Now: now,
	}
	t.AsBefore, t.Agreed, t.Sources = true, true, source.View{{ReadAt: now}}
	for _, apply := range givens {
		apply(t)
	}
	t.Decision = decide.Decide(t.Facts)
	return t
}

func tokens(tokens release.Tokens) given { return func(t *Trigger) { t.Release.Tokens = tokens } }

var (
	outstanding = tokens(release.Tokens{Requested: "t"})
	usersForce  = tokens(release.Tokens{Requested: "t", Force: "t"})
	usersReset  = tokens(release.Tokens{Requested: "t", Reset: "t"})
)

func behind(t *Trigger)        { t.Release.Status.AttemptedDigest = "sha256:other" }
func comment(t *Trigger)       { t.Changed = true }
func edit(t *Trigger)          { behind(t); t.Changed, t.AsBefore = true, false }
func requested(t *Trigger)     { t.Requested = true }
func swallowed(t *Trigger)     { t.Swallowed = decide.Changed }
func alwaysForce(t *Trigger)   { t.Release.Policy.Trigger = release.TriggerForce }
func forceTaken(t *Trigger)    { t.Release.Status.Handled.Force = "t" }
func resetTaken(t *Trigger)    { t.Release.Status.Handled.Reset = "t" }
func noTriggerLeft(t *Trigger) { t.FreeAt = now.Add(time.Second) }
func unsettled(t *Trigger)     { t.SettledAt = now.Add(time.Millisecond) }
func readsOlder(t *Trigger)    { t.StatusAt = now.Add(time.Millisecond) }

func oldFailure(t *Trigger) {
	t.Release.Status.Ready = release.Condition{Status: "False", Reason: release.ReasonUpgradeFailed}
}

func backingOff(t *Trigger) { oldFailure(t); t.Release.Status.Reconciling.Status = "True" }

func exhausted(t *Trigger) {
	oldFailure(t)
	t.Release.Status.Stalled = release.Condition{Status: "True", Reason: release.ReasonRetriesExceeded}
}

func dependencyBusy(t *Trigger) {
	t.Release.DependsOn, t.Cluster = []release.Key{db}, cluster{standing: Standing{Pending: true}}
}
