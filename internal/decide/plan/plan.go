package plan

import (
	"cmp"
	"math"
	"slices"
	"time"

	"github.com/values-watcher/values-watcher/internal/decide/change"
	"github.com/values-watcher/values-watcher/internal/flux/gitops"
	"github.com/values-watcher/values-watcher/internal/flux/release"
)

// planner is the work of one Decide.
type planner struct {
	Group
	Plan
	now   time.Time
	seats map[release.Key]*seat
	order []*seat

	// These have, for each leaf: what bars it, whether it is proved, who is trying it, and who is in line for it.
	bars         map[change.Leaf][]*change.Bar
	proved       map[change.Leaf]bool
	trying, line map[change.Leaf][]*seat
	// gravest has each release's gravest bar on a leaf.
	gravest map[lead]*change.Bar
	// These have, for each topic, the members of earlier waves that have yet to prove a change, and their newest leaves.
	ahead map[topic][]*seat
	leads map[topic][]lead
	// unread has the members whose history is, and invalid and unsettled those such members that have been judged.
	unread, invalid, unsettled []*seat

	needed map[release.Key]map[gitops.Ref]bool
	// lacking remembers the answers of Lacks, and reached how many members each Commits has reached, in their order.
	lacking map[commitQuery]commitLag
	reached map[string]int
}

// Decide returns the next record, and a verdict for each member. It changes none of its arguments.
func Decide(record Record, g Group, now time.Time) Plan {
	p := &planner{
		Group: g, now: now, seats: make(map[release.Key]*seat, len(g.Members)),
		Plan: Plan{Record: Record{At: now.UTC(), EligibleSince: map[release.Key]time.Time{}}, Spared: map[release.Key]int{}},
		bars: map[change.Leaf][]*change.Bar{}, proved: map[change.Leaf]bool{}, trying: map[change.Leaf][]*seat{}, line: map[change.Leaf][]*seat{},
		gravest: map[lead]*change.Bar{}, ahead: map[topic][]*seat{}, leads: map[topic][]lead{},
		needed: map[release.Key]map[gitops.Ref]bool{}, lacking: map[commitQuery]commitLag{}, reached: map[string]int{},
	}
	p.seatAll()
	p.carryTurns(record)
	p.collectBars(record)
	p.collectProofs(record)
	p.tieAll()
	for _, s := range p.order {
		p.noteTrials(s)
	}
	for i, s := range p.order {
		p.judge(s, p.order[:i], cmp.Or(record.EligibleSince[s.Key], now))
	}
	p.spreadStuck()
	p.givePlaces()
	p.Verdicts = make([]Verdict, len(p.order))
	for i, s := range p.order {
		p.Verdicts[i] = s.Verdict
		p.noteTurn(s, record)
	}
	return p.Plan
}

// tieAll goes wave by wave, and finds what halts each member.
func (p *planner) tieAll() {
	last, first := int32(math.MinInt32), 0
	for i, s := range p.order {
		if i == 0 || s.wave != last {
			p.addBarLeads(last, s.wave) // first, so that a change which comes after its revert is tied to the bar
			for _, earlier := range p.order[first:i] {
				p.addLeads(earlier)
			}
			last, first = s.wave, i
		}
		p.tie(s)
		p.findHalts(s)
	}
}

// noteTrials indexes the leaves that a member is trying, or has a pass for.
func (p *planner) noteTrials(s *seat) {
	trial, tried := &s.History.Trial, s.passed
	if trial.Open() {
		tried = tried.Union(trial.Leaves)
	}
	if trial.Open() && s.Obstacle == "" { // nobody need wait for what it has been found with, if that leads nowhere
		tried = tried.Union(trial.Found)
	}
	if s.Broken && s.InLine && len(s.halts) == 0 { // its change may be its fix, so it goes first
		tried = tried.Union(s.Pending)
	}
	for _, l := range tried {
		p.trying[l] = append(p.trying[l], s)
	}
	if s.Unread {
		p.unread = append(p.unread, s)
	}
}

// judge finds what a member waits for, but for a place. EligibleAt is since when it has had nobody to follow.
func (p *planner) judge(s *seat, before []*seat, eligibleAt time.Time) {
	leaves := s.Pending.Without(s.Passed.Has) // it has had its turn for the rest
	s.Urgent = s.Broken || len(s.Pending) == 0
	s.MemberWait = p.halt(s)
	if s.Reason == 0 && !s.Urgent {
		s.MemberWait = cmp.Or(p.followWaves(s, leaves), p.followSame(s, leaves))
	}
	if s.Reason == 0 && (s.Asks || !s.UnsettledSince.IsZero()) {
		p.Record.EligibleSince[s.Key] = eligibleAt
	}
	asksForNewChange := s.Asks && !s.Urgent && len(leaves) > 0
	if s.Reason == 0 && asksForNewChange {
		s.MemberWait = p.awaitOthers(s, before, eligibleAt)
	}
	if s.Reason == Halt {
		p.Spared[s.On.Key]++
	}
	p.wakeAt(s.Until)

	if s.InLine && !s.BehindFailure && len(s.halts) == 0 {
		for _, l := range s.Pending {
			p.line[l] = append(p.line[l], s)
		}
	}
	if s.Invalid && !s.BehindFailure {
		p.invalid = append(p.invalid, s)
	}
	if !s.UnsettledSince.IsZero() {
		p.unsettled = append(p.unsettled, s)
	}
}

// givePlaces lets as many members go as there are places: first those that can only get better, then those that have waited longest.
func (p *planner) givePlaces() {
	var asking []*seat
	busy, kept := 0, 0
	for _, s := range p.order {
		asks := s.Asks && s.Reason == 0
		if asks {
			asking = append(asking, s)
		}
		if s.UnderWay {
			busy++
		}
		if s.UnderWay && !asks {
			kept++
		}
	}
	rank := func(s *seat) int { return slices.Index([]bool{s.Broken, s.Reverts, true}, true) }
	slices.SortStableFunc(asking, func(a, b *seat) int {
		return cmp.Or(cmp.Compare(rank(a), rank(b)), p.Record.EligibleSince[a.Key].Compare(p.Record.EligibleSince[b.Key]))
	})
	for _, s := range asking {
		switch {
		case s.UnderWay && kept < p.Parallel: // it keeps its place, unless Flux has started too many by itself, as for first installs
			s.Go, kept = true, kept+1
		case !s.UnderWay && busy < p.Parallel:
			s.Go, busy, kept = true, busy+1, kept+1
		default:
			s.Reason = Place
		}
	}
}

// noteTurn records that a member may get a pass, or has one.
func (p *planner) noteTurn(s *seat, old Record) {
	turn := Turn{s.own(change.Bar{Leaves: s.Passed, End: change.Unfinished, Revert: s.Reverts, Leads: true}), p.now.UTC()}
	if s.Go {
		turn.Leaves = s.Pending
	}
	isSame := func(t Turn) bool { return t.By == turn.By && slices.Equal(t.Leaves, turn.Leaves) }
	if len(turn.Leaves) == 0 || slices.ContainsFunc(p.Record.Turns, isSame) {
		return
	}
	i := slices.IndexFunc(old.Turns, isSame)
	if i >= 0 && !old.Turns[i].At.Before(p.Started) {
		turn.At = old.Turns[i].At // the same turn is no reason for a write
	}
	p.Record.Turns = append(p.Record.Turns, turn)
}

func (p *planner) wakeAt(at time.Time) {
	if p.now.Before(at) && (p.Next.IsZero() || at.Before(p.Next)) {
		p.Next = at
	}
}
