package e2e

import (
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"

	eventv1 "github.com/fluxcd/pkg/apis/event/v1beta1"
)

func TestEventsAreForwardedToTheNotificationController(t *testing.T) {
	w := healthy(t)
	var last atomic.Pointer[eventv1.Event]
	var posts atomic.Int32
	receiver := httptest.NewServer(http.HandlerFunc(func(rw http.ResponseWriter, r *http.Request) {
		event := &eventv1.Event{}
		if posts.Add(1) == 1 || json.NewDecoder(r.Body).Decode(event) != nil {
			rw.WriteHeader(http.StatusServiceUnavailable) // the first attempt fails
			return
		}
		last.Store(event)
		rw.WriteHeader(http.StatusAccepted)
	}))
	t.Cleanup(receiver.Close)
	w.Watch("--events-addr=" + receiver.URL)

	for _, step := range []struct{ values, reason, severity string }{{"a: 2", "ReconcileRequested", "info"}, {"a: [", "ValuesInvalid", "error"}} {
		w.Values("values", step.values)

		w.Await(func() error {
			return unless(last.Load() != nil && last.Load().Reason == step.reason, "no %s was forwarded", step.reason)
		})
		event := last.Load()
		equal(t, "severity", event.Severity, step.severity)
		equal(t, "object", event.InvolvedObject.Kind+" "+event.InvolvedObject.Name, "HelmRelease web")
		equal(t, "message", event.Message, w.AwaitEvent("web", step.reason).Message)
		w.AwaitDeployed("web", "a: 2")
	}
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
