package memory

import "slices"

// Warning is something that is wrong with a release.
type Warning struct {
	Reason, Message string
	// Once, if set, names a warning that must not appear again after a restart.
	Once string
	// Withholds means that it keeps values from the release, and Blocks that this is because they are missing or do not merge.
	Withholds, Blocks bool
	// PerEdit means that it is worth saying again after the next edit of a source.
	PerEdit bool
	// ByReason means that it is no news if only its message changes, as when that has a size in it.
	ByReason bool
}

// Warnings remembers the warnings that hold, so that each is given once.
type Warnings struct {
	// setup comes from the release's settings and our rights, and rules from its values and status.
	setup, rules []Warning
}

// SetSetup replaces the warnings about settings and rights, and returns the new ones.
func (w *Warnings) SetSetup(holding []Warning) (fresh []Warning) { return replace(&w.setup, holding) }

// SetRules replaces the warnings about values and status, and returns the new
// ones. A reconcile that only waits must not call it: it has not shown them wrong.
func (w *Warnings) SetRules(holding []Warning) (fresh []Warning) { return replace(&w.rules, holding) }

// Blocked reports whether the values were last found missing or invalid.
func (w *Warnings) Blocked() bool {
	return slices.ContainsFunc(w.rules, func(w Warning) bool { return w.Blocks })
}

func (w *Warnings) noteEdit() {
	w.rules = slices.DeleteFunc(w.rules, func(w Warning) bool { return w.PerEdit })
}

func replace(known *[]Warning, holding []Warning) (fresh []Warning) {
	for _, w := range holding {
		if !slices.ContainsFunc(*known, func(old Warning) bool { return old == w || w.ByReason && old.Reason == w.Reason }) {
			fresh = append(fresh, w)
		}
	}
	*known = holding
	return fresh
}
