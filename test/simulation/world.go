// Package simulation runs the real engine against a cluster in memory and the
// stand-in's model of helm-controller, on a fake clock and in one goroutine.
// The engine's tests script a World. PlayChaos makes one from a seed, with
// faults of every kind, and PlayFleet one with gated groups and the people who
// run them. Oracles that share no rule with the engine judge each patch, each
// Helm action, and what has arrived in the end.
//
// A run counts its failures by kind, and prints the timeline of the shortest
// story with the command that replays it. For a long run:
//
//	go test ./test/simulation -run Promises -schedules=1000000 -timeout=0
package simulation

import (
	"io"
	"maps"
	"math/rand/v2"
	"reflect"
	"slices"
	"strconv"
	"time"

	"github.com/values-watcher/values-watcher/internal/api"
	staged "github.com/values-watcher/values-watcher/internal/decide/change"

	"github.com/fluxcd/pkg/apis/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/values-watcher/values-watcher/internal/decide"
	"github.com/values-watcher/values-watcher/internal/flux/budget"
	"github.com/values-watcher/values-watcher/internal/flux/gitops"
	"github.com/values-watcher/values-watcher/internal/flux/release"
	"github.com/values-watcher/values-watcher/internal/flux/source"
	"github.com/values-watcher/values-watcher/test/standin"
)

// Namespace holds everything in a world, except what has a name that begins with Production and a hyphen.
const (
	Namespace  = "apps"
	Production = "prod"
)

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
	// Gate installs the gate's policy, and must be set before anything happens. HidesChart keeps the watcher from seeing the chart.
	Gate, HidesChart bool
	// IgnoresGate has Flux go on when a write is refused, as a later version might.
	IgnoresGate bool
	// LoseWakeUps drops whatever the engine queues for a reconcile, as a fault in it would.
	LoseWakeUps bool
	// Outage fails every Helm action.
	Outage bool
	// RefusePatches has an admission policy refuse the watcher's patches.
	RefusePatches bool
	// Key is that of the next watcher to start. NoCRD means that the cluster does not serve RolloutGroups.
	Key   staged.SealingKey
	NoCRD bool
	// Forbidden names a source that the watcher may not read.
	Forbidden string
	// CacheLimit, if set, takes the place of the watcher's usual limit on content.
	CacheLimit budget.Limit
	// Writer is the field manager of the edits that follow.
	Writer string
	// Admit, if set, may change the watcher's patches, as a webhook would.
	Admit func(release.Annotations)
	// Trace, if set, gets a line for all that happens.
	Trace io.Writer

	git     git
	decoded map[any]*release.HelmRelease
	deeds   []deed
	random  *rand.Rand // nil in a scripted world
	version int        // the last resourceVersion
	chart   int
	// badCharts has the minor versions of the chart with which each Helm action fails.
	badCharts []int
	sources   map[string]*configMap
	releases  map[string]*helmRelease
	groups    map[release.GroupID]*api.RolloutGroup
	removed   bool // some release has been deleted
	watcher   *watcher
	queued    []*queue
	// fluxBusy counts Flux's workers that have a release, and fluxWaiting holds the reconciles that need one.
	fluxBusy            int
	fluxWaiting         []func()
	violations, excuses []Violation
	timeline            *timeline
	repository          repository
	// namespaces has the annotations of each, and troubles the trouble of each release.
	namespaces map[string]map[string]string
	troubles   map[string]Trouble
	// staged turns on the oracles that need each image to be new. Restless is the release whose source keeps changing.
	staged                bool
	restless, lastStarted string
	// trials has the members' attempts at each change, and reached those at each bad image that the watcher could have prevented.
	trials  map[change][]trial
	reached map[string][]trial
	// failed has the images with which an action has failed.
	failed map[string]bool
	// ableAt is since when the watcher has been in good health, and calendarAt when a window or a freeze was last set.
	ableAt, calendarAt time.Duration
	refusals           []time.Duration
	// ambush happens at the next delicate moment: Flux has read values or run Helm, or a patch has landed.
	ambush func()
}

type configMap struct {
	uid, version, content, writer string
	labels                        map[string]string
	byHand                        bool
	editedAt                      time.Duration
}

// helmRelease is a release as the API server, Flux and the oracle hold it.
type helmRelease struct {
	// HelmRelease is replaced on every write, and its maps and slices are never changed.
	*standin.HelmRelease
	flux queue
	// reconcile is the one that Flux is running, if any.
	reconcile *reconcile
	ledger
	storage
	passage
	harm harm
	// noted is the reason of Ready that the timeline has last shown.
	noted string
	// writtenAt is when it was last written.
	writtenAt time.Duration
}

// NewWorld returns an empty cluster with no watcher running.
func NewWorld(settings decide.Settings) *World {
	return &World{
		Settings: settings, Record: newRecord(), sources: map[string]*configMap{}, releases: map[string]*helmRelease{},
		Key: staged.SealingKey{1}, groups: map[release.GroupID]*api.RolloutGroup{},
		namespaces: map[string]map[string]string{Namespace: {}, Production: {}}, troubles: map[string]Trouble{},
		trials: map[change][]trial{}, reached: map[string][]trial{}, failed: map[string]bool{},
		repository: repository{owners: map[string]*kustomization{}},
		decoded:    map[any]*release.HelmRelease{}, git: git{objects: map[gitops.Ref]*gitops.Resource{}},
	}
}

func (w *World) nextVersion() string {
	w.version++
	return strconv.Itoa(w.version)
}

func (w *World) names() []string { return slices.Sorted(maps.Keys(w.releases)) }

// Put creates or edits a source. With the content that it has, only its metadata is edited.
func (w *World) Put(name, content string) {
	var labels map[string]string // an edit by hand leaves them
	if old := w.sources[name]; old != nil {
		labels = old.labels
	}
	w.put(name, content, w.Writer, labels)
}

func (w *World) put(name, content, writer string, labels map[string]string) {
	w.do(func(w *World) {
		w.storeSource(name, &configMap{content: content, writer: writer, labels: labels, byHand: writer != fluxWriter})
	})
}

func (w *World) storeSource(name string, next *configMap) {
	content := next.content
	if name != w.restless+"-tick" {
		w.notef("%s: put %s %.60q", map[bool]string{true: "user", false: "git"}[next.byHand], name, content)
	}
	old := w.sources[name]
	next.version, next.editedAt = w.nextVersion(), w.elapsed
	if next.uid = next.version; old != nil {
		next.uid = old.uid
	}
	if old != nil && old.content == content {
		next.editedAt, next.writer = old.editedAt, old.writer // an update that leaves a field as it is does not take it over
	}
	w.sources[name] = next
	w.sourceWritten(name, next.version, old == nil || old.content != content)
}

// Delete deletes a source.
func (w *World) Delete(name string) { w.do(func(w *World) { w.delete(name) }) }

func (w *World) delete(name string) {
	if w.sources[name] != nil {
		w.notef("user: delete %s", name)
		delete(w.sources, name)
		w.sourceWritten(name, "", true)
	}
}

func (w *World) sourceWritten(name, version string, edited bool) {
	for _, releaseName := range w.names() {
		r := w.releases[releaseName]
		if edited {
			w.noteEdit(r, name)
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
func (w *World) Create(name string, edits ...Edit) { w.do(func(w *World) { w.create(name, edits) }) }

func (w *World) create(name string, edits []Edit) {
	w.remove(name)
	hr := &standin.HelmRelease{ObjectMeta: metav1.ObjectMeta{
		Name: name, Namespace: namespaceOf(name), UID: types.UID(w.nextVersion()), Generation: 1,
		Labels: map[string]string{release.WatchLabel: "enabled"}, Annotations: map[string]string{},
	}}
	hr.Spec.Timeout.Duration = Timeout
	hr.Spec.ValuesFrom = []meta.ValuesReference{{Kind: source.ConfigMap, Name: name}}
	for _, edit := range edits {
		edit(hr)
	}
	w.notef("user: create %s", describeSpec{hr})
	r := &helmRelease{HelmRelease: hr}
	r.flux, r.revisions, r.wasted, r.ranWell = w.fluxQueue(r), map[int]content{}, map[string]int{}, map[string]bool{}
	if hr.Annotations[windowAnnotation]+hr.Annotations[freezeAnnotation] != "" {
		w.calendarAt = w.elapsed
	}
	w.noteInput(r)
	if w.releases[name] = r; w.watcher != nil {
		r.noteNewSources()
	}
	w.store(r, hr)
	r.enqueue()
}

// Change edits a release as a user would.
func (w *World) Change(name string, edits ...Edit) { w.do(func(w *World) { w.change(name, edits) }) }

func (w *World) change(name string, edits []Edit) {
	r := w.releases[name]
	next := r.editable()
	for _, edit := range edits {
		edit(next)
	}
	if !reflect.DeepEqual(next.Spec, r.Spec) {
		next.Generation++
	}
	w.notef("user: change %s", describeChange{r.HelmRelease, next})
	w.noteChange(r, next)
	newSpec := next.Generation != r.Generation
	if w.store(r, next); newSpec {
		w.noteInput(r)
		w.noteNeed(r, true)
	}
}

// Remove deletes a release.
func (w *World) Remove(name string) { w.do(func(w *World) { w.remove(name) }) }

func (w *World) remove(name string) {
	if w.releases[name] != nil {
		w.notef("user: remove %s", name)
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
	w.do(func(w *World) { w.releases[name].enqueue() })
}

func (r *helmRelease) editable() *standin.HelmRelease {
	next := *r.HelmRelease
	next.Labels, next.Annotations = maps.Clone(r.Labels), maps.Clone(r.Annotations)
	return &next
}

func (w *World) store(r *helmRelease, next *standin.HelmRelease) {
	old := r.HelmRelease
	next.ResourceVersion = w.nextVersion()
	r.HelmRelease, r.writtenAt = next, w.elapsed
	token := next.Annotations[release.RequestedAt]
	if next.Generation != old.Generation || token != "" && token != old.Annotations[release.RequestedAt] {
		r.enqueue()
	}
	w.watcher.releaseEvent(next.Name, next)
}
