package checker

import "github.com/values-watcher/values-watcher/internal/decide/change"

// forgetPast drops what only a further edit could ask about. Most states come after the last edit, and this makes many of them one.
// It reports false if no member has anything left to get, so that no promise can be broken any more.
func (w *world) forgetPast() (goesOn bool) {
	var toGet [paths][maxValues]bool
	for i := range members {
		m := &w.members[i]
		waits := len(w.pending(i)) > 0
		for path, v := range m.Wanted {
			toGet[path][v] = toGet[path][v] || waits && v != m.Ran[path]
		}
		if !waits || !w.reverts(i) {
			m.History.Proved, m.History.Soaking = change.Earlier{}, change.Earlier{}
		}
		if m.Before &= m.Wanted.bit(); !waits {
			m.Before = 0
		}
		goesOn = goesOn || waits
	}
	w.used = [paths]uint8{}
	for path := range paths {
		isWanted := toGet[path] != [maxValues]bool{}
		for v := range maxValues {
			f := &w.facts[path][v]
			if f.tainted = f.tainted && isWanted; !toGet[path][v] {
				f.ranOn = 0
			}
			if !toGet[path][v] && !w.isRun(path, value(v)) { //nolint:gosec // below maxValues
				f.quality = good
			}
		}
	}
	return goesOn
}

// isRun reports whether a member has attempted a value, and has not come through a soak with it.
func (w *world) isRun(path int, v value) bool {
	for i := range members {
		if m := &w.members[i]; m.Ran[path] == v && (m.Well[path] != v || m.Has[path] != v) {
			return true
		}
	}
	return false
}
