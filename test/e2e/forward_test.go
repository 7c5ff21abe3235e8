package e2e

import (
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync"
	"sync/atomic"
	"testing"

	eventv1 "github.com/fluxcd/pkg/apis/event/v1beta1"

	"github.com/values-watcher/values-watcher/test/proxy"
)

// receiver plays notification-controller, and refuses its first post. It returns its URL, and what it has taken so far.
func receiver(t *testing.T) (url string, taken func() []eventv1.Event) {
	var mu sync.Mutex
	var events []eventv1.Event
	var posts atomic.Int32
	server := httptest.NewServer(http.HandlerFunc(func(rw http.ResponseWriter, r *http.Request) {
		var event eventv1.Event
		if posts.Add(1) == 1 || json.NewDecoder(r.Body).Decode(&event) != nil {
			rw.WriteHeader(http.StatusServiceUnavailable)
			return
		}
		mu.Lock()
		defer mu.Unlock()
		events = append(events, event)
	}))
	t.Cleanup(server.Close)
	return server.URL, func() []eventv1.Event {
		mu.Lock()
		defer mu.Unlock()
		return slices.Clone(events)
	}
}

func TestOnlyARecoveryIsForwardedAsAnEventThatResolvesAnIncident(t *testing.T) {
	w := stalled(t, setting("debounce", "soon"), "metadata: {annotations: {event.toolkit.fluxcd.io/team: shop}}")
	url, taken := receiver(t)
	w.Watch("--events-addr=" + url)

	for i, step := range []struct{ values, reason, forwardedAs string }{
		{"", "BadSetting", "info Progressing"},
		{"a: [", "ValuesInvalid", "error ValuesInvalid"},
		{"a: 2", "ReconcileRequested", "info Progressing"},
		{"", "Recovered", "info Recovered"},
	} {
		if step.values != "" {
			w.Values("values", step.values)
		}

		w.Await(func() error { return unless(len(taken()) > i, "no %s was forwarded", step.reason) })
		event := taken()[i]
		equal(t, step.reason, event.Severity+" "+event.Reason, step.forwardedAs)
		equal(t, "object", event.InvolvedObject.Kind+" "+event.InvolvedObject.Name, "HelmRelease web")
		equal(t, "message", event.Message, w.AwaitEvent("web", step.reason).Message)
		equal(t, "the release's annotation", event.Metadata["event.toolkit.fluxcd.io/team"], "shop")
	}
}

// incidentIsOpen reads events as notification-controller's PagerDuty provider does.
func incidentIsOpen(events []eventv1.Event) (open bool) {
	for _, event := range events {
		if event.Severity == eventv1.EventSeverityError || event.Reason != "Progressing" {
			open = event.Severity == eventv1.EventSeverityError
		}
	}
	return open
}

func TestIncidentIsResolvedWhenItsCauseEndsWithNoUpgrade(t *testing.T) {
	for name, restart := range map[string]bool{"while the watcher runs": false, "while it is down": true} {
		t.Run(name, func(t *testing.T) {
			w := healthy(t)
			url, taken := receiver(t)
			x := w.Watch("--events-addr=" + url)
			w.Values("values", "a: [")
			w.Await(func() error { return unless(incidentIsOpen(taken()), "no incident is open") })
			if restart {
				x.Stop()
			}

			w.Values("values", "a: 1")

			if restart {
				w.Watch("--events-addr=" + url)
			}
			w.Await(func() error { return unless(!incidentIsOpen(taken()), "the incident is still open: %v", taken()) })
			equal(t, "type", w.AwaitEvent("web", "Resolved").Type, "Normal")
			equal(t, "revision", revision(w.AwaitReady("web")), 1)
		})
	}
}

func TestIncidentOfAReleaseThatIsStillFailedIsNotResolved(t *testing.T) {
	w := stalled(t, setting("trigger", "request"))
	url, taken := receiver(t)
	x := w.Watch("--events-addr=" + url)
	w.Values("values", "a: [")
	x.AwaitState("web", "blocked")

	w.Values("values", bad)

	x.AwaitState("web", "stalled")
	w.Values("values", "a: 1")
	w.AwaitEvent("web", "Recovered")
	w.Await(func() error {
		return unless(len(taken()) > 0 && !incidentIsOpen(taken()), "the incident is still open")
	})
	for i, event := range taken() { // they arrive in order
		if event.Reason == "Recovered" {
			break
		}
		equal(t, "open after "+event.Message, incidentIsOpen(taken()[:i+1]), true)
	}
}

func TestEventWhoseCreateTimedOutButLandedIsForwardedOnce(t *testing.T) {
	w := healthy(t)
	url, taken := receiver(t)
	x := w.Watch("--events-addr=" + url)
	x.Proxy.SetFault(proxy.On("create", "events", proxy.LoseReply))

	w.Values("values", "a: 2")
	w.Await(func() error {
		return unless(len(x.Proxy.Requests("create", "events")) > 1, "the create has not been retried")
	})
	x.Proxy.SetFault(nil)
	w.Values("values", "a: [")

	w.Await(func() error { return unless(len(taken()) > 1, "two events have not been forwarded") })
	equal(t, "the first two", taken()[0].Reason+" "+taken()[1].Reason, "Progressing ValuesInvalid")
}

func TestReceiverThatHangsDelaysNoTrigger(t *testing.T) {
	w := healthy(t)
	var ended atomic.Int32
	receiver := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		<-r.Context().Done()
		ended.Add(1)
	}))
	t.Cleanup(receiver.Close)
	x := w.Watch("--events-addr="+receiver.URL, "--concurrent=1", "--debounce=0")

	for i, values := range []string{"a: 2", "a: 3", "a: 4"} {
		w.Values("values", values)
		w.Await(func() error { return unless(len(w.Events("web", "")) > i, "no event for edit %d", i) })
		w.AwaitDeployed("web", values)
	}

	equal(t, "the first event has been given up on", ended.Load() >= 5, false)
	equal(t, "exit code", x.Stop(), 0)
}
