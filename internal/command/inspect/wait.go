package inspect

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/values-watcher/values-watcher/internal/command/diagnose"
	"github.com/values-watcher/values-watcher/internal/command/preview"
	"github.com/values-watcher/values-watcher/internal/flux/kube"
	"github.com/values-watcher/values-watcher/internal/flux/release"
	"github.com/values-watcher/values-watcher/internal/flux/source"
)

// gather is how long events are collected before they are looked at. Flux writes a status in two patches.
const gather = 200 * time.Millisecond

// pollElsewhere is how often a release that waits for others is judged again, though nothing in its namespace has changed.
const pollElsewhere = 10 * time.Second

// ErrNoMatch means that there is no release to wait for.
var ErrNoMatch = errors.New("no HelmRelease matches")

// waiter follows the chosen releases. Only news is shared with the watches.
type waiter struct {
	in       *Inspector
	chosen   Selection
	commit   *commitWaiter // nil without a revision
	releases map[release.Key]*awaited
	// sawVariables says that a Kustomization of theirs has a substituteFrom, and recheckDue that the timer for news.recheck runs.
	sawVariables, recheckDue bool
	// doubted has the time at which each release's failure was first seen, for those whose Arrival has a Doubt.
	doubted map[release.Key]time.Time

	mu   sync.Mutex
	news news
	wake chan struct{}
}

// awaited is a release as it was last judged.
type awaited struct {
	obj     *release.Object
	sources source.View
	arrival diagnose.Arrival
}

// news is what the watches have seen since it was last taken. A nil release is deleted.
type news struct {
	releases map[release.Key]*release.Object
	sources  map[source.ID]bool
	// elsewhere means that releases in other namespaces, which are not watched, may have changed.
	elsewhere bool
	// recheck means that it is time to look again at what is not watched.
	recheck bool
	refused error
}

// Wait returns once one chosen release has failed, or none is waiting any more, with where each stands.
// It does the same with an error. Revision is the digits of a commit that Flux must first have applied, or "".
func (in *Inspector) Wait(ctx context.Context, chosen Selection, revision string, progress func(diagnose.Arrival)) ([]diagnose.Arrival, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	w := &waiter{in: in, chosen: chosen, wake: make(chan struct{}, 1), doubted: map[release.Key]time.Time{}}
	w.take()
	if revision != "" {
		w.commit = newCommitWaiter(revision, func() { w.tell(func(*news) {}) })
	}
	if err := w.judgeAll(ctx); err != nil {
		return nil, err
	}
	if err := w.commit.start(ctx, in.client, chosen.Namespace, w.releases); err != nil {
		return nil, err
	}
	startWatches, told := sync.OnceFunc(func() { w.watch(ctx) }), map[release.Key]diagnose.Arrival{}
	// Kustomizations are read after the releases. One that has just applied a variable shows in a release only at the second reading.
	for fresh := w.commit == nil && !w.sawVariables; ; {
		arrivals, over := w.verdict()
		switch {
		case over && fresh && len(arrivals) == 0:
			return nil, ErrNoMatch
		case over && fresh:
			return arrivals, nil
		case over: // a verdict is given only on what has just been read
			if fresh = w.judgeAll(ctx) == nil; fresh {
				continue
			}
			w.retrySoon(func(*news) {})
		}
		for _, a := range arrivals {
			if key := (release.Key{Namespace: a.Namespace, Name: a.Name}); told[key] != a {
				told[key] = a
				progress(a)
			}
		}
		startWatches()
		if err := w.judgeNews(ctx); err != nil {
			return arrivals, err
		}
		fresh = false
	}
}

// verdict returns where the releases stand, and whether that ends the wait.
func (w *waiter) verdict() (arrivals []diagnose.Arrival, over bool) {
	count := map[diagnose.ArrivalState]int{}
	for _, key := range slices.SortedFunc(maps.Keys(w.releases), release.CompareKeys) {
		arrival := w.releases[key].arrival
		if what := w.commit.awaits(w.releases[key]); what != "" {
			arrival.State, arrival.Message = diagnose.Waiting, "waiting for "+what
		}
		if w.inDoubt(key, arrival) {
			arrival.State = diagnose.Waiting
		}
		count[arrival.State]++
		arrivals = append(arrivals, arrival)
	}
	if len(arrivals) == 0 {
		return nil, w.commit.awaits(nil) == ""
	}
	return arrivals, count[diagnose.Failed] > 0 || count[diagnose.Waiting] == 0
}

// inDoubt reports whether a failure rests on a note that the watcher may be about to take back. It wakes the waiter when the doubt ends.
func (w *waiter) inDoubt(key release.Key, arrival diagnose.Arrival) bool {
	if arrival.State != diagnose.Failed || arrival.Doubt == 0 {
		delete(w.doubted, key)
		return false
	}
	if _, known := w.doubted[key]; !known {
		w.doubted[key] = time.Now()
		time.AfterFunc(arrival.Doubt, func() { w.tell(func(*news) {}) })
	}
	return time.Since(w.doubted[key]) < arrival.Doubt
}

func (w *waiter) judgeAll(ctx context.Context) error {
	objects, err := w.in.choose(ctx, w.chosen)
	if _, absent := errors.AsType[notFoundError](err); absent && (w.commit != nil || w.releases != nil) {
		objects, err = nil, nil // the commit may bring it, or it has been deleted
	}
	if err != nil {
		return err
	}
	earlier := w.releases
	w.releases = map[release.Key]*awaited{}
	if w.judge(ctx, objects); ctx.Err() != nil {
		w.releases = earlier
	}
	return ctx.Err()
}

// judgeNews waits for events, and judges again the releases that they concern.
func (w *waiter) judgeNews(ctx context.Context) error {
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-w.wake:
	}
	time.Sleep(gather)
	n := w.take()
	w.recheckDue = w.recheckDue && !n.recheck
	selector, _ := labels.Parse(w.chosen.Labels) // the command has checked it
	due, anyChanged := map[release.Key]*release.Object{}, n.elsewhere
	for key, obj := range n.releases {
		known := w.releases[key]
		if known != nil && obj != nil && known.obj.Metadata.ResourceVersion == obj.Metadata.ResourceVersion {
			continue
		}
		anyChanged = true
		if delete(w.releases, key); obj != nil && (w.chosen.Name == "" || w.chosen.Name == key.Name) && selector.Matches(labels.Set(obj.Metadata.Labels)) {
			due[key] = obj
		}
	}
	for key, a := range w.releases {
		if a.concernedBy(&n, anyChanged) {
			due[key] = a.obj
		}
	}
	w.judge(ctx, slices.Collect(maps.Values(due)))
	return n.refused
}

// concernedBy reports whether news of other objects may change where a release stands.
func (a *awaited) concernedBy(n *news, anyReleaseChanged bool) bool {
	// What is said of a dependent or a member of a rollout depends on other releases.
	onOthers := a.arrival.State == diagnose.Waiting && (len(a.obj.Spec.DependsOn) > 0 || a.obj.Release().Policy.Rollout != nil)
	sourceChanged := slices.ContainsFunc(a.sources, func(r source.Reading) bool { return n.sources[r.ID] || n.sources[source.ID{Kind: r.Kind}] })
	return sourceChanged || onOthers && anyReleaseChanged || a.arrival.Recheck && n.recheck
}

func (w *waiter) judge(ctx context.Context, objects []*release.Object) {
	objects = slices.DeleteFunc(objects, func(obj *release.Object) bool { return obj.Metadata.DeletionTimestamp != "" })
	if len(objects) == 0 {
		return
	}
	objects = w.in.gates.withCharts(objects)
	judged := make([]*awaited, len(objects))
	t := w.in.newTrail(ctx)
	w.in.examine(ctx, objects, diagnose.Cluster{Substitutions: t, Trail: t, Alone: w.chosen.Name != ""}, func(i int, side preview.Side, cluster *diagnose.Cluster) {
		judged[i] = &awaited{objects[i], side.Sources.WithoutContent(), diagnose.Arrive(side.Object, side.Sources, cluster, w.in.options)}
	})
	if ctx.Err() != nil {
		return
	}
	w.sawVariables = w.sawVariables || t.sawVariables.Load()
	if slices.ContainsFunc(judged, func(a *awaited) bool { return a.arrival.Recheck }) && !w.recheckDue {
		w.recheckDue = true
		w.retrySoon(func(n *news) { n.recheck = true })
	}
	for _, a := range judged {
		w.releases[a.obj.Key()] = a
		for _, r := range a.sources {
			if r.Err != nil && a.arrival.State == diagnose.Waiting && r.Role == source.Values {
				w.retrySoon(func(n *news) { n.sources[r.ID] = true })
			}
		}
	}
}

func (w *waiter) watch(ctx context.Context) {
	client, namespace := w.in.client, w.chosen.Namespace
	go func() {
		err := watchObjects(ctx, client, kube.Releases(w.in.version), namespace, func(obj *release.Object, deleted bool) {
			if w.in.keep(obj); deleted {
				w.in.ledger.Forget(obj.Key())
			}
			w.tell(func(n *news) {
				if n.releases[obj.Key()] = obj; deleted {
					n.releases[obj.Key()] = nil
				}
			})
		})
		w.tell(func(n *news) { n.refused = fmt.Errorf("cannot watch the HelmReleases: %w", err) })
	}()
	if namespace != "" { // a dependency or a member of a rollout can be in any
		go wait.UntilWithContext(ctx, func(context.Context) { w.tell(func(n *news) { n.elsewhere = true }) }, pollElsewhere)
	}
	for _, kind := range []string{source.ConfigMap, source.Secret} {
		// Without the right to this, an edit is still found, with the release's next status or before the verdict.
		go func() {
			_ = watchSources(ctx, client, kind, namespace, func(id source.ID) { w.tell(func(n *news) { n.sources[id] = true }) })
		}()
	}
}

func (w *waiter) tell(add func(*news)) {
	w.mu.Lock()
	defer w.mu.Unlock()
	add(&w.news)
	select {
	case w.wake <- struct{}{}:
	default:
	}
}

func (w *waiter) retrySoon(add func(*news)) { time.AfterFunc(reopenAfter, func() { w.tell(add) }) }

func (w *waiter) take() (n news) {
	w.mu.Lock()
	defer w.mu.Unlock()
	n, w.news = w.news, news{releases: map[release.Key]*release.Object{}, sources: map[source.ID]bool{}}
	return n
}
