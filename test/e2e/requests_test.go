package e2e

import (
	"net/http"
	"sync/atomic"
	"testing"

	"github.com/values-watcher/values-watcher/test/harness"
	"github.com/values-watcher/values-watcher/test/proxy"
)

var faults = map[string]proxy.Fault{
	"403": proxy.Refuse(403), "409": proxy.Refuse(409), "429": proxy.Refuse(429), "500": proxy.Refuse(500), "timeout": proxy.Hang,
}

func TestFailedReadsAndPatchesLoseNoChange(t *testing.T) {
	for code, fault := range faults {
		t.Run(code, func(t *testing.T) {
			// Were a failed read taken for a missing source, this one would be delivered as gone.
			w := healthy(t, from("ConfigMap/values?"))
			x := w.Watch("--missing-grace=0")
			x.Proxy.SetFault(proxy.On("get", "configmaps", fault))

			w.Values("values", "a: 2")

			x.AwaitState("web", "blocked")
			equal(t, "patches while reads fail", len(x.Patches("")), 0)
			x.Proxy.SetFault(proxy.On("patch", "helmreleases", fault))
			x.Proxy.Cut()
			w.Await(func() error { return unless(x.Metric("trigger_errors_total", "code="+code) > 0, "no patch has failed") })
			equal(t, "triggers counted", x.Metric("triggers_total"), 0)
			equal(t, "triggers announced", len(w.Events("web", "ReconcileRequested")), 0)
			x.Proxy.SetFault(nil)
			x.Proxy.Cut()
			equal(t, "revision", revision(w.AwaitDeployed("web", "a: 2")), 2)
			triggers(t, x, "current", 1, 0)
		})
	}
}

func TestForceWhoseReplyIsLostIsNotSentTwice(t *testing.T) {
	w := healthy(t, setting("trigger", "force"))
	x := w.Watch()
	x.Proxy.SetFault(proxy.On("patch", "helmreleases", proxy.LoseReply))

	w.Values("values", "a: 1 # again")

	x.AwaitMetric(1, "outcomes_total", "outcome=applied")
	triggers(t, x, "current", 0, 1)
	equal(t, "revision", revision(w.AwaitReady("web")), 2)
}

func TestEditAndDeletionDuringABrokenWatchAreDelivered(t *testing.T) {
	for name, expire := range map[string]bool{"cut": false, "expired": true} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.Source("Secret/extra", "values.yaml", "b: 1")
			deploy(w, from("ConfigMap/values", "Secret/extra?"))
			w.Release("steady")
			w.Release("going", harness.NoController)
			w.AwaitReady("steady")
			x := w.Watch("--missing-grace=0")
			var held atomic.Int32
			mended := make(chan struct{})
			x.Proxy.SetFault(func(request proxy.Request, rw http.ResponseWriter, r *http.Request, next http.Handler) {
				if request.Verb == "watch" && held.Add(1) <= 3 {
					select {
					case <-mended:
					case <-r.Context().Done():
					}
					if expire {
						proxy.Expire(request, rw, r, next)
						return
					}
				}
				next.ServeHTTP(rw, r)
			})
			x.Proxy.Cut()
			w.Await(func() error { return unless(held.Load() >= 3, "the watches are not all broken") })

			w.Values("values", "a: 2")
			w.DeleteSource("Secret/extra")
			w.Delete("going")
			close(mended)

			w.AwaitDeployed("web", "a: 2")
			x.AwaitMetric(0, "release_state", "name=going")
			x.AwaitMetric(3, "watch_up")
			equal(t, "patches of the up-to-date release", len(x.Patches("steady")), 0)
		})
	}
}

func TestWatchThatEndsAsSoonAsItOpensIsNotUp(t *testing.T) {
	w := newWorld(t)
	x := w.Watch()

	x.Proxy.SetFault(proxy.On("watch", "", proxy.Expire))
	x.Proxy.Cut()

	x.AwaitMetric(0, "watch_up")
	x.Proxy.SetFault(nil)
	x.AwaitMetric(3, "watch_up")
}
