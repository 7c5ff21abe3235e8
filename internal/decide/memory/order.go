package memory

// DependencyOrder tells whether a release's dependencies have become Ready since Flux last checked them.
type DependencyOrder struct {
	// readyAt is when the release last became Ready. checkedAt is the last moment
	// that Flux's check of its dependencies is known to come after.
	readyAt, checkedAt Tick
}

// Tick numbers the moments at which any watched release became Ready. Unlike times, no two are equal.
type Tick uint64

// Checked notes that Flux will check the release's dependencies after this tick.
func (o *DependencyOrder) Checked(now Tick) { o.checkedAt = max(o.checkedAt, now) }

// BecameReady notes the tick at which the release became Ready.
func (o *DependencyOrder) BecameReady(now Tick) { o.readyAt = now }

// ReadyUnnoticedBy reports whether the release became Ready after Flux last checked it for a dependent.
func (o *DependencyOrder) ReadyUnnoticedBy(dependent *DependencyOrder) bool {
	return o.readyAt > dependent.checkedAt
}
