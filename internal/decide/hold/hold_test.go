package hold

import (
	"slices"
	"testing"
	"time"
)

func TestATriggerIsHeldOnlyForCause(t *testing.T) {
	overtaken := []given{comment, exhausted, requested, outstanding, behind}
	for _, c := range []struct {
		name    string
		trigger *Trigger
		want    Name
	}{
		{"flapping", trigger(edit, noTriggerLeft, dependencyBusy), Throttled},
		{"a dependency goes first", trigger(edit, dependencyBusy, usersForce, backingOff), Dependency},
		{"Flux may have a force in hand", trigger(edit, usersForce, backingOff, unsettled), FluxBusy},
		{"Flux may have a reset in hand", trigger(edit, usersReset, backingOff), FluxBusy},
		{"Flux has taken a force", trigger(edit, usersForce, forceTaken), FluxBusy},
		{"Flux has taken a reset", trigger(edit, usersReset, resetTaken), FluxBusy},
		{"a force has only just been asked for", trigger(edit, usersForce, unsettled), Settling},
		{"a reset has only just been asked for", trigger(edit, usersReset, unsettled), Settling},
		{"a force lies unhandled", trigger(edit, usersForce), ""},
		{"Flux has a plain request to answer", trigger(edit, outstanding, backingOff), ""},
		{"a comment while Flux has our fix to try", trigger(overtaken...), FluxBusy},
		{"the same, where every edit forces", trigger(append(overtaken, alwaysForce)...), ""},
		{"a comment while somebody's request is outstanding", trigger(comment, exhausted, outstanding, behind), ""},
		{"missed, by a fresh status", trigger(behind, unsettled, readsOlder), Settling},
		{"swallowed, by a fresh status", trigger(swallowed, unsettled), Settling},
		{"an old failure, by a fresh status", trigger(oldFailure, requested, unsettled), Settling},
		{"missed, by old reads", trigger(behind, readsOlder), Rereading},
		{"an edit needs no settled status", trigger(edit, unsettled, readsOlder), ""},
	} {
		var got Name
		if wait, _ := new(Record).Admit(c.trigger); wait != nil {
			got = wait.Hold
		}
		if !c.trigger.Decision.Triggers() || got != c.want {
			t.Errorf("%s: %+v has the hold %q, want a trigger with %q", c.name, c.trigger.Decision, got, c.want)
		}
	}
}

func TestABoundCountsFromWhenTheHoldBeganAndSaysWhenItRanOut(t *testing.T) {
	var record Record
	held := trigger(edit, dependencyBusy)
	for _, later := range []time.Duration{0, 59 * time.Second} {
		held.Now = now.Add(later)
		if wait, _ := record.Admit(held); wait == nil || !wait.Until.Equal(now.Add(time.Minute)) || wait.On.Key != db {
			t.Fatalf("after %s: %+v", later, wait)
		}
	}
	held.Now = now.Add(time.Minute)
	if wait, outwaited := record.Admit(held); wait != nil || !slices.Equal(outwaited, []string{"the dependency apps/db"}) {
		t.Errorf("at the bound: %+v, %q", wait, outwaited)
	}
}
