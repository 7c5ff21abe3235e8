package gitops

import (
	"cmp"
	"strconv"
	"strings"
	"time"

	"github.com/fluxcd/pkg/apis/meta"

	"github.com/values-watcher/values-watcher/internal/flux/release"
	"github.com/values-watcher/values-watcher/internal/flux/text"
)

// Readiness is how far an object's controller says that it has come with the present spec.
type Readiness uint8

// The values of Readiness.
const (
	// Silent means that the status does not say.
	Silent Readiness = iota
	Working
	Done
	Failing
)

// SelfReport is what an object's own status says of it.
type SelfReport struct {
	Readiness Readiness
	// Reason is safe text, and Since the time of the condition that has it. Both are set for a failure.
	Reason string
	Since  time.Time
}

// syncedCondition is the only one that a SealedSecret has.
const syncedCondition = "Synced"

// verdictTypes are the conditions in which controllers give their verdict.
var verdictTypes = []string{meta.ReadyCondition, syncedCondition}

// SelfReport judges an object of any kind by Kubernetes' conventions: its conditions, and the generation that they are about.
func (o *Resource) SelfReport() SelfReport {
	generation, observed := o.Metadata.Generation, o.observedGeneration()
	hasVerdict, undecided := false, false
	for _, conditionType := range verdictTypes {
		c := o.condition(conditionType)
		// Many controllers record a generation only with a success, so a failure counts unless it names an earlier one itself.
		about := c.ObservedGeneration
		if conditionType == syncedCondition { // sealed-secrets records it with a failure too
			about = cmp.Or(about, o.Status.ObservedGeneration)
		}
		if c.Status == "False" && (about == 0 || about == generation) {
			return SelfReport{Readiness: Failing, Reason: text.Name(cmp.Or(c.Reason, "Not"+conditionType)), Since: release.ParseTime(c.LastTransitionTime)}
		}
		hasVerdict = hasVerdict || c.Status != ""
		undecided = undecided || c.Status != "" && c.Status != "True"
		if c.ObservedGeneration > 0 {
			observed = max(observed, c.ObservedGeneration)
		}
	}
	switch {
	case undecided || observed != 0 && observed < generation:
		return SelfReport{Readiness: Working}
	case hasVerdict || observed > 0:
		return SelfReport{Readiness: Done}
	}
	return SelfReport{}
}

// observedGeneration returns the generation that the status names, or 0. Flux's objects have -1 until their first reconcile.
func (o *Resource) observedGeneration() int64 {
	digits, _, _ := strings.Cut(o.Status.SyncedResourceVersion, "-")
	synced, _ := strconv.ParseInt(digits, 10, 64)
	if synced > 0 && o.syncsOnce() {
		return o.Metadata.Generation
	}
	return cmp.Or(o.Status.ObservedGeneration, synced)
}

// syncsOnce reports whether external-secrets ignores every edit after the first sync.
func (o *Resource) syncsOnce() bool {
	interval, err := time.ParseDuration(o.Spec.RefreshInterval)
	neverRefreshes := err == nil && interval <= 0
	return o.Spec.RefreshPolicy == "CreatedOnce" || o.Spec.RefreshPolicy != "OnChange" && neverRefreshes
}
