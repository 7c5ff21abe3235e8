package decide

import "time"

// Settings are the flags of the same names.
type Settings struct {
	Debounce             time.Duration
	MissingGrace         time.Duration
	FlapBurst            int
	FlapInterval         time.Duration
	DependencyWait       time.Duration
	StalledRetries       int
	StalledRetryInterval time.Duration
	DryRun               bool
	WatchAllReleases     bool
}
