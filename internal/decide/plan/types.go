// Package plan decides for a whole group, in one function with no client and no clock: Decide. It keeps four rules.
//
//  1. The order is fixed before anyone waits: Flux's own, then wave, then name. A member waits only for one
//     before it, or for a trial that has begun. So turns form no cycle.
//  2. A member has one trial at a time. Any end of it but a passed soak bars the change.
//  3. A halt never gives way. A wait that only a person can end says so.
//  4. The record is written first, and then the pass. That is the caller's duty: see Record.Grants.
//
// test/checker explores every state of it, within bounds.
package plan

import (
	"slices"
	"time"

	"github.com/values-watcher/values-watcher/internal/decide/change"
	"github.com/values-watcher/values-watcher/internal/flux/gitops"
	"github.com/values-watcher/values-watcher/internal/flux/release"
)

// Group is all that a plan is made from, besides the record and the time.
type Group struct {
	// Members may be in any order.
	Members []*Member
	// Needs returns what Flux lets go before an object: other releases, and whatever leads to them.
	Needs func(gitops.Ref) []gitops.Ref
	// HasLeft reports whether a person has taken a release out of the group, as opposed to deleting it.
	HasLeft func(release.Key) bool
	// Lacks returns the step that one member's commit has yet to take on its way to another. Members with the same Commits get the same answer.
	Lacks func(of, other release.Key) (gitops.Awaited, bool)
	// Parallel is how many members may be under way. QuietWait and RevisionWait bound the waits Quiet and Commit.
	Parallel                int
	QuietWait, RevisionWait time.Duration
	// Started is when this watcher began to lead.
	Started time.Time
}

// Member is one release of a group.
type Member struct {
	Key  release.Key
	Wave int32
	Soak time.Duration
	// Chart is the name of its chart.
	Chart   string
	History change.History
	// Pending is the change that Flux has yet to attempt, and Passed the one for which it has a pass, or may have.
	Pending, Passed change.Set
	// PendingSince and SoakIsTimeOnly are for people: when Pending last changed, if that is known, and that its soak is time only.
	PendingSince   time.Time
	SoakIsTimeOnly bool
	// Reverts means that Pending leads back to what it ran well before.
	Reverts bool
	// Commits stands for those that have brought Pending, or is "".
	Commits string

	// Asks means that it has a trigger which nothing but the plan is known to hold. InLine means that it may soon have.
	Asks, InLine bool
	// UnderWay means that it takes up a place, and Unready that whatever Flux runs after it has to wait.
	UnderWay, Unready bool
	// Broken means that it has failed. Retries means that Flux has a limited number of tries left.
	Broken, Retries bool
	// OnItsWay means that a further try is about to come, or is in its soak.
	OnItsWay bool
	// BehindFailure means that it waits for a dependency that has failed, and so is not going to get its change.
	BehindFailure bool
	// Obstacle is why it cannot get on without a person, as in "is suspended". Restless means that its sources keep changing.
	Obstacle string
	Restless bool

	// Unread means that its History has yet to be read, and PendingUnknown that Pending is not known.
	Unread, PendingUnknown bool
	// UnsettledSince is set while an edit may be on its way to Pending.
	UnsettledSince time.Time
	// Invalid means that its values do not merge. Keys are then all that it reads, and otherwise those that bring Pending.
	Invalid bool
	Keys    change.Set
}

// IsToRun reports whether the member has yet to get one of the leaves, or to prove it.
func (m *Member) IsToRun(leaves change.Set) bool { return slices.ContainsFunc(leaves, m.isToRun) }

func (m *Member) isToRun(l change.Leaf) bool { return m.Pending.Has(l) || m.History.Trial.Tries(l) }

// HasHad reports whether Helm has deployed some of the leaves for the member, and none is still to come.
func (m *Member) HasHad(leaves change.Set) bool {
	trial := &m.History.Trial
	runsWell := trial.Deployed && !trial.Failed
	isToCome := func(l change.Leaf) bool { return m.Pending.Has(l) || trial.Tries(l) && !runsWell }
	has := func(l change.Leaf) bool { return m.History.Runs(l) || trial.Tries(l) }
	return !slices.ContainsFunc(leaves, isToCome) && slices.ContainsFunc(leaves, has)
}

// Record is what a group remembers. Its slices are replaced and never changed. Its JSON is a stored format.
type Record struct {
	// At is the time of the plan that made it.
	At time.Time `json:"at"`
	// Turns are the members that may get a change, or have a pass for it.
	Turns []Turn `json:"turns,omitempty"`
	// Bars are the changes whose trial has ended without a passed soak, and Trials what the open ones would bar.
	// They outlast their members.
	Bars   []change.Bar `json:"bars,omitempty"`
	Trials []change.Bar `json:"trials,omitempty"`
	// Proofs last for as long as their member runs the leaves, and another has yet to.
	Proofs []Proof `json:"proofs,omitempty"`
	// EligibleSince is since when each member has had nobody to follow. It is not stored.
	EligibleSince map[release.Key]time.Time `json:"-"`
}

// Turn is a member's right to a pass.
type Turn struct {
	// Bar is what it leaves behind if it is deleted: it may have had its pass.
	change.Bar
	At time.Time `json:"at"`
}

// Proof is leaves that a member has come through a soak with.
type Proof struct {
	By     release.Key `json:"by"`
	Leaves change.Set  `json:"leaves"`
}

// Grants reports whether a member may be given its pass, if this is the record that has been written.
func (r *Record) Grants(v *Verdict) bool {
	isItsTurn := func(t Turn) bool { return t.By == v.Key && slices.Equal(t.Leaves, v.Pending) }
	return v.Go && (v.Urgent || slices.ContainsFunc(r.Turns, isItsTurn))
}

// Plan is the answer of Decide.
type Plan struct {
	Record Record
	// Verdicts are in the order of turns.
	Verdicts []Verdict
	// Spared counts the members that each release halts.
	Spared map[release.Key]int
	// Next is when the plan changes with no event to show it, or zero.
	Next time.Time
}

// Verdict is what one member may do about its pending change.
type Verdict struct {
	*Member
	// Go means that it is the member's turn. Urgent means that this need not be written first: it has failed, or gets nothing new.
	Go, Urgent bool
	MemberWait
	// Ties take the place of those in its History.
	Ties []change.Tie
}

// MemberWait is why a member may not go. It is zero if the plan has nothing against that.
type MemberWait struct {
	Reason Reason
	// On is the release that it waits for. For a Commit it is what that has yet to reach.
	On gitops.Ref
	// Detail says more about On, as in "has failed".
	Detail string
	// Refused means that no time will end the wait. Stuck means that no halt reports it either.
	Refused, Stuck bool
	// Until is the end of a wait that has a bound.
	Until time.Time
}

// Reason is a kind of wait.
type Reason uint8

// The reasons.
const (
	// Halt means that another member has ended a trial of the change, or of a related one, without passing it.
	Halt Reason = iota + 1
	// Follow means that another member is to prove it first.
	Follow
	// Quiet and Commit mean that a member before this one may be about to get it too.
	Quiet
	Commit
	// Place means that as many members are under way as may be.
	Place
)

// Ref names a release.
func Ref(key release.Key) gitops.Ref { return gitops.Ref{Kind: release.Kind, Key: key} }
