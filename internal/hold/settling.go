package hold

// settling holds a trigger that rests on a status which changed a moment ago.
// helm-controller writes a status in two patches, and starts work before it says so.
type settling struct{}

func (settling) check(t *Trigger) *Wait {
	rel := t.Release
	restsOnStatus := t.Decision.Row().FromStatus || rel.ForcePending() || rel.ResetPending()
	if !restsOnStatus || !t.Now.Before(t.SettledAt) {
		return nil
	}
	return &Wait{For: "Flux to finish writing the status", Until: t.SettledAt}
}
