package schedule

import (
	"slices"
	"testing"
	"time"

	"github.com/values-watcher/values-watcher/internal/decide"
	"github.com/values-watcher/values-watcher/internal/flux/gitops"
	"github.com/values-watcher/values-watcher/internal/flux/release"
)

func TestTriggerGoesWhenItsBoundRunsOutAndSaysWhatItGaveUp(t *testing.T) {
	w := newWorld(halfACommit, dependsOnDB, dbChanges)
	w.admit()
	if got := summary(w.admitAt(5 * time.Minute).Wait); got != "dependency: the dependency apps/db [15m0s]" {
		t.Errorf("after the first bound: %q", got)
	}

	answer := w.admitAt(15 * time.Minute)

	want := []string{"the commit bbbbbbb to reach the Kustomization apps/releases", "the dependency apps/db"}
	if answer.Wait != nil || !slices.Equal(answer.Outwaited, want) {
		t.Errorf("waits for %q, and gave up %q", summary(answer.Wait), answer.Outwaited)
	}
}

// The wait for db begins at noon, something else holds the trigger a minute later, and that ends after another.
func TestBoundStartsAgainOnlyAfterAWaitThatCouldHaveLastedForDays(t *testing.T) {
	const runsOn, startsAgain = 10 * time.Minute, 12 * time.Minute
	edited := func(w *world) { w.QuietAt = w.Now }
	for name, c := range map[string]struct {
		between, after []given
		ends           time.Duration
	}{
		"nothing":                    {nil, nil, runsOn},
		"an edit":                    {nil, when(edited), runsOn},
		"a freeze with no end":       {when(frozen), when(annotated()), startsAgain},
		"a window":                   {when(closedWindow), when(annotated()), runsOn},
		"a window, and an edit":      {when(closedWindow), when(annotated(), edited), startsAgain},
		"a break in the wait":        {when(dbIs(decide.Standing{})), when(dbChanges), startsAgain},
		"the dependency's window":    {when(dbWaits(release.WindowAnnotation, "Mon 14:00-15:00 UTC")), when(dbWaits()), startsAgain},
		"Flux would have waited too": {when(inGroup, dbUnready), when(annotated()), runsOn},
	} {
		w := newWorld(dependsOnDB, dbChanges)
		w.admit()
		w.admitAt(time.Minute, c.between...)
		if wait := w.admitAt(2*time.Minute, c.after...).Wait; wait == nil || !wait.Until.Equal(noon.Add(c.ends)) {
			t.Errorf("%s: got %q, want an end after %s", name, summary(wait), c.ends)
		}
	}
}

func TestOnlyNewsOfWhatATriggerWaitsOnWakesIt(t *testing.T) {
	db, releases := key("db"), gitops.Ref{Kind: gitops.KindKustomization, Key: key("releases")}
	dbIsReconciled := func(w *world) { w.ReleaseChanged(db) }
	dbIsDeployed := dbIs(decide.Standing{Progress: decide.Deployed})
	for name, c := range map[string]struct {
		wait, news []given
		wakes      bool
	}{
		"the dependency is done":     {when(dependsOnDB, dbChanges), when(dbIsDeployed, dbIsReconciled), true},
		"it is as it was":            {when(dependsOnDB, dbChanges), when(dbIsReconciled), false},
		"the trigger has gone":       {when(dependsOnDB, dbChanges), when(func(w *world) { w.Forget(key("web")) }, dbIsDeployed, dbIsReconciled), false},
		"its first read":             {when(dependsOnDB, dbUnread), when(func(w *world) { w.Fetched(db, false) }), true},
		"a poll that finds no news":  {when(dependsOnDB, inGroup, dbUnwatched, dbUnready), when(func(w *world) { w.Fetched(db, false) }), false},
		"a poll that finds some":     {when(dependsOnDB, inGroup, dbUnwatched, dbUnready), when(func(w *world) { w.Fetched(db, true) }), true},
		"the awaited Kustomization":  {when(halfACommit), when(func(w *world) { w.GitChanged(releases) }), true},
		"another Kustomization":      {when(halfACommit), when(func(w *world) { w.GitChanged(gitops.Ref{Kind: releases.Kind, Key: db}) }), false},
		"any source of Flux's":       {when(halfACommit), when(func(w *world) { w.GitChanged(gitops.Ref{Kind: gitops.KindRepository}) }), true},
		"the canary: the plan wakes": {when(follows), when(func(w *world) { w.add("canary"); w.ReleaseChanged(key("canary")) }), false},
	} {
		w := newWorld(c.wait...)
		if w.admit().Wait == nil {
			t.Fatalf("%s: nothing waits", name)
		}
		w.apply(c.news...)
		if woken := slices.Contains(w.woken, "web"); woken != c.wakes {
			t.Errorf("%s: woken is %t", name, woken)
		}
	}
}

func TestHoldIsAnnouncedOnceAndOnlyIfItLasts(t *testing.T) {
	w := newWorld(frozen)
	w.admit()
	for _, step := range []struct {
		after time.Duration
		due   bool
	}{{Noticeable - 1, false}, {Noticeable, true}, {time.Hour, false}} {
		if due, _ := w.TakeReport(key("web"), noon.Add(step.after)); due != step.due {
			t.Errorf("after %s: due is %t", step.after, due)
		}
	}
}

func TestCommandsSeeOnlyTheHoldsThatAReleaseShows(t *testing.T) {
	for name, c := range map[string]struct {
		givens []given
		want   string
	}{
		"a freeze":             {when(overBurst, halted, frozen), "freeze: the end of the freeze on the HelmRelease"},
		"that a fix passes":    {when(frozen, asFix), goes},
		"an action that is up": {when(preparing, func(w *world) { w.Now = noon.Add(time.Hour) }), goes},
		"the watcher's own":    {when(overBurst, halted, dependsOnDB, dbChanges), goes},
	} {
		if got := summary(Shown(&newWorld(c.givens...).Trigger)); got != c.want {
			t.Errorf("%s: got %q", name, got)
		}
	}
}

func TestNoteTellsTheCommandsOfAWaitUntilThatRunsOut(t *testing.T) {
	for name, c := range map[string]struct {
		givens []given
		later  time.Duration
		want   string
	}{
		"a halt":                     {when(halted), time.Hour, "halted: apps/canary, which has failed and halts the rollout shop [refused]"},
		"a turn, but not after whom": {when(follows), time.Hour, "rollout: its turn in the rollout shop"},
		"within its bound":           {when(dependsOnDB, dbChanges), time.Minute, "dependency: the dependency apps/db [10m0s]"},
		"past it":                    {when(dependsOnDB, dbChanges), time.Hour, goes},
	} {
		if got := summary(Noted(newWorld(c.givens...).admit().Wait.Note(), noon.Add(c.later))); got != c.want {
			t.Errorf("%s: got %q", name, got)
		}
	}
}
