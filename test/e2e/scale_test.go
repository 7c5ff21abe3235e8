package e2e

import (
	"fmt"
	"net/http"
	"sync"
	"testing"
	"time"

	"github.com/values-watcher/values-watcher/test/harness"
	"github.com/values-watcher/values-watcher/test/proxy"
)

// Not parallel: it would starve the scenarios that are.
func TestAThousandSourcesRotateAtOnceAndTheirReleasesLeaveNothingBehind(t *testing.T) {
	const releases, concurrent = 1000, 3
	w := harness.New(t)
	w.Patience = 5 * time.Minute
	x := w.Watch(fmt.Sprint("--concurrent=", concurrent), "--log-level=error")
	goroutines := x.Metric("go_goroutines")
	var mu sync.Mutex
	var inFlight, most int
	fly := func(n int) { mu.Lock(); inFlight += n; most = max(most, inFlight); mu.Unlock() }
	x.Proxy.SetFault(proxy.On("patch", "helmreleases", proxy.Around(func() { fly(1) }, func() { fly(-1) })))
	name := func(i int) string { return fmt.Sprint("app", i) }
	w.Each(releases, func(i int) {
		w.Source("Secret/"+name(i), "values.yaml", "a: 1")
		w.Release(name(i), from("Secret/"+name(i)), harness.NoController)
	})
	x.AwaitMetric(releases, "release_state", "state=current")

	w.Each(releases, func(i int) { w.Source("Secret/"+name(i), "values.yaml", "a: 2") })

	x.AwaitMetric(releases, "triggers_total")
	equal(t, "releases triggered", w.Count(triggered), releases)
	fly(0)
	equal(t, "more patches in flight than --concurrent", most > concurrent, false)

	w.Each(releases, func(i int) { w.Delete(name(i)) })

	x.AwaitMetric(0, "release_state")
	equal(t, "series of releases", x.Metric("release_triggers_total"), 0)
	w.Await(func() error {
		now := x.Metric("go_goroutines")
		return unless(now <= goroutines+2, "%v goroutines, and %v at the start", now, goroutines) // a scrape has its own
	})
	reads := len(x.Proxy.Requests("get", "secrets"))
	x.Proxy.SetFault(proxy.On("watch", "secrets", proxy.Refuse(http.StatusGone))) // after which all that is indexed is read
	x.Proxy.Cut()
	x.AwaitMetric(0, "watch_up", "kind=Secret")
	x.Proxy.SetFault(nil)
	x.AwaitMetric(3, "watch_up")
	canary(w, x)
	equal(t, "reads of sources that nothing references", len(x.Proxy.Requests("get", "secrets"))-reads, 0)
}
