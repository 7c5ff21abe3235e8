package e2e

import (
	"net/http"
	"os"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/values-watcher/values-watcher/test/proxy"
)

var quickElection = []string{
	"--enable-leader-election", "--leader-election-lease-duration=6s",
	"--leader-election-renew-deadline=5s", "--leader-election-retry-period=200ms",
}

func TestChangeSurvivesASigkillDuringItsDebounce(t *testing.T) {
	w := healthy(t)
	x := w.Watch("--debounce=1h")
	w.Values("values", "a: 2")
	x.AwaitState("web", "waiting")

	x.Kill()
	x = w.Watch()

	equal(t, "revision", revision(w.AwaitDeployed("web", "a: 2")), 2)
	triggers(t, x, "current", 1, 0)
}

func TestStandbyTakesOverFromAKilledLeader(t *testing.T) {
	w := healthy(t)
	w.Release("steady")
	w.AwaitReady("steady")
	leader := w.Watch(quickElection...)
	standby := w.Watch(quickElection...)
	equal(t, "watches of the standby", len(standby.Proxy.Requests("watch", "")), 0)

	leader.Kill()
	w.Values("values", "a: 2")

	w.AwaitDeployed("web", "a: 2")
	triggers(t, standby, "current", 1, 0)
}

func TestLeaderGivesUpItsLeaseOnSigterm(t *testing.T) {
	w := healthy(t)
	flags := []string{"--enable-leader-election", "--leader-election-lease-duration=1h", "--leader-election-retry-period=200ms"}
	leader := w.Watch(flags...)
	standby := w.Watch(flags...)

	equal(t, "exit code", leader.Stop(), 0)

	standby.AwaitState("web", "current")
}

func TestLeaderThatLosesItsLeaseStopsWorkAndCanLeadAgain(t *testing.T) {
	w := healthy(t)
	x := w.Watch(quickElection...)

	x.Proxy.SetFault(proxy.On("", "leases", proxy.Refuse(http.StatusInternalServerError)))
	x.AwaitLog("lost the lease")
	equal(t, "series of releases", x.Metric("release_state"), 0)
	w.Values("values", "a: 2")
	x.Proxy.SetFault(nil)

	w.AwaitDeployed("web", "a: 2")
	triggers(t, x, "current", 1, 0)
	equal(t, "found afresh", x.Metric("triggers_total", "reason=missed"), 1)
}

func TestLeadersPatchEndsBeforeItsLeaseCanPassOn(t *testing.T) {
	host, _ := os.Hostname() // a part of the holder's name
	// The first cannot reach its lease at all. The second cannot renew it, and then gives it up.
	for name, refuses := range map[string]func(proxy.Request) bool{
		"expired": func(proxy.Request) bool { return true },
		"released": func(r proxy.Request) bool {
			return r.Verb == "update" && strings.Contains(r.Body, host+"_")
		},
	} {
		t.Run(name, func(t *testing.T) {
			w := healthy(t)
			flags := []string{"--enable-leader-election", "--leader-election-lease-duration=7s", "--leader-election-renew-deadline=5s", "--leader-election-retry-period=1s"}
			leader := w.Watch(flags...)
			standby := w.Watch(append(flags, "--leader-election-retry-period=50ms")...)
			var inFlight, patches atomic.Int32
			leader.Proxy.SetFault(func(request proxy.Request, rw http.ResponseWriter, r *http.Request, next http.Handler) {
				switch {
				case request.Is("patch", ""):
					patches.Add(1)
					inFlight.Add(1)
					defer inFlight.Add(-1)
					proxy.Hang(request, rw, r, next)
				case request.Is("", "leases") && patches.Load() > 0 && refuses(request):
					proxy.Refuse(http.StatusInternalServerError)(request, rw, r, next)
				default:
					next.ServeHTTP(rw, r)
				}
			})

			w.Values("values", "a: 2")

			standby.AwaitLog(`"msg":"leading"`)
			equal(t, "patches of the old leader in flight", inFlight.Load(), 0)
			w.AwaitDeployed("web", "a: 2")
		})
	}
}
