package plan

import (
	"slices"

	"github.com/values-watcher/values-watcher/internal/decide/change"
	"github.com/values-watcher/values-watcher/internal/flux/release"
)

// One commit can give each wave its own value at a path, as an image from its own registry. So a later wave's leaf is tied to an
// earlier one's when both are new, and is barred whenever that is. A later value of either belongs to another commit.

// These bound what a member stores: the releases that one leaf is tied to, and all its ties.
const maxTiedTo, maxTies = 4, 512

// topic is what related leaves have in common. A revert follows only a revert, or the way back would be barred with the change.
type topic struct {
	path   change.Leaf
	chart  string
	revert bool
}

func topicOf(l change.Leaf, chart string, revert bool) topic {
	if !l.IsChart() {
		chart = ""
	}
	return topic{l.Path(), chart, revert}
}

// topicsOf returns those that a leaf of an earlier wave goes before. Any change follows a revert, but is tied to it only if Helm has not deployed that.
func topicsOf(l change.Leaf, chart string, revert bool) []topic {
	return slices.Compact([]topic{topicOf(l, chart, false), topicOf(l, chart, revert)})
}

// lead is the newest leaf that a release of an earlier wave has for a topic, or the one that it has reverted.
type lead struct {
	by   release.Key
	leaf change.Leaf
}

// addLeads takes a member whose wave has been judged.
func (p *planner) addLeads(s *seat) {
	trial, pending := &s.History.Trial, s.Pending
	if s.BehindFailure {
		pending = s.passed
	}
	add := func(l change.Leaf, revert, isNewest bool) {
		for _, t := range topicsOf(l, s.Chart, revert) {
			p.ahead[t] = append(p.ahead[t], s)
			hasRoom := len(p.leads[t]) < maxTiedTo || len(p.bars[l]) > 0
			isSettled := isNewest && s.UnsettledSince.IsZero()
			concernsTopic := t.revert == revert || trial.Failed && trial.Tries(l)
			if isSettled && hasRoom && concernsTopic {
				p.leads[t] = append(p.leads[t], lead{s.Key, l})
			}
		}
	}
	if trial.Open() {
		for _, l := range trial.Leaves {
			add(l, trial.Revert, !pending.HasPath(l) || s.Reverts && !trial.Revert)
		}
	}
	for _, l := range pending {
		add(l, s.Reverts, true)
	}
}

// addBarLeads takes the bars of the releases whose wave comes before this one, and is not before the last.
func (p *planner) addBarLeads(last, wave int32) {
	for _, bar := range p.Record.Bars {
		by, theirs := p.seats[bar.By], bar.Wave
		if by != nil {
			theirs = by.wave
		}
		if !bar.Leads || theirs < last || theirs >= wave {
			continue
		}
		for _, l := range bar.Leaves {
			if by != nil && by.Pending.HasPath(l) && !by.Reverts {
				continue
			}
			for _, t := range topicsOf(l, bar.Chart, bar.Revert) {
				if t.revert == bar.Revert || bar.End != change.Unsoaked {
					p.leads[t] = append(p.leads[t], lead{bar.By, l})
				}
			}
		}
	}
}

// tie brings a member's ties up to date.
func (p *planner) tie(s *seat) {
	if s.PendingUnknown || len(s.Ties)+len(s.Pending) == 0 {
		return
	}
	ties := slices.DeleteFunc(slices.Clone(s.Ties), func(t change.Tie) bool { return !s.Pending.Has(t.Mine) && !p.isOpen(t) })
	for _, l := range s.Pending {
		for _, lead := range p.leads[topicOf(l, s.Chart, s.Reverts)] {
			isTied := func(t change.Tie) bool { return t.By == lead.by && (t.Mine == l || t.Theirs == lead.leaf) }
			takesTies := s.UnsettledSince.IsZero() && len(ties) < maxTies
			if takesTies && !slices.ContainsFunc(ties, isTied) && !p.lags(lead.by, s) {
				ties = append(ties, change.Tie{By: lead.by, Mine: l, Theirs: lead.leaf})
			}
		}
	}
	s.Ties = ties
	if len(ties) == 0 {
		s.Ties = nil
	}
}

// lags reports whether a member's commit has yet to reach another member, whose leaf is then from an earlier one.
func (p *planner) lags(key release.Key, s *seat) bool {
	return s.Commits != "" && p.seats[key] != nil && p.lagOf(s, key).lags
}

// isOpen reports whether the other leaf of a tie has yet to be proved.
func (p *planner) isOpen(t change.Tie) bool {
	by := p.seats[t.By]
	if p.barOf(t.By, t.Theirs) != nil {
		return true
	}
	return by != nil && (by.Unread || by.isToRun(t.Theirs))
}

func (p *planner) barOf(by release.Key, l change.Leaf) *change.Bar { return p.gravest[lead{by, l}] }

// findHalts notes the bars on a member's change, in its halts and in its ties. So each lasts for as long as the member waits with that change.
func (p *planner) findHalts(s *seat) {
	ties := slices.Clone(s.Ties)
	for _, l := range s.Pending {
		for _, bar := range p.bars[l] {
			tie := change.Tie{By: bar.By, Mine: l, Theirs: l, End: bar.End}
			isKnown := func(t change.Tie) bool { return t.By == bar.By && t.Mine == l && t.Theirs == l }
			isNew := bar.By != s.Key && len(ties) < 2*maxTies && !slices.ContainsFunc(ties, isKnown)
			if isNew && !p.ignoresBar(s, tie) {
				ties = append(ties, tie)
			}
		}
	}
	for i := range ties {
		t := &ties[i]
		bar := p.barOf(t.By, t.Theirs)
		if bar != nil {
			t.End = bar.End
		} else if t.End != 0 && p.isLifted(t.By, t.Theirs) {
			t.End = 0
		}
		if t.End != 0 && s.Pending.Has(t.Mine) && !p.ignoresBar(s, *t) {
			s.addHalt(*t)
		}
	}
	s.Ties = ties
}

// ignoresBar reports whether a bar means nothing for a member.
func (p *planner) ignoresBar(s *seat, t change.Tie) bool {
	// A value that the other member has itself is no counterpart of another.
	by := p.seats[t.By]
	theyHaveIt := by != nil && (by.Pending.Has(t.Mine) || by.History.Ran.Has(t.Mine))
	if t.Mine != t.Theirs && theyHaveIt {
		return true
	}
	// A revert waits for no soak, so it needs none that was cut short.
	if s.Reverts && t.End == change.Unsoaked {
		return true
	}
	// Of several that have ended a trial alike, one must be able to try again. But an approval was for one try.
	own, theirs := p.barOf(s.Key, t.Mine), p.barOf(t.By, t.Theirs)
	if own == nil || own.NoProof {
		return false
	}
	endedAlike := own.End == change.Failed || t.End != change.Failed
	theirsIsOpen := theirs != nil && theirs.Until.IsZero()
	return endedAlike && (!theirsIsOpen || s.Broken)
}

func (s *seat) addHalt(t change.Tie) {
	i := slices.IndexFunc(s.halts, func(bar change.Bar) bool { return bar.By == t.By })
	if i < 0 {
		i, s.halts = len(s.halts), append(s.halts, change.Bar{By: t.By})
	}
	s.halts[i].Leaves, s.halts[i].End = s.halts[i].Leaves.Union(change.Set{t.Theirs}), max(s.halts[i].End, t.End)
}
