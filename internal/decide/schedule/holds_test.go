package schedule

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/fluxcd/pkg/apis/meta"

	"github.com/values-watcher/values-watcher/internal/decide"
	"github.com/values-watcher/values-watcher/internal/decide/change"
	"github.com/values-watcher/values-watcher/internal/decide/plan"
	"github.com/values-watcher/values-watcher/internal/flux/release"
	"github.com/values-watcher/values-watcher/internal/flux/source"
)

func when(givens ...given) []given { return givens }

// goes is the wait of a trigger that nothing holds.
const goes = ""

// summary puts all that a person is told of a wait into one line.
func summary(wait *Wait) string {
	if wait == nil {
		return goes
	}
	line := string(wait.Hold) + ": " + wait.For
	if !wait.Until.IsZero() {
		line += " [" + wait.Until.Sub(noon).String() + "]"
	}
	if wait.Refused {
		line += " [refused]"
	}
	if wait.Stuck {
		line += " [stuck]"
	}
	return line
}

// table has, for each situation, the summary of its wait.
type table map[string]struct {
	givens []given
	want   string
}

func (rows table) check(t *testing.T, common ...given) {
	t.Helper()
	for name, row := range rows {
		answer := newWorld(slices.Concat(common, row.givens)...).admit()
		got := summary(answer.Wait)
		if len(answer.Outwaited) > 0 {
			got = "gave up: " + strings.Join(answer.Outwaited, ", ")
		}
		if got != row.want {
			t.Errorf("%s:\n got %q\nwant %q", name, got, row.want)
		}
	}
}

// The plan, and not the hold, lets a fix or a revert past the waits of a group. A failed release's allowance is in Trigger.FreeAt.
func TestEachHoldLetsOnlyItsOwnKindsOfTriggerPass(t *testing.T) {
	kinds := map[string]given{"change": func(*world) {}, "nudge": asNudge, "fix": asFix, "revert": asRevert, "approval": approved, "begun": begun}
	rows := map[Hold]struct {
		givens []given
		passed string
	}{
		BadSetting:       {when(annotated(release.WindowAnnotation, "soon")), "nudge fix approval begun"},
		Throttled:        {when(overBurst), ""},
		FailedDependency: {when(dependsOnDB, dbFailed, dbShares), ""},
		Halted:           {when(halted), "nudge approval"},
		Freeze:           {when(frozen), "nudge fix revert approval begun"},
		Window:           {when(closedWindow), "nudge fix revert approval begun"},
		Chart:            {when(gated, withChart(release.Artifact{Building: true})), "nudge"},
		Revision:         {when(halfACommit), ""},
		Dependency:       {when(dependsOnDB, dbChanges), ""},
		Turn:             {when(follows), "nudge approval"},
		Quiet:            {when(planWaits(plan.MemberWait{Reason: plan.Quiet})), "nudge approval"},
		GroupRevision:    {when(planWaits(plan.MemberWait{Reason: plan.Commit})), "nudge approval"},
		Action:           {when(preparing), ""},
		FluxBusy:         {when(forceInHand), ""},
		PatchRetry:       {when(patchFailed), ""},
		Record:           {when(itsTurn), "nudge approval"},
		Settling:         {when(requested, newStatus), ""},
		Rereading:        {when(newChart, settledStatus), ""},
	}
	for _, hold := range Holds() {
		for kind, ofKind := range kinds {
			wait := newWorld(append(rows[hold].givens, ofKind)...).admit().Wait
			passes := slices.Contains(strings.Fields(rows[hold].passed), kind)
			if held := wait != nil && wait.Hold == hold; passes && wait != nil || !passes && !held {
				t.Errorf("%s, for the kind %s: got %q", hold, kind, summary(wait))
			}
		}
	}
}

func TestSettingThatCannotBeReadHoldsAChangeUntilItIsCorrected(t *testing.T) {
	table{
		"no setting":       {nil, goes},
		"the group's name": {when(annotated(release.RolloutAnnotation, "no name")), "bad-setting: the annotation " + release.RolloutAnnotation + " to be corrected [refused]"},
		"the freeze":       {when(annotated(release.FreezeAnnotation, "soon")), "bad-setting: a setting on the HelmRelease to be corrected [refused]"},
		"the Namespace's":  {when(inNamespace(release.WindowAnnotation, "soon")), "bad-setting: a setting on the Namespace apps to be corrected [refused]"},
		"another setting":  {when(annotated(release.DebounceAnnotation, "soon")), goes},
	}.check(t)
}

func TestFreezeHoldsAChangeUntilItCanGo(t *testing.T) {
	const at11, at13, at16 = "2030-01-07T11:00:00Z", "2030-01-07T13:00:00Z", "2030-01-07T16:00:00Z"
	until13 := annotated(release.FreezeAnnotation, at13)
	table{
		"with no end":          {when(frozen), "freeze: the end of the freeze on the HelmRelease"},
		"with an end":          {when(until13), "freeze: the end of the freeze on the HelmRelease [1h0m0s]"},
		"that has ended":       {when(annotated(release.FreezeAnnotation, at11)), goes},
		"the later of two":     {when(until13, inNamespace(release.FreezeAnnotation, at16)), "freeze: the end of the freeze on the Namespace apps [4h0m0s]"},
		"one of two is open":   {when(frozen, inNamespace(release.FreezeAnnotation, at16)), "freeze: the end of the freeze on the HelmRelease"},
		"ends before a window": {when(closedWindow, inNamespace(release.FreezeAnnotation, at13)), "freeze: the end of the freeze on the Namespace apps, and then for its window [2h0m0s]"},
		"a first install":      {when(frozen, firstInstall), goes},
	}.check(t)
}

func TestChangeWaitsUntilBothWindowsAreOpen(t *testing.T) {
	const own = "the window Mon 14:00-15:00 UTC on the HelmRelease"
	table{
		"open":          {when(annotated(release.WindowAnnotation, "Mon 11:00-13:00 UTC")), goes},
		"closed":        {when(closedWindow), "window: " + own + " [2h0m0s]"},
		"two":           {when(closedWindow, inNamespace(release.WindowAnnotation, "Mon 14:30-16:00 UTC")), "window: the window Mon 14:30-16:00 UTC on the Namespace apps and " + own + " [2h30m0s]"},
		"never at once": {when(closedWindow, inNamespace(release.WindowAnnotation, "Mon 11:00-13:00 UTC")), "window: the window Mon 11:00-13:00 UTC on the Namespace apps and " + own + ", which never overlap [refused]"},
	}.check(t)
}

func TestThrottleAndBackOffHoldATriggerUntilTheirTime(t *testing.T) {
	aMinuteLater := func(w *world) { w.Now = noon.Add(time.Minute) }
	table{
		"past the burst":     {when(overBurst), "throttled: the release to earn its next trigger [1m0s]"},
		"it has earned one":  {when(overBurst, aMinuteLater), goes},
		"a patch has failed": {when(patchFailed), "patch-retry: another try of a patch that has failed"},
		"that was long ago":  {when(patchFailed, aMinuteLater), goes},
	}.check(t)
}

func TestChangeBehindTheGateWaitsForItsChart(t *testing.T) {
	building := withChart(release.Artifact{Building: true})
	table{
		"building":  {when(gated, building), "chart: the chart of the HelmChart apps/chart"},
		"failed":    {when(gated, withChart(release.Artifact{Failure: "NotFound"})), "chart: the chart of the HelmChart apps/chart (NotFound) [refused]"},
		"built":     {when(gated, withChart(release.Artifact{Revision: "1"})), goes},
		"not known": {when(gated), goes},
		"no gate":   {when(building), goes},
	}.check(t)
}

func TestChangeFromGitWaitsForTheRestOfItsCommit(t *testing.T) {
	table{
		"half has arrived": {nil, "revision: the commit bbbbbbb to reach the Kustomization apps/releases [5m0s]"},
		"all has arrived":  {when(applies("releases", "bbbbbbb")), goes},
		"an edit by hand":  {when(func(w *world) { w.Sources[0].Last.Writer = "kubectl-edit" }), goes},
		"turned off":       {when(noRevisionWait), goes},
	}.check(t, halfACommit)
}

func TestChangeThatADependencyHasFailedWithIsHeld(t *testing.T) {
	const held = "failed-dependency: the dependency apps/db, which has failed with ConfigMap/shared key values.yaml"
	readsShared := func(w *world) {
		w.releases[key("db")].ValuesFrom = []meta.ValuesReference{{Kind: source.ConfigMap, Name: "shared"}}
	}
	editedSince := func(w *world) { w.Sources[0].Last.WrittenAt = noon.Add(time.Second) }
	table{
		"for good":                {when(dbFailed, dbShares), held + " [refused]"},
		"with retries left":       {when(dbIs(decide.Standing{Progress: decide.Failed, Broken: true}), dbShares), held},
		"while it is tried again": {when(dbIs(decide.Standing{Progress: decide.Requested, Broken: true, SameValues: true}), dbShares), held},
		"further down the chain":  {when(dbFailed, dbShares, throughCache), held + " [refused]"},
		"with another change":     {when(dbFailed), "dependency: the dependency apps/db [10m0s]"},
		"Flux dropped our forces": {when(dbIs(decide.Standing{Progress: decide.Failed}), dbShares), goes},
		"turned off":              {when(dbFailed, dbShares, noDependencyWait), goes},

		"not watched":                {when(dbUnwatched, dbStalled, readsShared), held + " [refused]"},
		"not watched, other sources": {when(dbUnwatched, dbStalled), goes},
		"not watched, edited since":  {when(dbUnwatched, dbStalled, readsShared, editedSince), goes},
		"not watched, suspended":     {when(dbUnwatched, dbStalled, readsShared, func(w *world) { w.releases[key("db")].Suspended = true }), goes},
	}.check(t, dependsOnDB)
}

func TestDependencyGoesFirst(t *testing.T) {
	const unbounded = "dependency: the dependency apps/db"
	const bounded = unbounded + " [10m0s]"
	eventAt := func(at time.Time) given { return func(w *world) { w.staleAt[key("db")] = at } }
	repeatedForce := byRule(decide.RuleSwallowed, decide.Force, decide.Changed)
	table{
		"it needs nothing":            {nil, goes},
		"it has a change":             {when(dbChanges), bounded},
		"further down the chain":      {when(dbChanges, throughCache), bounded},
		"its values are invalid":      {when(dbIs(decide.Standing{Progress: decide.Blocked})), bounded},
		"it has yet to be read":       {when(dbUnread), bounded},
		"an event is yet to be read":  {when(eventAt(noon)), bounded},
		"that event has come later":   {when(eventAt(noon.Add(time.Second))), goes},
		"turned off":                  {when(dbChanges, noDependencyWait), goes},
		"it waits for its window":     {when(dbWaits(release.WindowAnnotation, "Mon 14:00-15:00 UTC")), unbounded},
		"it waits for a person":       {when(dbWaits(release.WindowAnnotation, "soon")), unbounded + " [refused]"},
		"a fix, and it has failed":    {when(asFix, dbFailed), goes},
		"a fix, and it is frozen":     {when(dbWaits(release.FreezeAnnotation, "true"), asFix), goes},
		"a fix that they share":       {when(dbWaits(release.FreezeAnnotation, "true"), dbShares, asFix), unbounded},
		"a repeated force":            {when(repeatedForce, dbChanges), goes},
		"the same, after its trigger": {when(repeatedForce, dbIs(decide.Standing{Progress: decide.Requested, Followed: true})), bounded},

		"not Ready":                     {when(dbUnready), goes},
		"not Ready, for a member":       {when(inGroup, dbUnready), unbounded + " to be Ready"},
		"Stalled, for a member":         {when(inGroup, dbStalled), unbounded + " to be Ready [refused]"},
		"not Ready, for a nudge":        {when(inGroup, dbUnready, asNudge), goes},
		"not Ready, and it need not be": {when(inGroup, dbUnready, func(w *world) { w.Release.HasReadyExpr = true }), goes},
	}.check(t, dependsOnDB)
}

func TestMemberWaitsForWhatThePlanSays(t *testing.T) {
	const unwritten = "rollout-record: the RolloutGroup shop to be written"
	inAMinute := noon.Add(time.Minute)
	unwritable := func(forGood bool) given {
		return changeSeat(func(s *Seat) { s.Unwritable, s.ForGood = "no rights", forGood })
	}
	table{
		"a halt": {when(halted), "halted: apps/canary, which has failed and halts the rollout shop [refused]"},
		"a halt by one that needs it": {
			when(planWaits(plan.MemberWait{Reason: plan.Halt, Detail: "has failed", Refused: true, Stuck: true})),
			"halted: apps/canary, which has failed and halts the rollout shop, and whose next change cannot come until this release is Ready [refused] [stuck]",
		},
		"a canary": {when(follows), "rollout: its turn in the rollout shop, after apps/canary"},
		"a suspended canary": {
			when(planWaits(plan.MemberWait{Reason: plan.Follow, Detail: "is suspended", Refused: true, Stuck: true})),
			"rollout: its turn in the rollout shop, after apps/canary, which is suspended [refused] [stuck]",
		},
		"a place": {when(planWaits(plan.MemberWait{Reason: plan.Place})), "rollout: a place in the rollout shop, where 2 members go at a time"},
		"quiet": {
			when(planWaits(plan.MemberWait{Reason: plan.Quiet, Detail: "quiet", Until: inAMinute})),
			"rollout-quiet: the sources of apps/canary, in the rollout shop, to be quiet [1m0s]",
		},
		"a commit": {when(planWaits(plan.MemberWait{Reason: plan.Commit, Detail: "the commit", Until: inAMinute})), "rollout-revision: the commit [1m0s]"},

		"its turn is yet to be written": {when(itsTurn), unwritten},
		"it has been":                   {when(itsTurn, recorded), goes},
		"for an earlier change":         {when(itsTurn, recorded, func(w *world) { w.Pending = change.Set{2} }), unwritten},
		"no plan has it yet":            {when(itsTurn, changeSeat(func(s *Seat) { s.Verdict = nil })), unwritten},
		"a write has failed":            {when(itsTurn, unwritable(false)), unwritten + ": no rights"},
		"no write can succeed":          {when(itsTurn, unwritable(true)), unwritten + ": no rights [refused] [stuck]"},
	}.check(t)
}

func TestNoTriggerCancelsAnActionUnlessThatCostsNothing(t *testing.T) {
	const upgrade, reconcile = "action: the running upgrade", "action: the reconcile that Flux has begun"
	table{
		"Flux prepares":                {when(preparing), reconcile + " [55s]"},
		"after an action has ended":    {when(preparing, func(w *world) { w.Release.Status.Ready.Since = noon }), reconcile + " [1m5s]"},
		"the gate has refused that":    {when(preparing, func(w *world) { w.StatusIsLeftOver = true }), goes},
		"on v2beta1":                   {when(preparing, func(w *world) { w.Release.Version = release.V2beta1 }), goes},
		"new values":                   {when(upgrading), goes},
		"a rollback could follow":      {when(upgrading, rollsBack), upgrade + " [55s]"},
		"the values that it runs":      {when(upgrading, sameValues), upgrade + " [55s]"},
		"it has overtaken one already": {when(upgrading, func(w *world) { w.Overtaken = true }), upgrade + " [55s]"},
		"past its timeout":             {when(upgrading, rollsBack, func(w *world) { w.Now = noon.Add(time.Minute) }), "gave up: the running upgrade"},
		"Flux's clock is ahead": {
			when(upgrading, rollsBack, func(w *world) { w.Release.Status.Reconciling.Since = noon.Add(time.Hour) }), upgrade + " [1m5s]",
		},
	}.check(t)
}

func TestNoTriggerRepeatsWorkThatFluxHasInHand(t *testing.T) {
	touched := byRule("touched", decide.Force, decide.Touched)
	ours := func(w *world) { w.Requested = true }
	table{
		"a force in hand":            {when(forceInHand), "flux-busy: Flux to finish the force or reset that it has in hand"},
		"the gate has refused it":    {when(forceInHand, func(w *world) { w.StatusIsLeftOver = true }), goes},
		"a force that is queued":     {when(requested, func(w *world) { w.Release.Tokens.Force = "token" }), goes},
		"a comment after our values": {when(touched, requested, ours), "flux-busy: Flux to try the values that it was last asked to"},
		"Flux has tried those":       {when(touched, requested, ours, sameValues), goes},
		"after another's request":    {when(touched, requested), goes},
		"with trigger: force":        {when(touched, requested, ours, annotated(release.TriggerAnnotation, "force")), goes},
	}.check(t)
}

func TestTriggerThatRestsOnAStatusWaitsForItsSecondPatch(t *testing.T) {
	const held = "settling: Flux to finish writing the status [500ms]"
	table{
		"an edit, at rest":     {nil, goes},
		"an edit, not at rest": {when(requested), held},
		"a rule of the status": {when(byRule("canceled", decide.Force, decide.Escalated)), held},
		"it has stood":         {when(requested, func(w *world) { w.Now = w.SettledAt }), goes},
	}.check(t, newStatus)
}

func TestSourcesAreReadAgainWhereFluxMayBeAhead(t *testing.T) {
	const held = "rereading: a fresh read of ConfigMap/shared"
	missed := byRule("missed", decide.Request, decide.Missed)
	alsoWatched := func(w *world) { w.Sources[0].Role = source.Lookup }
	table{
		"an edit":                 {nil, goes},
		"a digest that differs":   {when(missed), held},
		"read since that":         {when(missed, func(w *world) { w.Sources[0].ReadAt = noon }), goes},
		"a new spec at the gate":  {when(gated, func(w *world) { w.Release.Generation++ }), held},
		"a new chart":             {when(newChart), held},
		"a fix":                   {when(asFix), held},
		"also-watch, and a force": {when(alsoWatched, byRule("lookup", decide.Force, decide.Changed)), held},
		"also-watch, and none":    {when(alsoWatched, missed), goes},
	}.check(t, settledStatus)
}
