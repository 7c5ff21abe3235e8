package schedule

import (
	"github.com/values-watcher/values-watcher/internal/decide"
	"github.com/values-watcher/values-watcher/internal/flux/release"
	"github.com/values-watcher/values-watcher/internal/flux/values"
)

// fluxBusy holds a trigger that would repeat work which Flux has in hand. The next status ends it.
func fluxBusy(t *Trigger) *Wait {
	rel := t.Release
	forcesForStall := t.Decision.Reason == decide.Touched && t.Mode() == release.TriggerAuto
	requestIsOut := t.Requested && rel.Outstanding()
	switch {
	case rel.PendingInHand() && !t.StatusIsLeftOver: // our token would carry it along, and Flux would run it twice
		return &Wait{For: "Flux to finish the force or reset that it has in hand"}
	case forcesForStall && requestIsOut && t.Comparison() == values.Different: // Stalled may be out of date
		return &Wait{For: "Flux to try the values that it was last asked to"}
	}
	return nil
}
