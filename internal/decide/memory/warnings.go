package memory

import "slices"

// Warning is something that is wrong with a release.
type Warning struct {
	Reason, Message string
	// Once, if set, names a warning that must not appear again after a restart.
	Once string
	// Withholds means that it keeps values from the release.
	Withholds bool
	// PerEdit means that it is worth saying again after the next edit of a source.
	PerEdit bool
	// ByReason means that it is no news if only its message changes, as when that has a size in it.
	ByReason bool
}

// Warnings remembers the warnings that hold, so that each is given once.
type Warnings struct {
	// setup comes from the release's settings and our rights, and rules from its values and status.
	setup, rules []Warning
	incident     bool
}

// SetSetup replaces the warnings about settings and rights, and returns the new ones.
func (w *Warnings) SetSetup(holding []Warning) (fresh []Warning) { return replace(&w.setup, holding) }

// SetRules replaces the warnings about values and status, and returns the new
// ones. A reconcile that only waits must not call it: it has not shown them wrong.
func (w *Warnings) SetRules(holding []Warning) (fresh []Warning) { return replace(&w.rules, holding) }

// Opened notes that a warning which withholds values has gone out. Forwarded, it opens an incident.
func (w *Warnings) Opened() { w.incident = true }

// Resolvable reports whether an incident is open, and all its causes have ended.
func (w *Warnings) Resolvable() bool {
	return w.incident && !w.Withholding()
}

// Withholding reports whether a warning holds that keeps values from the release.
func (w *Warnings) Withholding() bool {
	withholds := func(w Warning) bool { return w.Withholds }
	return slices.ContainsFunc(w.setup, withholds) || slices.ContainsFunc(w.rules, withholds)
}

// Resolved closes the incident.
func (w *Warnings) Resolved() { w.incident = false }

// Forget takes back all the warnings, for a release that is no longer watched.
func (w *Warnings) Forget() { w.setup, w.rules = nil, nil }

// TakeOver takes the open incident from an earlier memory of the release.
func (w *Warnings) TakeOver(earlier *Warnings) { w.incident = earlier.incident }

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
