package engine

import (
	"cmp"
	"context"

	"github.com/values-watcher/values-watcher/internal/flux/release"
)

// Errand is a rare request to the API server that no reconcile should block on.
type Errand struct {
	Kind ErrandKind
	Key  release.Key
	// For is the namespace whose turn it takes, if that is not the key's own.
	For string
}

// Namespace returns the namespace whose turn it takes.
func (e Errand) Namespace() string { return cmp.Or(e.For, e.Key.Namespace) }

// ErrandKind says what an Errand is for.
type ErrandKind string

const (
	fetchRelease   ErrandKind = "read a dependency"
	surveyReleases ErrandKind = "list the releases that are not watched"
	findGates      ErrandKind = "find the gates that were left closed"
	openGate       ErrandKind = "open a gate"
	checkPods      ErrandKind = "read the pods of a release in its soak"
	wakeParent     ErrandKind = "wake a Kustomization"
)

// Do runs an errand.
func (e *Engine) Do(ctx context.Context, errand Errand) error {
	switch errand.Kind {
	case fetchRelease:
		e.fetch(ctx, errand)
	case surveyReleases:
		e.survey(ctx)
	case findGates:
		return e.findGates(ctx)
	case openGate:
		return e.openGate(ctx, errand.Key)
	case checkPods:
		e.checkPods(ctx, errand.Key)
	case wakeParent:
		return e.wakeParent(ctx, errand.Key)
	}
	return nil
}
