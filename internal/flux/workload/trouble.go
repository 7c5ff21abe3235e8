package workload

import "time"

// Trouble returns the judgement of a workload by itself, if something is wrong with it.
func (w *Workload) Trouble(now time.Time) (Judgement, bool) {
	l := look{now: now}
	if j, found := l.findBroken(Judgement{ID: w.ID(), Workload: w}, w.current()); found {
		return j, true
	}
	j := l.judge(w)
	return j, j.State == Stalled
}
