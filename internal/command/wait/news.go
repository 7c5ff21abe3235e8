package wait

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/values-watcher/values-watcher/internal/command/reader"
	"github.com/values-watcher/values-watcher/internal/flux/release"
	"github.com/values-watcher/values-watcher/internal/flux/source"
)

// news is what the watches have seen since it was last taken. A nil release is deleted.
type news struct {
	releases map[release.Key]*release.HelmRelease
	sources  map[source.ID]bool
	// elsewhere means that releases in other namespaces, which are not watched, may have changed.
	elsewhere bool
	// poll means that it is time to look again at the links that are not watched.
	poll    bool
	refused error
}

// inbox collects news. It is safe for concurrent use.
type inbox struct {
	mu   sync.Mutex
	news news
	bell chan struct{}
}

func newInbox() *inbox {
	b := &inbox{bell: make(chan struct{}, 1)}
	b.take()
	return b
}

func (b *inbox) tell(add func(*news)) {
	b.mu.Lock()
	defer b.mu.Unlock()
	add(&b.news)
	b.ring()
}

func (b *inbox) ring() {
	select {
	case b.bell <- struct{}{}:
	default:
	}
}

func (b *inbox) take() (n news) {
	b.mu.Lock()
	defer b.mu.Unlock()
	n, b.news = b.news, news{releases: map[release.Key]*release.HelmRelease{}, sources: map[source.ID]bool{}}
	return n
}

func (w *waiter) watch() {
	ctx, namespace := w.in.Ctx, w.Chosen.Namespace
	go func() {
		err := w.in.WatchReleases(namespace, func(key release.Key, obj *release.HelmRelease) { w.inbox.tell(func(n *news) { n.releases[key] = obj }) })
		w.inbox.tell(func(n *news) { n.refused = fmt.Errorf("cannot watch the HelmReleases: %w", err) })
	}()
	if namespace != "" { // a dependency or a member of a rollout can be in any
		go wait.UntilWithContext(ctx, func(context.Context) { w.inbox.tell(func(n *news) { n.elsewhere = true }) }, reader.Poll)
	}
	for _, kind := range []string{source.ConfigMap, source.Secret} {
		// Without the right to this, an edit is still found, with the release's next status or in the last reading.
		go func() {
			_ = reader.WatchSources(ctx, w.in.Client, kind, namespace, func(id source.ID) { w.inbox.tell(func(n *news) { n.sources[id] = true }) })
		}()
	}
}

// judgeNews waits for events, and judges again the releases that they concern. It returns those.
func (w *waiter) judgeNews() (map[release.Key]*awaited, error) {
	select {
	case <-w.in.Ctx.Done():
		return nil, w.in.Err()
	case <-w.inbox.bell:
	}
	time.Sleep(reader.Gather)
	n := w.inbox.take()
	w.pollSet = w.pollSet && !n.poll
	isChosen := w.Chosen.ByNameAndLabels()
	due, anyChanged := map[release.Key]*release.HelmRelease{}, n.elsewhere
	for key, obj := range n.releases {
		known := w.releases[key]
		if known != nil && obj != nil && known.obj.Metadata.ResourceVersion == obj.Metadata.ResourceVersion {
			continue
		}
		anyChanged = true
		delete(w.releases, key)
		if obj != nil && isChosen(obj) {
			due[key] = obj
		}
	}
	for key, a := range w.releases {
		if a.concernedBy(&n, anyChanged) {
			due[key] = a.obj
		}
	}
	now := w.in.Again(w.in.Ctx)
	judged := w.judge(now, now.FromWatch(slices.Collect(maps.Values(due))), nil)
	maps.Copy(w.releases, judged)
	return judged, cmp.Or(now.Err(), n.refused)
}

// concernedBy reports whether news of other objects may change where a release stands.
func (a *awaited) concernedBy(n *news, anyReleaseChanged bool) bool {
	// What is said of a dependent or a member of a rollout depends on other releases.
	onOthers := a.arrival.State == Waiting && (len(a.rel.DependsOn) > 0 || a.rel.Policy.Rollout != nil)
	sourceChanged := slices.ContainsFunc(a.sources, func(r source.Reading) bool { return n.sources[r.ID] || n.sources[source.ID{Kind: r.Kind}] })
	pollDue := a.arrival.poll && n.poll
	return sourceChanged || pollDue || onOthers && anyReleaseChanged
}
