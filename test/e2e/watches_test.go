package e2e

import (
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/values-watcher/values-watcher/test/proxy"
)

func TestEditIsFoundWithFewReadsWhileWatchingIsForbidden(t *testing.T) {
	w := healthy(t)
	w.Patience = 3 * time.Minute
	through := w.Proxy(w.Shipped())
	through.SetFault(proxy.On("watch", "configmaps", proxy.Refuse(http.StatusForbidden)))
	x := w.Start(through)
	x.AwaitLog("watching")
	x.AwaitState("web", "current")

	w.Values("values", "a: 2")

	w.AwaitDeployed("web", "a: 2")
	equal(t, "reads", len(through.Requests("get", "configmaps")), 2)
}

func TestSilentWatchIsNoticedAndItsEditsDelivered(t *testing.T) {
	w := healthy(t)
	w.Patience = 4 * time.Minute
	var silenced atomic.Bool
	through := w.Proxy(w.Shipped())
	through.SetFault(proxy.On("watch", "configmaps", func(_ proxy.Request, rw http.ResponseWriter, r *http.Request, next http.Handler) {
		if silenced.Swap(true) {
			next.ServeHTTP(rw, r)
		} else {
			proxy.Silence(rw, r)
		}
	}))
	x := w.Start(through).AwaitReady()

	w.Values("values", "a: 2")

	w.AwaitDeployed("web", "a: 2")
	contains(t, x.Log(), "the watch has gone silent", "watch is up")
}

func TestExpiredWatchIsRoutine(t *testing.T) {
	for name, fault := range map[string]proxy.Fault{"as an event": proxy.Expire, "as the answer": proxy.Refuse(http.StatusGone)} {
		t.Run(name, func(t *testing.T) {
			w := healthy(t)
			x := w.Watch()
			w.Await(func() error { // the cut is for the watches alone
				return unless(x.Metric("workqueue_work_duration_seconds_count", "name=errands") > 0, "it is still looking for closed gates")
			})
			x.Proxy.SetFault(proxy.On("watch", "", fault))
			x.Proxy.Cut()
			x.AwaitMetric(0, "watch_up")
			w.Await(func() error { return unless(len(x.Proxy.Requests("watch", "secrets")) > 3, "few watches have expired") })
			x.Proxy.SetFault(nil)

			w.Values("values", "a: 2")

			w.AwaitDeployed("web", "a: 2")
			if strings.Contains(x.Log(), `"level":"error"`) {
				t.Error("an error was logged")
			}
		})
	}
}
