package diagnose

import (
	"slices"
	"strings"

	"github.com/values-watcher/values-watcher/internal/flux/text"
)

// confirm checks a verdict that the HelmRelease has given against the Trail.
// Recheck says that no change of the release or its sources need follow when the wait is over.
func (s *subject) confirm(state ArrivalState, message string) (_ ArrivalState, _ string, recheck bool) {
	if s.cluster.Trail == nil || state != Delivered && state != Failed {
		return state, message, false
	}
	l := s.lookAtValues()
	// A failure does not count either, while a new variable is on its way.
	if f, pending := l.first(VariablesNotApplied); pending && !f.Stuck && !s.rel.Suspended {
		return Waiting, f.Summary, true
	} else if state == Failed {
		return state, message, false
	} else if pending {
		return Failed, f.Summary + "; it or the release is suspended", false
	}
	if f, changed := l.first(ChangedByHand); changed {
		return Failed, f.Summary, false
	}
	if i := slices.IndexFunc(l.gaps, Gap.passing); i >= 0 {
		return Waiting, "not checked yet: " + l.gaps[i].String(), true
	}
	if s.cluster.Alone {
		l.join(s.lookAround())
	}
	remarks := []string{message}
	for _, f := range l.findings {
		remarks = append(remarks, "but "+f.Summary)
	}
	if len(l.gaps) > 0 {
		links := make([]string, len(l.gaps))
		for i, gap := range l.gaps {
			links[i] = gap.What
		}
		remarks = append(remarks, "not checked (explain says why): "+text.List(links))
	}
	return Delivered, strings.Join(remarks, "; "), false
}
