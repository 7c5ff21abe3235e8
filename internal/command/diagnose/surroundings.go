package diagnose

import (
	"time"

	"github.com/fluxcd/pkg/apis/meta"

	"github.com/values-watcher/values-watcher/internal/flux/release"
	"github.com/values-watcher/values-watcher/internal/flux/values"
)

// Surroundings is the rest of the cluster, read when a finding first needs it and once
// for all releases. For a user who may not list in all namespaces, a list covers the
// namespaces given, as far as they may be read, and comes with the error.
type Surroundings interface {
	Fleet(near ...string) (*Fleet, error)
	// Sources returns the names of the ConfigMaps or the Secrets, by namespace.
	Sources(kind string, near ...string) (map[string][]string, error)
	// Uninstalling returns the newest revision that says so, of each Helm release that has one.
	Uninstalling(near ...string) (map[release.Key]int, error)
	// ChartSources returns the objects of one of source-controller's kinds. It is nil for a kind that is not served.
	ChartSources(kind string, near ...string) (map[release.Key]*FluxSource, error)
	Namespaces() ([]string, error)
	// Leases returns those of the watchers' elections.
	Leases(near ...string) ([]Lease, error)
	// LacksLiteral reports whether the HelmRelease CRD is known not to have that field of valuesFrom.
	LacksLiteral() bool
	// Deployed returns the values of a release's deployed revision, or nil and why not.
	Deployed(obj *release.Object) (*values.Tree, []string)
}

// FluxSource is the part of a HelmChart, a HelmRepository or the like that the findings read.
type FluxSource struct {
	Metadata fluxMetadata `json:"metadata"`
	Spec     struct {
		Suspend           bool     `json:"suspend"`
		Type              string   `json:"type"`
		Chart             string   `json:"chart"`
		Version           string   `json:"version"`
		SourceRef         fluxRef  `json:"sourceRef"`
		ValuesFiles       []string `json:"valuesFiles"`
		ReconcileStrategy string   `json:"reconcileStrategy"`
	} `json:"spec"`
	Status struct {
		Conditions []release.ObjectCondition `json:"conditions"`
		Artifact   struct {
			LastUpdateTime string `json:"lastUpdateTime"`
		} `json:"artifact"`
	} `json:"status"`
}

func (f *FluxSource) ready() release.ObjectCondition {
	return release.FindCondition(f.Status.Conditions, meta.ReadyCondition)
}

func (f *FluxSource) shard() string { return f.Metadata.Labels[release.ShardLabel] }

// builtAt returns when its artifact last changed, or zero.
func (f *FluxSource) builtAt() time.Time { return release.ParseTime(f.Status.Artifact.LastUpdateTime) }

// skipUnless notes what an error of the Surroundings has kept from being checked.
func (s *subject) skipUnless(err error, what string) {
	if err != nil {
		s.skip(what + ": " + WhyUnread(err))
	}
}
