package decide

import (
	"time"

	"github.com/values-watcher/values-watcher/internal/flux/release"
)

// Settings are the flags of the same names.
type Settings struct {
	Debounce             time.Duration
	MissingGrace         time.Duration
	FlapBurst            int
	FlapInterval         time.Duration
	DependencyWait       time.Duration
	RevisionWait         time.Duration
	Trigger              release.Trigger
	WakeKustomizations   bool
	RolloutParallel      int
	NoCrossNamespaceRefs bool
	StalledRetries       int
	StalledRetryInterval time.Duration
	DryRun               bool
	WatchAllReleases     bool
	// Forwards means that --events-addr is set.
	Forwards bool
}
