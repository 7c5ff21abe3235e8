package memory

import (
	"slices"

	"github.com/values-watcher/values-watcher/internal/flux/release"
	"github.com/values-watcher/values-watcher/internal/flux/source"
	"github.com/values-watcher/values-watcher/internal/flux/values"
)

// Merged keeps the merged values for one fingerprint of the sources. While that holds, no YAML is parsed.
type Merged struct {
	valid       bool
	fingerprint uint64
	results     Values
	// view is what was merged, until a reconcile has used it. A source that
	// changes faster than it can be merged would otherwise never get a decision.
	view source.View
	// taken counts the reconciles that had the values, so that a slow merge cannot take one back in time.
	taken uint64
}

// Merge is the input of a merge, which runs outside the engine's lock.
type Merge struct {
	Release *release.Release
	Sources source.View
	taken   uint64
}

// Covers reports whether the merged values are those of this view.
func (m *Merged) Covers(view source.View) bool {
	return m.valid && m.fingerprint == view.Fingerprint(source.Values)
}

// Usable reports whether Take would succeed.
func (m *Merged) Usable(view source.View) bool { return m.view != nil || m.Covers(view) }

// Input returns the input for a merge that starts now.
func (m *Merged) Input(rel *release.Release, view source.View) *Merge {
	return &Merge{rel, view, m.taken}
}

// Keep takes the results of a merge, given the release as it is by now.
func (m *Merged) Keep(input *Merge, results Values, rel *release.Release) {
	if !rel.SameSpec(input.Release) || rel.Staged() != input.Release.Staged() {
		return
	}
	m.valid, m.fingerprint, m.results, m.view = true, input.Sources.Fingerprint(source.Values), results, nil
	if m.taken == input.taken && slices.Equal(rel.Policy.AlsoWatch, input.Release.Policy.AlsoWatch) {
		m.view = input.Sources
	}
}

// Take returns the merged values for a reconcile. If the sources have moved on
// since the merge, it also returns the older view that the values belong to.
func (m *Merged) Take(rel *release.Release, view source.View) (results Values, older source.View) {
	if !m.Covers(view) {
		older = m.view
	} else if m.results.Fault() == values.Missing {
		// The fingerprint does not tell a missing key from a missing object, and this parses nothing.
		m.results.Results = values.ComputeAll(rel, view, 0)
	}
	m.view = nil
	m.taken++
	return m.results, older
}

// DropView keeps a reconcile from acting on sources that are known to be out of date.
func (m *Merged) DropView() { m.view = nil }

func (m *Merged) reset() { *m = Merged{taken: m.taken} }
