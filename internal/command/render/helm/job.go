package helm

import (
	"time"

	"github.com/opencontainers/go-digest"

	"github.com/values-watcher/values-watcher/internal/command/preview"
	"github.com/values-watcher/values-watcher/internal/command/render/charts"
	"github.com/values-watcher/values-watcher/internal/command/render/objects"
	"github.com/values-watcher/values-watcher/internal/flux/values"
)

// job is all that a worker gets to compare one release, or to describe one chart.
type job struct {
	// Describe is nil for a comparison. Otherwise no other field is set.
	Describe *charts.Content

	// Before is nil for a new release, and for one that Exists but whose chart could not be had. After is nil for a pruned one.
	Before, After *actionInput
	Exists        bool
	// BeforeUnknown means that Before has no values of its own.
	BeforeUnknown bool
	// Keys are those that the change sets. KeptKeys are the others, if the chart changes.
	Keys, KeptKeys []values.SetPath
	Cluster        capabilities

	InstallCRDs, UpgradeCRDs crdPolicy
	RunsTests                bool
	ShowSecrets              bool
	AllowedFields            []string

	// Moved means that Flux uninstalls the release first, and RenameUninstalls that it does so if the chart's name changes.
	Moved, RenameUninstalls bool
	PreserveValues          bool

	// Unsettled means that the cluster may not hold the objects of Before, and NeverDeployed that no revision has succeeded.
	Unsettled, NeverDeployed bool
	// Deployed is the manifest in Helm's storage. It is set only where a rendering of Before leaves a doubt, and if it could be read.
	Deployed *string
	// DeployedIsPublic means that no name in it can be made of a Secret that must be withheld.
	DeployedIsPublic bool

	// ProbeTime is how long after its start a job may still try out keys.
	ProbeTime time.Duration
}

// actionInput is what Flux gives Helm for one install or upgrade.
type actionInput struct {
	Chart *charts.Content
	// Version is the chart's, with what Flux appends.
	Version         string
	Name, Namespace string
	Revision        int
	Install         bool
	Values          values.ChartValues

	SkipSchema, SkipHooks bool
	PostRendering         objects.PostRendering
	// SecretRenderers means that the post-renderers or the common metadata may hold a Secret.
	SecretRenderers bool
}

// answer is a worker's result.
type answer struct {
	preview.Rendering
	// Doubted are the new fields of custom resources that the chart's own CRDs do not vouch for.
	Doubted []doubtedField
	// WhateverTheValues means that no values could mend what is Invalid.
	WhateverTheValues bool
	// Description answers a job that has Describe.
	Description description
}

func (a *answer) note(what string) { a.NotChecked = append(a.NotChecked, what) }

// description is what a chart is, or why it cannot be loaded.
type description struct {
	Name, Version string
	Digest        digest.Digest
	Fault         string
	// Refused means that Flux would meet the Fault too.
	Refused bool
}

// do does a job. It runs in a worker.
func (cache *chartCache) do(j *job) answer {
	switch {
	case j.Describe != nil:
		return answer{Description: cache.describe(j.Describe)}
	case j.After == nil:
		return cache.uninstall(j)
	}
	return cache.compare(j)
}
