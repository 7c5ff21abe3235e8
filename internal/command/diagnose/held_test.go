package diagnose

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/values-watcher/values-watcher/internal/api"
	"github.com/values-watcher/values-watcher/internal/decide"
	"github.com/values-watcher/values-watcher/internal/decide/schedule"
	"github.com/values-watcher/values-watcher/internal/flux/release"
)

const (
	inGroup  = `metadata: {annotations: {valueswatcher.dev/rollout: shop, valueswatcher.dev/soak: 10m}}`
	inFreeze = `metadata: {annotations: {valueswatcher.dev/freeze: "true"}}`
)

var (
	newValues    = map[string]string{"cfg": "a: 2"}
	unreadValues = map[string]string{"cfg": forbidden}
	haltNote     = release.NotedWait{Hold: "halted", For: "the canary", Kind: release.Kind, Namespace: "apps", Name: "canary", Refused: true}
	turnNote     = release.NotedWait{Hold: "rollout", For: "its turn"}
)

func withState(state release.StoredState) string {
	return fmt.Sprintf("metadata: {annotations: {%s: %q}}", release.StateAnnotation, state.Encode())
}

func withApproval(token string) string {
	return fmt.Sprintf("metadata: {annotations: {%s: %s by someone}}", release.ApprovedAnnotation, token)
}

// member returns a scene of a member, on which the watcher has stored a state.
func member(data map[string]string, state release.StoredState, patches ...string) scene {
	return scene{data: data, patches: append(list(inGroup, withState(state)), patches...)}
}

// tokenOfNewValues approves newValues.
func tokenOfNewValues(t *testing.T) string {
	t.Helper()
	a, _, _ := scene{data: newValues}.stage(t)
	return decide.Approval(a.Rel, a.View)
}

func recorded(s scene, place api.Place) scene {
	s.place = place
	return s
}

func TestEveryHoldIsExplainedInTheWatchersOwnWords(t *testing.T) {
	stories := map[string]story{}
	for _, hold := range schedule.Holds() {
		row, note := hold.Row(), release.NotedWait{Hold: string(hold), For: "the cows to come home"}
		s := story{scene: scene{data: newValues, patches: list(withState(release.StoredState{Wait: note}))}, codes: "Held ValuesNotApplied", says: list(note.For, row.Why)}
		if approve := "values-watcher approve web -n apps"; row.Approvable() {
			s.says = append(s.says, approve)
		} else {
			s.never = list(approve)
		}
		stories[string(hold)] = s
		s.data, s.codes = unreadValues, "Held"
		stories[string(hold)+", with no right to the sources"] = s
	}
	tell(t, stories)
}

func TestANoteCountsOnlyForTheChangeThatItIsAbout(t *testing.T) {
	token, late := tokenOfNewValues(t), turnNote
	late.Until = now.Add(-time.Second)
	halted := release.StoredState{Wait: haltNote, Approval: token}
	tell(t, map[string]story{
		"present":          {scene: member(newValues, halted), codes: "Held ValuesNotApplied NoGate", says: list("values-watcher explain canary -n apps")},
		"edited since":     {scene: member(map[string]string{"cfg": "a: 3"}, halted), codes: "ValuesNotApplied NoGate"},
		"delivered since":  {scene: member(nil, release.StoredState{Wait: haltNote}), codes: "NoGate"},
		"run out":          {scene: member(newValues, release.StoredState{Wait: late}), codes: "ValuesNotApplied NoGate"},
		"approved":         {scene: member(newValues, halted, withApproval(token)), codes: "ValuesNotApplied NoGate"},
		"approved, unread": {scene: member(unreadValues, halted, withApproval(token)), codes: "NoGate"},
		"an old approval":  {scene: member(unreadValues, halted, withApproval("old")), codes: "Held NoGate"},
	})
}

func TestANoteComesWithAWarningWhileNoWatcherRenewsIt(t *testing.T) {
	note := withState(release.StoredState{Wait: release.NotedWait{Hold: "dependency", For: "db"}})
	down := scene{data: newValues, patches: list(note), around: &around{leases: []Lease{{Until: now.Add(-time.Hour)}}}}
	tell(t, map[string]story{"not staged": {scene: down, codes: "WatcherDown Held ValuesNotApplied"}})
}

func TestTheGroupsRecordSaysMoreAboutATurn(t *testing.T) {
	stuck := api.Place{Verdict: api.Verdict{Hold: "rollout", For: "a canary that never rests\x1b", On: "apps/canary", Stuck: true}}
	tell(t, map[string]story{
		"read": {
			scene: recorded(member(unreadValues, release.StoredState{Wait: turnNote}), stuck), codes: "Held! NoGate",
			says: list("never rests", "explain canary -n apps"), never: list("\x1b"),
		},
		"unread":        {scene: member(unreadValues, release.StoredState{Wait: turnNote}), codes: "Held NoGate", says: list("its turn")},
		"not yet noted": {scene: recorded(member(newValues, release.StoredState{}), stuck), codes: "Held ValuesNotApplied NoGate", says: list("never rests")},
		"left over":     {scene: recorded(member(nil, release.StoredState{}), stuck), codes: "NoGate"},
		"another hold":  {scene: recorded(member(unreadValues, release.StoredState{Wait: haltNote}), stuck), codes: "Held NoGate", never: list("never rests")},
	})
}

func TestAFreezeIsNotBlamedForWhatHoldsARevert(t *testing.T) {
	changed := func(since time.Duration) string {
		return fmt.Sprintf(`status: {history: [{version: 2, status: deployed, lastDeployed: %q}]}`, ago(since))
	}
	const codes = "Held ValuesNotApplied NoGate"
	tell(t, map[string]story{
		"an hour ago": {scene: member(newValues, release.StoredState{Wait: turnNote}, inFreeze, changed(time.Hour)), codes: codes, says: list("Hold:rollout")},
		"a day ago":   {scene: member(newValues, release.StoredState{Wait: turnNote}, inFreeze, changed(25*time.Hour)), codes: codes, says: list("Hold:freeze")},
	})
}

func TestWaitGoesByTheNoteAndDoubtsOneThatMayBeOld(t *testing.T) {
	halted, stuck := release.StoredState{Wait: haltNote, Approval: tokenOfNewValues(t)}, turnNote
	stuck.Stuck = true
	for name, c := range map[string]struct {
		scene
		want string
	}{
		"halted":            {member(newValues, halted), "wrong 0s"},
		"fixed since":       {member(map[string]string{"cfg": "a: 3"}, halted), "pending 0s"},
		"halted, unread":    {member(unreadValues, halted), "wrong 5s"},
		"a long debounce":   {member(unreadValues, halted, `metadata: {annotations: {valueswatcher.dev/debounce: 1m}}`), "wrong 1m3s"},
		"stuck":             {member(newValues, release.StoredState{Wait: stuck}), "wrong 5s"},
		"its turn, unread":  {member(unreadValues, release.StoredState{Wait: turnNote}), "pending 0s"},
		"no note, unread":   {member(unreadValues, release.StoredState{}), "unseen 0s"},
		"a shown hold, too": {member(newValues, release.StoredState{}, `metadata: {annotations: {valueswatcher.dev/window: never}}`), "wrong 0s"},
	} {
		if a := c.decisive(t); fmt.Sprint(a.State, " ", a.Grace) != c.want {
			t.Errorf("%s: got %+v, want %s", name, a, c.want)
		}
	}
}

func TestAMemberThatHasFailedItsSoakIsStuckThoughReady(t *testing.T) {
	crash := release.Crash{Revision: 1, Cause: "pod web-1 keeps crashing"}
	s := member(nil, release.StoredState{Crash: crash})
	tell(t, map[string]story{
		"crashed":        {scene: s, codes: "SoakFailed! NoGate", says: list(crash.Cause)},
		"upgraded since": {scene: member(nil, release.StoredState{Crash: crash}, `status: {history: [{version: 2, status: deployed}]}`), codes: "NoGate"},
	})
	if arrival := s.decisive(t); arrival.State != Wrong || !strings.Contains(arrival.Message, "keeps crashing") {
		t.Errorf("wait says %+v", arrival)
	}
}
