package e2e

import (
	"net/http"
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
