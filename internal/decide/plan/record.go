package plan

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/values-watcher/values-watcher/internal/decide/change"
	"github.com/values-watcher/values-watcher/internal/flux/release"
)

// A member's history says what it runs, and the record what the group has seen of it. Either may have been lost,
// or restored from a backup. So whatever one of them bars is barred, until the member has proved it.

// MaxDoubt is how long an API server works on one request, by default. So long may a patch land after its watcher has gone.
const MaxDoubt = time.Minute

// carryTurns keeps the turns that an earlier watcher may yet turn into passes.
func (p *planner) carryTurns(old Record) {
	end := p.Started.Add(MaxDoubt)
	for _, turn := range old.Turns {
		s := p.seats[turn.By]
		if s == nil || !turn.At.Before(p.Started) || !p.now.Before(end) {
			continue
		}
		isTaken := len(s.Passed) > 0 || s.UnderWay
		mayStillWait := s.Unread || slices.ContainsFunc(turn.Leaves, s.Pending.Has)
		if !isTaken && mayStillWait {
			s.passed, p.Record.Turns = turn.Leaves, append(p.Record.Turns, turn)
			p.wakeAt(end)
		}
	}
}

// collectBars brings the bars and the open trials up to date, and indexes those that keep a leaf from others.
func (p *planner) collectBars(old Record) {
	ended := map[release.Key][]change.Bar{}
	add := func(bar change.Bar) {
		if !bar.Expired(p.now) {
			bar.Leaves = bar.Leaves.Without(func(l change.Leaf) bool { return p.isLifted(bar.By, l) })
			ended[bar.By] = change.AddBar(ended[bar.By], bar)
		}
	}
	for _, bar := range old.Bars {
		add(bar)
	}
	for _, turn := range old.Turns {
		if p.seats[turn.By] == nil {
			add(turn.Ended(nil, p.now))
		}
	}
	for _, trial := range old.Trials {
		s := p.seats[trial.By]
		switch {
		case s == nil:
			add(trial.Ended(nil, p.now))
		case s.Unread && s.History.Ran == nil:
			p.addTrial(trial)
		case !s.History.Trial.Open() || !slices.Equal(s.History.Trial.Bar().Leaves, trial.Leaves):
			add(trial.Ended(s.History.Ran, p.now))
		}
	}
	for _, s := range p.order {
		for _, bar := range s.History.Bars {
			add(s.own(bar))
		}
		if trial := &s.History.Trial; trial.Open() {
			p.addTrial(s.own(trial.Bar()))
		}
	}
	for _, key := range slices.SortedFunc(maps.Keys(ended), release.CompareKeys) {
		for _, bar := range ended[key] {
			p.Record.Bars = append(p.Record.Bars, bar)
			p.index(bar)
			p.wakeAt(bar.Until.Add(time.Second))
		}
	}
}

// own returns a bar of the member's History as the group's record has it.
func (s *seat) own(bar change.Bar) change.Bar {
	bar.By, bar.Wave, bar.Chart = s.Key, s.wave, s.Chart
	return bar
}

func (p *planner) addTrial(trial change.Bar) {
	if len(trial.Leaves) > 0 {
		p.Record.Trials = append(p.Record.Trials, trial)
	}
	if trial.End == change.Failed {
		p.index(trial)
	}
}

func (p *planner) index(bar change.Bar) {
	for _, l := range bar.Leaves {
		known := p.barOf(bar.By, l)
		if known == nil || bar.End > known.End {
			p.gravest[lead{bar.By, l}] = &bar
		}
		// A few are enough to halt on, if they are the gravest. The open trials come first.
		bars := p.bars[l]
		bars = append(bars, &bar)
		slices.SortStableFunc(bars, func(a, b *change.Bar) int { return cmp.Compare(b.End, a.End) })
		p.bars[l] = bars[:min(len(bars), maxTiedTo)]
	}
}

// isLifted reports whether a release no longer bars a leaf: it has proved that, or a person has taken it out of the group.
func (p *planner) isLifted(by release.Key, l change.Leaf) bool {
	if s := p.seats[by]; s != nil {
		return s.History.Runs(l)
	}
	return p.HasLeft(by)
}

// collectProofs keeps a proof only until its rollout has ended. The value may stop working before anybody comes back to it.
func (p *planner) collectProofs(old Record) {
	wanted, unread := map[change.Leaf]bool{}, false
	for _, s := range p.order {
		for _, l := range s.Pending {
			wanted[l] = true
		}
		unread = unread || s.Unread && p.now.Before(p.Started.Add(MaxDoubt))
	}
	add := func(by *seat, leaves change.Set) {
		leaves = leaves.Where(func(l change.Leaf) bool {
			mayBeWanted := unread || wanted[l]
			mayStillRun := by.Unread || by.History.Runs(l)
			return !p.proved[l] && mayBeWanted && mayStillRun
		})
		for _, l := range leaves {
			p.proved[l] = true
		}
		if len(leaves) > 0 {
			p.Record.Proofs = append(p.Record.Proofs, Proof{by.Key, leaves})
		}
	}
	for _, proof := range old.Proofs {
		if by := p.seats[proof.By]; by != nil {
			add(by, proof.Leaves)
		}
	}
	for _, s := range p.order {
		trial := &s.History.Trial
		if !trial.PassedAt.Before(cmp.Or(old.At, p.Started)) {
			add(s, trial.Leaves.Where(trial.Proves))
		}
	}
}

// With returns the record with what another bars. That is the stored one, if it could be read only after the first plan.
func (r Record) With(stored Record) Record {
	if r.At.IsZero() {
		return stored
	}
	r.Turns, r.Bars, r.Trials = slices.Concat(stored.Turns, r.Turns), slices.Concat(stored.Bars, r.Bars), slices.Concat(stored.Trials, r.Trials)
	return r
}
