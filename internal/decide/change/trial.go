package change

import (
	"slices"
	"time"

	"github.com/values-watcher/values-watcher/internal/flux/release"
)

// Trial is a release's last change, from Flux's attempt to the end of its soak.
type Trial struct {
	Leaves Set `json:"leaves,omitempty"`
	// Found is what the release was first seen with, as after its install. It is barred only if it fails.
	Found Set `json:"found,omitempty"`
	// Was is what Helm has deployed at those paths. Once it has deployed the trial, that is only the leaves which were there all along.
	Was Set `json:"was,omitempty"`
	// Began is the start of the first of the trials that have replaced each other, and Edits how often that has happened.
	Began time.Time `json:"began,omitzero"`
	Edits int       `json:"edits,omitempty"`
	// Overtook means that Helm had not deployed the one before.
	Overtook bool `json:"overtook,omitempty"`
	Deployed bool `json:"deployed,omitempty"`
	// Since is when the soak began. It is zero unless that is running.
	Since time.Time `json:"since,omitzero"`
	// Lost is the time since then in which no pod of the change was seen well. It does not count towards the soak.
	Lost time.Duration `json:"lost,omitempty"`
	// Wait is what holds the soak up.
	Wait release.SoakWait `json:"wait,omitzero"`
	// Revision is the Helm revision that has been soaking, and Asked the release's AskMark when that came.
	// They outlast a failure, since Flux takes a rollback that it meets halfway for one.
	Revision int    `json:"revision,omitempty"`
	Asked    string `json:"asked,omitempty"`
	// Failed stays set through a retry, until a soak has passed.
	Failed bool `json:"failed,omitempty"`
	// Undone means that Flux has called the release Ready after that failure. It forgets the failure at the next change of the spec.
	Undone bool `json:"undone,omitempty"`
	// NoProof marks a change that was approved, or may not have been rendered.
	NoProof  bool      `json:"noProof,omitempty"`
	Revert   bool      `json:"revert,omitempty"`
	PassedAt time.Time `json:"passedAt,omitzero"`
	// TimeOnly means that the soak that has passed has seen no pod.
	TimeOnly bool `json:"timeOnly,omitempty"`
}

// Open reports whether there is a trial, and it has yet to pass.
func (t *Trial) Open() bool { return t.PassedAt.IsZero() && len(t.Leaves)+len(t.Found) > 0 }

// Tries reports whether the leaf is on an open trial.
func (t *Trial) Tries(l Leaf) bool { return t.Open() && (t.Leaves.Has(l) || t.Found.Has(l)) }

// Proves reports whether the trial can show others that a leaf works. To go back after a failure may change no pod, and so shows nothing.
func (t *Trial) Proves(l Leaf) bool { return !t.NoProof && t.Leaves.Has(l) && !t.Was.Has(l) }

// Soaking reports whether the soak is running.
func (t *Trial) Soaking() bool { return !t.Since.IsZero() }

// SoakEnd returns when the running soak ends, unless it loses more time.
func (t *Trial) SoakEnd(soak time.Duration) time.Time { return t.Since.Add(t.Lost).Add(soak) }

// AwaitsHelm reports whether the trial is open, and not in its soak.
func (t *Trial) AwaitsHelm() bool { return t.Open() && !t.Soaking() }

// Start begins the soak, unless that is running.
func (t *Trial) Start(now time.Time) {
	if t.AwaitsHelm() {
		t.Since, t.Deployed, t.Was = now.UTC(), true, t.Was.Where(t.Leaves.Has)
	}
}

// Interrupt has the soak start again.
func (t *Trial) Interrupt() { t.Since, t.Lost, t.Wait = time.Time{}, 0, release.SoakWait{} }

// Fail takes a failure. Any part of the trial may be its cause.
func (t *Trial) Fail() {
	t.Failed = t.Open()
	t.Interrupt()
}

// Bar returns what the open trial bars, or will if it ends now.
func (t *Trial) Bar() Bar {
	bar := Bar{Leaves: t.Leaves, End: Unfinished, Revert: t.Revert, NoProof: t.NoProof, Leads: len(t.Found) == 0}
	switch {
	case t.Failed:
		bar.Leaves, bar.End = t.Leaves.Union(t.Found), Failed
	case t.Deployed:
		bar.End = Unsoaked
	}
	return bar
}

// End is how a trial has ended without a passed soak. A higher one says more against the change.
type End uint8

// The ends.
const (
	// Unsoaked means that the change was given up after Helm had deployed it, and Unfinished before.
	Unsoaked End = iota + 1
	Unfinished
	Failed
)

// Bar keeps leaves from the other members of a group, until its own release has proved them.
type Bar struct {
	// By, Wave and Chart are those of that release. A History leaves them out.
	By    release.Key `json:"by,omitzero"`
	Wave  int32       `json:"wave,omitempty"`
	Chart string      `json:"chart,omitempty"`

	Leaves Set `json:"leaves"`
	End    End `json:"end"`
	// Until is zero for as long as the trial is open.
	Until time.Time `json:"until,omitzero"`
	// NoProof and Revert are those of the trial. Leads means that the release has had no newer change at these paths, so that a later wave's belongs to this one.
	NoProof bool `json:"noProof,omitempty"`
	Revert  bool `json:"revert,omitempty"`
	Leads   bool `json:"leads,omitempty"`
}

// Ended returns the bar of a trial whose release now has these leaves. What it keeps is barred only if it has failed.
func (b Bar) Ended(next Set, now time.Time) Bar {
	b.Until = now.Add(Day).UTC()
	if b.End != Failed && next != nil {
		b.Leaves = b.Leaves.Without(next.Shows)
	}
	return b
}

// Expired reports whether the bar has run out.
func (b Bar) Expired(now time.Time) bool { return !b.Until.IsZero() && now.After(b.Until) }

// Lift returns the bars without the leaves that are no longer barred.
func Lift(bars []Bar, lifted func(Bar, Leaf) bool) (left []Bar) {
	for _, bar := range bars {
		bar.Leaves = bar.Leaves.Without(func(l Leaf) bool { return lifted(bar, l) })
		if len(bar.Leaves) > 0 {
			left = append(left, bar)
		}
	}
	return left
}

// supersede returns the bars as they are after a newer change.
func supersede(bars []Bar, newer Set) []Bar {
	bars = slices.Clone(bars)
	for i := range bars {
		bars[i].Leads = bars[i].Leads && !slices.ContainsFunc(bars[i].Leaves, newer.HasPath)
	}
	return bars
}

// These bound the bars of a release whose source never rests.
const maxBars, maxBarredLeaves = 16, 2 * maxLeaves

// AddBar returns one release's bars with a further one. To make room it forgets the one of least worth.
func AddBar(bars []Bar, bar Bar) []Bar {
	if len(bar.Leaves) == 0 {
		return bars
	}
	bars = append(Lift(bars, func(old Bar, l Leaf) bool { return old.End <= bar.End && bar.Leaves.Has(l) }), bar)
	for len(bars) > maxBars || len(bars) > 1 && countLeaves(bars) > maxBarredLeaves {
		least := 0
		for i := 1; i < len(bars)-1; i++ {
			if worth(bars[i:]) < worth(bars[least:]) {
				least = i
			}
		}
		bars = slices.Delete(bars, least, least+1)
	}
	return bars
}

// worth ranks the first bar. One whose paths a later bar has too is of a value that keeps changing, and must not push out the others.
func worth(bars []Bar) (rank int) {
	first := bars[0]
	covers := func(later Bar) bool { return len(first.Leaves.Without(later.Leaves.HasPath)) == 0 }
	if !slices.ContainsFunc(bars[1:], covers) {
		rank += 2
	}
	if first.End == Failed {
		rank++
	}
	return rank
}

func countLeaves(bars []Bar) (n int) {
	for _, bar := range bars {
		n += len(bar.Leaves)
	}
	return n
}
