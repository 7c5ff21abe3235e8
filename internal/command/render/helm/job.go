package helm

import (
	"time"

	"github.com/values-watcher/values-watcher/internal/command/render"
	"github.com/values-watcher/values-watcher/internal/command/render/charts"
	"github.com/values-watcher/values-watcher/internal/command/render/objects"
	"github.com/values-watcher/values-watcher/internal/flux/values"
)

// job is all that a worker gets to compare one release.
type job struct {
	// Before is nil for a new release, and for one that Exists but whose chart could not be had.
	Before, After *side
	Exists        bool
	// BeforeUnknown means that Before has no values of its own.
	BeforeUnknown bool
	// Keys are those that the change sets.
	Keys []values.Key
	// Capabilities are nil if the cluster is not known.
	Capabilities *capabilities

	// Moved means that Flux uninstalls the release first, and RenameUninstalls that it does so if the chart's name changes.
	Moved, RenameUninstalls bool
	PreserveValues          bool

	// Unsettled means that the cluster may not hold the objects of Before, and NeverDeployed that no revision has succeeded.
	Unsettled, NeverDeployed bool
	// Deployed is the manifest of the deployed revision. It is set only for an Unsettled release, if it could be read.
	Deployed *string

	// ProbeTime is how long after its start a job may still try out keys.
	ProbeTime time.Duration
}

// side is one Helm action.
type side struct {
	Chart           *charts.Chart
	Name, Namespace string
	Revision        int
	Install         bool
	Values          values.ChartValues

	SkipSchema, SkipHooks bool
	PostRendering         objects.PostRendering
	// SecretRenderers means that the post-renderers may hold a Secret.
	SecretRenderers bool
}

// answer is a worker's result.
type answer struct {
	render.Result
	// UnknownField is a refusal that holds only if Helm uses server-side apply.
	UnknownField string
}
