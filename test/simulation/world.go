// Package simulation runs the real engine against a cluster in memory and the
// stand-in's model of helm-controller, on a fake clock and in one goroutine.
// The engine's tests script a World; Play makes one from a seed. Either way, an
// oracle that shares no rule with the engine checks every patch that lands.
//
// A failing seed prints its trace and the command that replays it. For a long run:
//
//	go test ./test/simulation -run Promises -schedules=2000000 -timeout=0
package simulation

import (
	"io"
	"maps"
	"math/rand/v2"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/fluxcd/pkg/apis/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/values-watcher/values-watcher/internal/decide"
	"github.com/values-watcher/values-watcher/internal/release"
	"github.com/values-watcher/values-watcher/internal/source"
	"github.com/values-watcher/values-watcher/test/standin"
)

// Namespace holds everything in a world.
const Namespace = "apps"

// World is a cluster, Flux and, between Start and Stop, a watcher. Every source
// is a ConfigMap with the one key values.yaml. Values with "fail: true" fail a
// Helm action, and those with "breakTemplate: true" the template. With "rollout: 18"
// an action takes 18 seconds, and with "rollout: never" it times out.
type World struct {
	clock
	Record
	Settings decide.Settings
	Weather  Weather
	Flux     standin.Options
	// NoFlux keeps helm-controller from running, and FluxWatches turns on its own watcher.
	NoFlux, FluxWatches bool
	// LoseWakeUps drops whatever the engine queues for a reconcile, as a fault in it would.
	LoseWakeUps bool
	// Outage fails every Helm action.
	Outage bool
	// Forbidden names a source that the watcher may not read.
	Forbidden string
	// Writer is the field manager of the edits that follow.
	Writer string
	// Admit, if set, may change the watcher's patches, as a webhook would.
	Admit func(release.Annotations)
	// Trace, if set, gets a line for all that happens.
	Trace io.Writer

	random   *rand.Rand // nil in a scripted world
	version  int        // the last resourceVersion
	chart    int
	sources  map[string]*configMap
	releases map[string]*helmRelease
	removed  bool // some release has been deleted
	watcher  *watcher
	queued   []*queue
	// fluxBusy counts Flux's workers that have a release, and fluxWaiting holds the reconciles that need one.
	fluxBusy    int
	fluxWaiting []func()
	violations  []string
	// ambush happens at the next delicate moment: Flux has read values or run Helm, or a patch has landed.
	ambush func()
}

type configMap struct {
	uid, version, content, writer string
}

// helmRelease is a release as the API server, Flux and the oracle hold it.
type helmRelease struct {
	// HelmRelease is replaced on every write, and its maps and slices are never changed.
	*standin.HelmRelease
	flux queue
	// reconcile is the one that Flux is running, if any.
	reconcile *reconcile
	ledger
}

// NewWorld returns an empty cluster with no watcher running.
func NewWorld(settings decide.Settings) *World {
	return &World{Settings: settings, Record: newRecord(), sources: map[string]*configMap{}, releases: map[string]*helmRelease{}}
}

func (w *World) nextVersion() string {
	w.version++
	return strconv.Itoa(w.version)
}

func (w *World) names() []string { return slices.Sorted(maps.Keys(w.releases)) }

// Put creates or edits a source. With the content that it has, only its metadata is edited.
func (w *World) Put(name, content string) {
	w.tracef("user: put %s %.60q", name, content)
	old := w.sources[name]
	next := &configMap{version: w.nextVersion(), content: content, writer: w.Writer}
	if next.uid = next.version; old != nil {
		next.uid = old.uid
	}
	w.sources[name] = next
	w.sourceWritten(name, next.version, old == nil || old.content != content)
}

// Delete deletes a source.
func (w *World) Delete(name string) {
	if w.sources[name] != nil {
		w.tracef("user: delete %s", name)
		delete(w.sources, name)
		w.sourceWritten(name, "", true)
	}
}

func (w *World) sourceWritten(name, version string, edited bool) {
	for _, releaseName := range w.names() {
		r := w.releases[releaseName]
		if edited {
			r.noteEdit(name)
		}
		if w.FluxWatches && r.Refers(source.ConfigMap, name) {
			r.enqueue()
		}
	}
	w.watcher.sourceEvent(name, version)
}

// Edit is a change to a release. It may write to the maps, but must replace a slice.
type Edit func(*standin.HelmRelease)

// Create creates an opted-in release whose values come from the source of the same name.
func (w *World) Create(name string, edits ...Edit) {
	w.Remove(name)
	hr := &standin.HelmRelease{ObjectMeta: metav1.ObjectMeta{
		Name: name, Namespace: Namespace, UID: types.UID(w.nextVersion()), Generation: 1,
		Labels: map[string]string{release.WatchLabel: "enabled"}, Annotations: map[string]string{},
	}}
	hr.Spec.Timeout.Duration = Timeout
	hr.Spec.ValuesFrom = []meta.ValuesReference{{Kind: source.ConfigMap, Name: name}}
	for _, edit := range edits {
		edit(hr)
	}
	w.tracef("user: create %s", describeSpec{hr})
	r := &helmRelease{HelmRelease: hr}
	r.flux = w.fluxQueue(r)
	if w.releases[name] = r; w.watcher != nil {
		r.noteNewSources()
	}
	w.store(r, hr)
	r.enqueue()
}

// Change edits a release as a user would.
func (w *World) Change(name string, edits ...Edit) {
	r := w.releases[name]
	next := r.editable()
	for _, edit := range edits {
		edit(next)
	}
	if !reflect.DeepEqual(next.Spec, r.Spec) {
		next.Generation++
	}
	w.tracef("user: change %s", describeSpec{next})
	w.noteChange(r, next)
	w.store(r, next)
}

// Remove deletes a release.
func (w *World) Remove(name string) {
	if w.releases[name] != nil {
		w.tracef("user: remove %s", name)
		delete(w.releases, name)
		w.removed = true
		w.watcher.releaseEvent(name, nil)
	}
}

// Release returns a release as the API server has it.
func (w *World) Release(name string) *release.Release { return w.view(w.releases[name].HelmRelease) }

// Attempts returns how many installs and upgrades Flux has run for a release.
func (w *World) Attempts(name string) int { return w.releases[name].attempts }

// Reconcile has Flux reconcile a release of its own accord, as at the end of its interval.
func (w *World) Reconcile(name string) {
	w.tracef("flux: interval of %s", name)
	w.releases[name].flux.add()
}

func (r *helmRelease) editable() *standin.HelmRelease {
	next := *r.HelmRelease
	next.Labels, next.Annotations = maps.Clone(r.Labels), maps.Clone(r.Annotations)
	return &next
}

func (w *World) store(r *helmRelease, next *standin.HelmRelease) {
	old := r.HelmRelease
	next.ResourceVersion = w.nextVersion()
	r.HelmRelease = next
	token := next.Annotations[release.RequestedAt]
	if next.Generation != old.Generation || token != "" && token != old.Annotations[release.RequestedAt] {
		r.enqueue()
	}
	w.watcher.releaseEvent(next.Name, next)
}

// Annotate sets annotations, given as keys and values. An empty value removes one.
func Annotate(pairs ...string) Edit {
	return func(hr *standin.HelmRelease) {
		for pair := range slices.Chunk(pairs, 2) {
			if hr.Annotations[pair[0]] = pair[1]; pair[1] == "" {
				delete(hr.Annotations, pair[0])
			}
		}
	}
}

// Label sets the watch label. An empty value removes it.
func Label(value string) Edit {
	return func(hr *standin.HelmRelease) {
		if hr.Labels[release.WatchLabel] = value; value == "" {
			delete(hr.Labels, release.WatchLabel)
		}
	}
}

// ValuesFrom sets the sources. A name that ends in "?" is optional.
func ValuesFrom(names ...string) Edit {
	return func(hr *standin.HelmRelease) {
		hr.Spec.ValuesFrom = nil
		for _, name := range names {
			name, optional := strings.CutSuffix(name, "?")
			hr.Spec.ValuesFrom = append(hr.Spec.ValuesFrom, meta.ValuesReference{Kind: source.ConfigMap, Name: name, Optional: optional})
		}
	}
}

// DependsOn sets the dependencies.
func DependsOn(names ...string) Edit {
	return func(hr *standin.HelmRelease) {
		hr.Spec.DependsOn = nil
		for _, name := range names {
			hr.Spec.DependsOn = append(hr.Spec.DependsOn, meta.NamespacedObjectReference{Name: name})
		}
	}
}

// Suspend sets spec.suspend.
func Suspend(suspend bool) Edit { return func(hr *standin.HelmRelease) { hr.Spec.Suspend = suspend } }

// Remediate sets the remediation of upgrades.
func Remediate(retries int64, strategy string) Edit {
	return func(hr *standin.HelmRelease) {
		hr.Spec.Upgrade.Remediation = standin.Remediation{Retries: retries, Strategy: strategy}
	}
}

// RetryOnFailure sets that strategy for installs and upgrades.
func RetryOnFailure(interval time.Duration) Edit {
	return func(hr *standin.HelmRelease) {
		strategy := &hr.Spec.Upgrade.Strategy
		strategy.Name, strategy.RetryInterval.Duration = "RetryOnFailure", interval
		hr.Spec.Install.Strategy = *strategy
	}
}

// Timeouts sets spec.timeout and that of an upgrade.
func Timeouts(timeout, upgrade time.Duration) Edit {
	return func(hr *standin.HelmRelease) {
		hr.Spec.Timeout.Duration, hr.Spec.Upgrade.Timeout.Duration = timeout, upgrade
	}
}

// Timeout is a release's spec.timeout, unless it is given another.
const Timeout = time.Minute
