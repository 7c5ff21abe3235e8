package release

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/values-watcher/values-watcher/internal/flux/text"
)

// maxStrays is how many stray keys get a warning each. More share one.
const maxStrays = 4

// The places of a setting.
const label, annotation = "label", "annotation"

// stray is a label or an annotation that looks like one of our settings, and is none.
type stray struct {
	place, key string
	// meant is the setting that it misspells or misplaces, or nil. Applied means that this has taken its most careful meaning.
	meant   *setting
	applied bool
}

// looksOurs reports whether a key has our prefix, or nearly.
func looksOurs(key string) bool {
	owner, _, prefixed := strings.Cut(key, "/")
	return prefixed && (owner == domain || text.Nearest(owner, []string{domain}) != "")
}

func findStrays(settings []setting, labels, annotations map[string]string) (strays []stray) {
	for place, all := range map[string]map[string]string{label: labels, annotation: annotations} {
		for key := range all {
			known := place == annotation && slices.Contains(ownAnnotations, key) || slices.ContainsFunc(settings, func(s setting) bool {
				return s.key == key && (s.place() == place || s.orLabel)
			})
			if !known && looksOurs(key) {
				strays = append(strays, stray{place: place, key: key, meant: nearestSetting(settings, key)})
			}
		}
	}
	return strays
}

func nearestSetting(settings []setting, key string) *setting {
	names := make([]string, len(settings))
	for i := range settings {
		names[i] = strings.TrimPrefix(settings[i].key, prefix)
	}
	_, name, _ := strings.Cut(key, "/")
	if i := slices.Index(names, text.Nearest(name, names)); i >= 0 {
		return &settings[i]
	}
	return nil
}

// takeMisspelt treats a setting whose key is misspelt like one whose value is. The label is
// left out: a stray key must not take a release out of the watch that its Namespace has put it in.
func (d *draft) takeMisspelt(s setting, strays []stray) {
	for i := range strays {
		meant := strays[i].meant
		if meant != nil && meant.key == s.key && s.key != WatchLabel {
			s.careful(d)
			strays[i].applied = true
		}
	}
}

func (d *draft) noteStrays(strays []stray) {
	if len(strays) <= maxStrays {
		for _, s := range strays {
			d.Problems = append(d.Problems, s.problem())
		}
		return
	}
	slices.SortFunc(strays, func(a, b stray) int { return cmp.Or(cmp.Compare(a.key, b.key), cmp.Compare(a.place, b.place)) })
	withholding := slices.IndexFunc(strays, func(s stray) bool { return s.applied && s.meant.withholds })
	problem := strays[max(withholding, 0)].problem()
	problem.Message = fmt.Sprintf("more than %d labels and annotations under %s are unknown. For one, %s", maxStrays, prefix, problem.Message)
	d.Problems = append(d.Problems, problem)
}

func (s stray) problem() BadSetting {
	problem := BadSetting{Key: s.place + " " + s.key}
	name := s.place + " " + text.Name(s.key)
	switch {
	case s.meant == nil:
		problem.Message = fmt.Sprintf("the %s has no effect: there is no such setting", name)
	case s.applied:
		problem.Withholds = s.meant.withholds
		problem.Message = fmt.Sprintf("the %s is no setting, so %s: did you mean the %s %s?", name, s.meant.otherwise, s.meant.place(), s.meant.key)
	default:
		problem.Message = fmt.Sprintf("the %s has no effect: did you mean the %s %s?", name, s.meant.place(), s.meant.key)
	}
	return problem
}
