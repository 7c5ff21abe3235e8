package values

import (
	"fmt"
	"slices"

	"github.com/values-watcher/values-watcher/internal/flux/release"
	"github.com/values-watcher/values-watcher/internal/flux/source"
	"github.com/values-watcher/values-watcher/internal/flux/text"
)

// Limit is the most referenced data of one release that is merged.
const Limit = 4 << 20

const (
	// memoryPerByte times the limit is the memory that one merge may need.
	memoryPerByte = 24
	// maxDepth bounds the encoding, whose indentation grows with the square of the depth.
	maxDepth = 200
)

// overLimit says why merging would cost too much, or returns "". The view must be pinned.
func overLimit(rel *release.Release, view source.View, limit int) string {
	excess := rel.Excess()
	if excess.Unlisted != nil {
		return excess.WhyUnlisted
	}
	size, largest := 0, 0
	for i := range view {
		n := view[i].Last.Content.Size()
		size += n
		if n > view[largest].Last.Content.Size() {
			largest = i
		}
	}
	if size > limit {
		return fmt.Sprintf("the referenced values are too large: %d bytes, over the limit of %d MiB (the largest is %s)",
			size, limit>>20, view[largest].Use)
	}
	if excess.Inline > 0 || slices.ContainsFunc(view, func(r source.Reading) bool { return r.Last.Content.Dropped() }) {
		return "the values are too large to keep in memory, and could not be read again"
	}
	return overBudget(rel, view, limit*memoryPerByte)
}

// overBudget names the costliest source if the merge would need more memory than budget.
func overBudget(rel *release.Release, view source.View, budget int) string {
	const entries = "its many small entries"
	total := documentCost(string(rel.Inline))
	highest, culprit, cause := total, "spec.values", entries
	// Every source's values are held to the end. While one is parsed, it is held in further forms.
	over := func() bool { return total+highest*3/2 > budget }
	charge := func(i, cost, earlier int, what string) {
		total += cost
		if earlier+cost <= highest {
			return
		}
		highest, culprit, cause = earlier+cost, view[i].String(), entries
		if cost > earlier {
			cause = what
		}
	}
	for i := 0; i < len(view) && !over(); i++ {
		ref, content := rel.ValuesFrom[i], view[i].Last.Content.Reveal()
		switch {
		case ref.TargetPath == "":
			cost := documentCost(content)
			charge(i, cost, 0, entries)
			if !over() { // the aliases are measured by parsing
				charge(i, aliasCost(content, budget), cost, "its YAML aliases")
			}
		case ref.Literal:
			charge(i, assignmentCost(ref.TargetPath, budget)+len(content)*textCost, 0, "the list indexes of its targetPath")
		default:
			charge(i, assignmentCost(ref.TargetPath+"="+content, budget), 0, "the paths and list indexes that it sets")
		}
	}
	if !over() {
		return ""
	}
	return fmt.Sprintf("%s is too large: with %s, the merge would need more than %d MiB of memory", culprit, cause, budget>>20)
}

// Fits reports whether a release's values are within a limit, as far as that shows without a merge.
func Fits(rel *release.Release, view source.View, limit int) bool {
	view, _ = view[:len(rel.ValuesFrom)].Pinned()
	return overLimit(rel, view, limit) == ""
}

// Unwieldy reports whether parsing some contents would take more than the largest merge may.
func Unwieldy(contents []source.Content) bool {
	size := 0
	for _, content := range contents {
		size += content.Size()
		if size > Limit || documentCost(content.Reveal()) > Limit*memoryPerByte/2 {
			return true
		}
	}
	return false
}

// Cost returns about how many bytes a JSON document takes once it is parsed, at most.
func Cost(document []byte) int { return documentCost(string(document)) }

// Explodes reports whether parsing a YAML document would take more than budget bytes of memory.
func Explodes(document string, budget int) bool {
	return documentCost(document) > budget || aliasCost(document, budget) >= budget
}

func deeperThan(value any, depth int) bool {
	switch v := value.(type) {
	case map[string]any:
		for _, child := range v {
			if depth == 0 || deeperThan(child, depth-1) {
				return true
			}
		}
	case []any:
		for _, child := range v {
			if depth == 0 || deeperThan(child, depth-1) {
				return true
			}
		}
	}
	return false
}

func names(view source.View) string {
	if len(view) == 0 {
		return "spec.values"
	}
	return text.List(view.Names())
}
