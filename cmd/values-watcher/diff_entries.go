package main

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"unicode"

	"github.com/values-watcher/values-watcher/internal/command/preview"
)

// entry is some releases to which a change does the same, but for their own names.
type entry struct {
	releases []preview.ReleaseReport
	// lines has each topic's lines in the forms that are true of all the releases.
	lines [topics][]forms
}

// forms are the ways to write one line: as it is, and with a word in the place of the release's name and of its namespace. One may be nil.
type forms struct{ exact, general *line }

// entriesOf groups the releases, the most urgent first. It only counts those to which nothing happens, unless the report is about one.
func entriesOf(diff preview.Diff) (entries []*entry, unchanged int) {
	for _, r := range diff.Releases {
		own := entryOf(r)
		if r.Effect == preview.None && own.urgency() == topics && len(diff.Releases) > 1 {
			unchanged++
		} else if i := slices.IndexFunc(entries, own.isLike); i >= 0 {
			entries[i].take(own)
		} else {
			entries = append(entries, own)
		}
	}
	slices.SortStableFunc(entries, func(a, b *entry) int { return cmp.Compare(a.urgency(), b.urgency()) })
	return entries, unchanged
}

func entryOf(r preview.ReleaseReport) *entry {
	e := &entry{releases: []preview.ReleaseReport{r}}
	for about, lines := range storyOf(r) {
		for _, exact := range lines {
			general := exact
			general.quotes = make([]string, len(exact.quotes))
			for i, quote := range exact.quotes {
				general.quotes[i] = replaceWord(replaceWord(quote, r.Name, "<name>"), r.Namespace, "<namespace>")
			}
			e.lines[about] = append(e.lines[about], forms{&exact, &general})
		}
	}
	return e
}

// replaceWord replaces a word where no letter or digit stands next to it.
func replaceWord(s, word, with string) string {
	isInWord := func(at int) bool {
		isWithin := at >= 0 && at < len(s)
		return isWithin && (unicode.IsLetter(rune(s[at])) || unicode.IsDigit(rune(s[at])))
	}
	var replaced strings.Builder
	at := 0
	for part := range strings.SplitSeq(s, word) {
		replaced.WriteString(part)
		at += len(part)
		switch {
		case at == len(s):
		case isInWord(at-1) || isInWord(at+len(word)):
			replaced.WriteString(word)
		default:
			replaced.WriteString(with)
		}
		at += len(word)
	}
	return replaced.String()
}

// shared returns the forms in which two lines are the same.
func (f forms) shared(other forms) forms {
	ifSame := func(a, b *line) *line {
		if a == nil || b == nil || !a.equal(*b) {
			return nil
		}
		return a
	}
	return forms{ifSame(f.exact, other.exact), ifSame(f.general, other.general)}
}

func (e *entry) effect() preview.Effect { return e.releases[0].Effect }

// rollout returns the group in whose rollout the releases would upgrade, or "".
func (e *entry) rollout() string {
	if place := e.releases[0].Rollout; place.Order > 0 {
		return place.Group
	}
	return ""
}

func (e *entry) isLike(other *entry) bool {
	return e.effect() == other.effect() && e.rollout() == other.rollout() && slices.EqualFunc(e.lines[:], other.lines[:], func(a, b []forms) bool {
		return slices.EqualFunc(a, b, func(a, b forms) bool { return a.shared(b) != forms{} })
	})
}

// take adds the releases of an entry that is like this one.
func (e *entry) take(other *entry) {
	e.releases = append(e.releases, other.releases...)
	for about, lines := range e.lines {
		for i := range lines {
			lines[i] = lines[i].shared(other.lines[about][i])
		}
	}
}

// urgency returns the first topic that an entry has, or topics if it has none.
func (e *entry) urgency() topic {
	about := failure
	for about < topics && len(e.lines[about]) == 0 {
		about++
	}
	return about
}

// story returns what the report says of the releases.
func (e *entry) story() (s story) {
	for about, lines := range e.lines {
		for _, f := range lines {
			s.add(topic(about), *cmp.Or(f.exact, f.general))
		}
	}
	group := e.rollout()
	if group != "" && len(e.releases) == 1 {
		s.add(remarks, say(fmt.Sprintf("number %d in the rollout %%s", e.releases[0].Rollout.Order), group))
	} else if group != "" {
		s.add(remarks, say("in the rollout %s, in this order", group))
	}
	return s
}

// names returns those of the releases, in the order of their rollout.
func (e *entry) names(withNamespace bool) (names []string) {
	byOrder := func(a, b preview.ReleaseReport) int { return cmp.Compare(a.Rollout.Order, b.Rollout.Order) }
	for _, r := range slices.SortedStableFunc(slices.Values(e.releases), byOrder) {
		if withNamespace {
			r.Name = r.Namespace + "/" + r.Name
		}
		names = append(names, r.Name)
	}
	return names
}

func countReleases(n int) string {
	if n == 1 {
		return "1 release"
	}
	return fmt.Sprint(n, " releases")
}
