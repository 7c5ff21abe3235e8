package watcher

import (
	"os"
	"runtime/debug"
)

// Go lets the heap grow to twice what is in use. From manyReleases on, that margin is
// tens of megabytes, and worth more than the CPU that a smaller one costs at a start.
const manyReleases, theirGCPercent = 2000, 65

// fitHeap takes the size of a list of releases. GOGC, if it is set, has the last word.
func fitHeap(releases int) {
	if releases >= manyReleases && os.Getenv("GOGC") == "" {
		debug.SetGCPercent(theirGCPercent)
	}
}
