package change

import "slices"

// These bound the bars of a release whose source never rests.
const maxDropped, maxDroppedLeaves = 16, 4 * maxLeaves

// drop keeps a bar. To make room it forgets the one of least worth.
func (r *Record) drop(bar Bar) {
	if len(bar.Leaves) == 0 {
		return
	}
	bars := append(slices.Clone(r.Dropped), bar)
	for len(bars) > maxDropped || len(bars) > 1 && countLeaves(bars) > maxDroppedLeaves {
		least := 0
		for i := 1; i < len(bars)-1; i++ {
			if worth(bars[i:]) < worth(bars[least:]) {
				least = i
			}
		}
		bars = slices.Delete(bars, least, least+1)
	}
	r.Dropped = bars
}

// worth ranks the first bar. One whose paths a later bar has too is of a value that keeps changing, and must not push out the others.
func worth(bars []Bar) (rank int) {
	first := bars[0]
	covers := func(later Bar) bool { return len(first.Leaves.Where(later.Leaves.HasPath)) == len(first.Leaves) }
	if !slices.ContainsFunc(bars[1:], covers) {
		rank += 2
	}
	if first.Failed {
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

// maxWithdrawn bounds the withdrawn leaves of a release whose source never rests.
const maxWithdrawn = 256

// Withdrawn adds what a release had to what has been withdrawn before, and returns all of that which is not wanted now.
// An also-watch source or a chart is replaced as a matter of routine, with no commit, so the paths in routine do not count.
func Withdrawn(before, had, wanted, routine Set) Set {
	if len(before) > maxWithdrawn {
		before = nil
	}
	return before.Union(had).Where(func(l Leaf) bool { return !wanted.Shows(l) && !routine.HasPath(l) })
}

// Barred returns the leaves of the other members' bars on the pending change.
func (r *Record) Barred() (leaves Set) {
	for _, bar := range r.BarredBy {
		leaves = leaves.Union(bar.Leaves)
	}
	return leaves
}
