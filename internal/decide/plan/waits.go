package plan

import (
	"slices"
	"time"

	"github.com/values-watcher/values-watcher/internal/decide/change"
	"github.com/values-watcher/values-watcher/internal/flux/gitops"
	"github.com/values-watcher/values-watcher/internal/flux/release"
)

// starvingEdits is how often a trial is replaced before those that wait for it count as stuck, once it should have ended.
const starvingEdits = 3

// halt returns the wait of a member whose change is barred. That is no halt while the bar's member is trying the change again.
func (p *planner) halt(s *seat) (wait MemberWait) {
	for _, bar := range s.halts {
		by := p.seats[bar.By]
		if by != nil && by.triesAgain(bar.Leaves) {
			wait = p.follow(s, by)
			continue
		}
		return p.haltBy(s, bar.By, bar.End)
	}
	// What the values of an earlier wave would be is not known, so a source in common is the sign that it is to get the change too.
	isOrdinaryChange := len(s.Pending) > 0 && !s.Broken && !s.Reverts
	for _, other := range p.invalid {
		if isOrdinaryChange && other.wave < s.wave && slices.ContainsFunc(s.Keys, other.Keys.Has) {
			return MemberWait{Reason: Halt, On: Ref(other.Key), Detail: "has values that are missing or invalid", Refused: true}
		}
	}
	return wait
}

// triesAgain reports whether the member is on its way to another try of all these leaves, as with a fix of something else.
func (s *seat) triesAgain(leaves change.Set) bool {
	isGivenUp := func(l change.Leaf) bool {
		return !s.Pending.Has(l) && (!s.History.Trial.Tries(l) || s.Pending.HasPath(l))
	}
	isFreeToTry := s.OnItsWay && !s.BehindFailure && len(s.halts) == 0
	return isFreeToTry && !slices.ContainsFunc(leaves, isGivenUp)
}

func (p *planner) haltBy(s *seat, key release.Key, end change.End) MemberWait {
	by, wait := p.seats[key], MemberWait{Reason: Halt, On: Ref(key), Detail: "has failed", Refused: true}
	switch {
	case end != change.Failed:
		wait.Detail = "has given a change up before the end of its soak"
	case by != nil && by.History.Crash.Cause != "":
		wait.Detail = "has failed its soak (" + by.History.Crash.Cause + ")"
	case by != nil && by.Retries:
		wait.Refused = false
	}
	wait.Stuck = by != nil && p.needs(key, s)
	wait.Refused = wait.Refused || wait.Stuck
	return wait
}

// followWaves returns the wait for an earlier wave's related change, whatever its value.
func (p *planner) followWaves(s *seat, leaves change.Set) MemberWait {
	for _, l := range leaves {
		for _, other := range p.ahead[topicOf(l, s.Chart, s.Reverts)] {
			if other.wave >= s.wave {
				break
			}
			trial := &other.History.Trial
			isInLine := other.InLine && other.Pending.HasPath(l)
			isUpgrading := trial.Open() && trial.Leaves.HasPath(l) && !trial.Deployed
			comesSoon := isInLine || isUpgrading
			if s.Reverts && !comesSoon || p.awaitsNext(other, s) {
				continue
			}
			if trial.Failed && !other.OnItsWay && trial.Leaves.HasPath(l) {
				return p.haltBy(s, other.Key, change.Failed)
			}
			wait := p.follow(s, other)
			if other.Restless && !other.Pending.Has(l) && !trial.Tries(l) {
				wait.Detail, wait.Refused, wait.Stuck = "never rests at a path of this change", true, true
			}
			return wait
		}
	}
	return MemberWait{}
}

// followSame returns the wait for the same change: its first member goes alone, and no more soak at a time than may be under way.
func (p *planner) followSame(s *seat, leaves change.Set) MemberWait {
	for _, l := range leaves {
		proved, crowded := p.isProved(s, l), len(p.trying[l]) >= p.Parallel && !s.Reverts
		for _, other := range p.trying[l] {
			trial := &other.History.Trial
			onlySoaks := s.Reverts && trial.Tries(l) && trial.Deployed
			goesFirst := !proved || crowded || other.Broken
			if other != s && !onlySoaks && goesFirst {
				return p.follow(s, other)
			}
		}
		for _, other := range p.line[l] {
			if !proved && !p.awaitsNext(other, s) {
				return p.follow(s, other)
			}
		}
	}
	return MemberWait{}
}

// isProved reports whether a member need not go alone with a leaf. For a revert it is enough that Helm has deployed another's.
func (p *planner) isProved(s *seat, l change.Leaf) bool {
	return p.proved[l] || s.Reverts && slices.ContainsFunc(p.trying[l], func(other *seat) bool {
		trial := &other.History.Trial
		isSoaking := trial.Open() && trial.Deployed && !trial.Failed
		return trial.Revert && isSoaking && trial.Proves(l)
	})
}

// awaitsNext reports whether a member that has been judged waits, directly or not, for what only another's pending change can bring:
// the retry of what that one has barred, or the end of a trial that has come to a stop. The other does not wait for it in turn.
func (p *planner) awaitsNext(s, other *seat) bool {
	isRetried := func(bar change.Bar) bool {
		return bar.By == other.Key && slices.ContainsFunc(bar.Leaves, other.Pending.Has)
	}
	hasStopped := other.History.Trial.AwaitsHelm() && !other.History.Trial.Deployed && !other.UnderWay
	for i := 0; s != nil && i < len(p.order); i++ {
		if s.Reason != Halt && s.Reason != Follow {
			return false
		}
		if slices.ContainsFunc(s.halts, isRetried) || s.On.Key == other.Key && hasStopped {
			return true
		}
		s = p.seats[s.On.Key]
	}
	return false
}

// follow returns a wait for another member, and says if only a person can end it.
func (p *planner) follow(s, other *seat) MemberWait {
	trial, wait := &other.History.Trial, MemberWait{Reason: Follow, On: Ref(other.Key)}
	starves, overdue := trial.Open() && trial.Edits >= starvingEdits, trial.Began.Add(other.Soak)
	switch {
	case other.Obstacle != "":
		wait.Detail = other.Obstacle
	case other.BehindFailure && !other.UnderWay && !trial.Soaking():
		wait.Detail = "waits for a dependency that has failed"
	case starves && !p.now.Before(overdue):
		wait.Detail = "is edited faster than it soaks"
	case starves:
		p.wakeAt(overdue)
	case other.UnderWay || trial.Soaking():
	case other.Refused && other.Reason == Halt:
		wait.Detail = "is halted"
	case other.Stuck:
		wait.Detail = "is stuck"
	case p.awaitsNext(other, s):
		wait.Detail = "waits for this release"
	case p.needs(other.Key, s):
		wait.Detail = "needs this release to be Ready"
	}
	wait.Refused, wait.Stuck = wait.Detail != "", wait.Detail != ""
	return wait
}

// spreadStuck completes the verdicts of those that follow a later member, which was judged after them.
func (p *planner) spreadStuck() {
	for again := true; again; {
		again = false
		for _, s := range p.order {
			other := p.seats[s.On.Key]
			if s.Reason == Follow && !s.Stuck && other.Refused {
				s.MemberWait = p.follow(s, other)
				again = again || s.Stuck
			}
		}
	}
}

// awaitOthers holds the start of a rollout while a member before this one may be about to get the change too. Copies of a
// ConfigMap are not edited at one instant, and the canary's may come last. Until every history has been read, any may bar it.
func (p *planner) awaitOthers(s *seat, before []*seat, eligibleAt time.Time) MemberWait {
	quiet := MemberWait{Reason: Quiet, Until: eligibleAt.Add(p.QuietWait)}
	if len(p.unread) > 0 && p.now.Before(quiet.Until) {
		quiet.On, quiet.Detail = Ref(p.unread[len(p.unread)-1].Key), "read"
		return quiet
	}
	if s.Reverts || !slices.ContainsFunc(s.Pending, func(l change.Leaf) bool { return !p.proved[l] }) {
		return MemberWait{}
	}
	for _, other := range p.unsettled {
		// A source whose metadata is updated all the time always has an event that is yet to be read.
		if !other.UnsettledSince.After(eligibleAt) && p.now.Before(quiet.Until) {
			quiet.On, quiet.Detail = Ref(other.Key), "quiet"
			return quiet
		}
	}
	until := eligibleAt.Add(p.RevisionWait)
	if s.Commits == "" || !p.now.Before(until) {
		return MemberWait{}
	}
	for ; p.reached[s.Commits] < len(before); p.reached[s.Commits]++ {
		if lag := p.lagOf(s, before[p.reached[s.Commits]].Key); lag.lags {
			return MemberWait{Reason: Commit, On: lag.On, Detail: lag.For, Until: until}
		}
	}
	return MemberWait{}
}

// commitQuery asks whether some commits have reached a member.
type commitQuery struct {
	commits string
	about   release.Key
}

// commitLag is the step that they have yet to take, if the member lags.
type commitLag struct {
	gitops.Awaited
	lags bool
}

// lagOf asks whether a member's commits have yet to reach another.
func (p *planner) lagOf(s *seat, other release.Key) commitLag {
	query := commitQuery{s.Commits, other}
	lag, known := p.lacking[query]
	if !known {
		lag.Awaited, lag.lags = p.Lacks(s.Key, other)
		p.lacking[query] = lag
	}
	return lag
}
