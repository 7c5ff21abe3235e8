package schedule

// settling holds a trigger that rests on a status which changed a moment ago.
// helm-controller writes a status in two patches, and starts work before it says so.
func settling(t *Trigger) *Wait {
	// Unless Flux is at rest, an action may be starting unseen, or the digest may not be that of the running one yet.
	if t.Release.AtRest() && !t.Decision.Row().FromStatus || !t.Now.Before(t.SettledAt) {
		return nil
	}
	return &Wait{For: "Flux to finish writing the status", Until: t.SettledAt}
}
