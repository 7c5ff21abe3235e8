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

// stray is a label or an annotation that is none of our settings.
type stray struct{ what, key string }

// looksOurs reports whether a key has our prefix, or nearly.
func looksOurs(key string) bool {
	owner, _, prefixed := strings.Cut(key, "/")
	return prefixed && (owner == domain || text.Nearest(owner, []string{domain}) != "")
}

// noteStrays reports the keys of ours that are misspelt or in the wrong place.
func (p *Policy) noteStrays(strays []stray) {
	strays = slices.DeleteFunc(strays, func(s stray) bool { return !looksOurs(s.key) })
	if len(strays) > maxStrays {
		problem := slices.MinFunc(strays, func(a, b stray) int { return cmp.Or(cmp.Compare(a.key, b.key), cmp.Compare(a.what, b.what)) }).problem()
		problem.Message = fmt.Sprintf("more than %d labels and annotations under %s are unknown. For one, %s", maxStrays, prefix, problem.Message)
		p.Problems = append(p.Problems, problem)
		return
	}
	for _, s := range strays {
		p.Problems = append(p.Problems, s.problem())
	}
}

func (s stray) problem() BadSetting {
	_, name, _ := strings.Cut(s.key, "/")
	advice := "the keys are the label watch and the annotations trigger, debounce, retries, also-watch, rollout, wave and soak"
	switch meant := text.Nearest(name, []string{"watch", "trigger", "debounce", "retries", "also-watch", "rollout", "wave", "soak"}); meant {
	case "":
	case "watch":
		advice = "did you mean the label " + WatchLabel + "?"
	default:
		advice = "did you mean the annotation " + prefix + meant + "?"
	}
	return BadSetting{Key: s.what + " " + s.key, Message: fmt.Sprintf("the %s %s has no effect: %s", s.what, text.Name(s.key), advice)}
}
