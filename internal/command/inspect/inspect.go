// Package inspect puts together what the commands need of a release, from what package reader has read.
package inspect

import (
	"context"
	"runtime"
	"sync"
	"sync/atomic"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/util/workqueue"

	"github.com/values-watcher/values-watcher/index"
	"github.com/values-watcher/values-watcher/internal/command/assess"
	"github.com/values-watcher/values-watcher/internal/command/diagnose"
	"github.com/values-watcher/values-watcher/internal/command/reader"
	"github.com/values-watcher/values-watcher/internal/flux/kube"
	"github.com/values-watcher/values-watcher/internal/flux/release"
	"github.com/values-watcher/values-watcher/internal/flux/source"
	"github.com/values-watcher/values-watcher/internal/flux/values"
)

const (
	readsAtOnce = 8
	// mergesAtOnce bounds memory: a merge can take many times the size of its values.
	mergesAtOnce = 4
)

// Inspector shows one cluster at one moment. It is the diagnose.Cluster.
type Inspector struct {
	// Reader is nil without a cluster.
	*reader.Reader
	Options diagnose.Options

	version string
	ledger  *release.Ledger
	// listedAll is set once the releases of all namespaces have been listed. That list then serves each namespace.
	listedAll atomic.Bool
	// largeMerge is held while large values are in memory.
	largeMerge sync.Mutex
}

// New finds out which version of the HelmRelease API to use.
func New(ctx context.Context, client *kube.Client, options diagnose.Options) (*Inspector, error) {
	version, err := client.ReleaseVersion(ctx)
	if err != nil {
		return nil, client.Advise(err)
	}
	return &Inspector{Reader: reader.New(ctx, client), Options: options, version: version, ledger: release.NewLedger()}, nil
}

// Again returns an Inspector for a later moment, which has read nothing.
func (in *Inspector) Again(ctx context.Context) *Inspector {
	return &Inspector{Reader: reader.New(ctx, in.Client), Options: in.Options, version: in.version, ledger: in.ledger}
}

// Advise leaves a refusal alone: the client's advice is about the watcher's rights, not a user's.
func (in *Inspector) Advise(err error) error {
	if apierrors.IsForbidden(err) {
		return err
	}
	return in.Client.Advise(err)
}

// Status reports on the chosen releases, sorted by namespace and name.
func (in *Inspector) Status(chosen Selection) ([]diagnose.Report, error) {
	objects, err := in.Choose(chosen)
	if err != nil {
		return nil, err
	}
	reports := make([]diagnose.Report, len(objects))
	in.Assess(objects, func(i int, a *assess.Assessment) { reports[i] = diagnose.Status(a, in, in.Options) })
	return reports, in.Err()
}

// Explain reports on one release, and follows its values from the commit to the pods.
func (in *Inspector) Explain(key release.Key) (report diagnose.Report, err error) {
	err = in.AssessOne(key, func(a *assess.Assessment) { report = diagnose.Explain(a, in, in.Options) })
	return report, err
}

// AssessOne is Assess for the release of a name.
func (in *Inspector) AssessOne(key release.Key, use func(*assess.Assessment)) error {
	obj, err := in.one(key)
	if err != nil {
		return err
	}
	in.Assess([]*release.HelmRelease{obj}, func(_ int, a *assess.Assessment) { use(a) })
	return in.Err()
}

// Assess reads the releases' sources, and calls each for every release, a few at a time.
// The sources are read after the releases, so that a status is never newer than the values it is compared with.
func (in *Inspector) Assess(objects []*release.HelmRelease, each func(int, *assess.Assessment)) {
	releases := releasesOf(objects...)
	sources, now := readSources(in.Ctx, in.Reader, releases), time.Now()
	eachMerge(in.Ctx, len(objects), func(i int) {
		view := sources.View(objects[i].Key())
		defer in.lockMerge(releases[i], view)()
		each(i, in.assess(objects[i], sources, view, now))
	})
}

func (in *Inspector) assess(obj *release.HelmRelease, sources *index.Index, view source.View, now time.Time) *assess.Assessment {
	side := in.loadForMerge(in.Ctx, obj, sources, view)
	return assess.New(assess.Input{Object: side.Object, View: side.Sources, Settings: &in.Options.Settings, Now: now, PlaceOf: in.placeOf})
}

// Comparison says how a release's values stand to those that Flux has attempted. It is asked during the merge of another, and so does not wait for its own.
func (in *Inspector) Comparison(key release.Key) values.Comparison {
	comparison, _ := reader.Once(in.Reader, "values of "+key.String(), func() (unknown values.Comparison, _ error) {
		obj := in.Release(key).Object
		if obj == nil {
			return unknown, nil
		}
		sources := readSources(in.Ctx, in.Reader, releasesOf(obj))
		return in.assess(obj, sources, sources.View(key), time.Now()).Comparison, nil
	})
	return comparison
}

func releasesOf(objects ...*release.HelmRelease) []*release.Release {
	releases := make([]*release.Release, len(objects))
	for i, obj := range objects {
		releases[i] = obj.Release()
	}
	return releases
}

func readSources(ctx context.Context, from index.Reader, releases []*release.Release) *index.Index {
	sources := index.New(from, time.Now)
	for _, rel := range releases {
		sources.Track(rel.Key, rel.Uses())
	}
	ids := sources.Sources()
	workqueue.ParallelizeUntil(ctx, readsAtOnce, len(ids), func(i int) {
		_, _, _ = sources.Read(ctx, ids[i]) // the views carry the error
	})
	return sources
}

func eachMerge(ctx context.Context, n int, do func(i int)) {
	workqueue.ParallelizeUntil(ctx, min(mergesAtOnce, runtime.GOMAXPROCS(0)), n, do)
}
