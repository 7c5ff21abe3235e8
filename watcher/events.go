package watcher

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"os"
	"strconv"
	"strings"
	"sync"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/rand"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"

	"github.com/values-watcher/values-watcher/internal/decide/engine"
	"github.com/values-watcher/values-watcher/internal/flux/kube"
	"github.com/values-watcher/values-watcher/internal/flux/release"
	"github.com/values-watcher/values-watcher/internal/flux/text"
)

// maxMessage is the longest message that Kubernetes promises to take.
const maxMessage = 1024

// eventCost is about what an event takes with its message, in bytes.
const eventCost = 2 << 10

// notice is an event on its way out.
type notice struct {
	*corev1.Event
	withholds, resolves bool
	// compose makes the message, if that has yet to be done.
	compose func() string
	// bytes is about what it takes while it waits.
	bytes int
	// forwarded keeps a retry of the create from forwarding it again.
	forwarded bool
}

// eventSink creates Kubernetes events, and forwards them. client-go's recorder
// is not used because it drops a release's events after the first 25, and
// merges those with different messages.
type eventSink struct {
	client    *kube.Client
	api       corev1client.EventsGetter
	host      string
	created   *outbox
	forwarded *outbox // nil without --events-addr
}

func newEventSink(client *kube.Client, forwardTo string, log *slog.Logger) *eventSink {
	s := &eventSink{client: client}
	s.host, _ = os.Hostname()
	s.api, _ = corev1client.NewForConfigAndClient(client.Config, client.HTTP) // kube.New has accepted this config
	s.created = newOutbox("events", s.create, log.With("to", "Kubernetes"))
	if forwardTo != "" {
		s.forwarded = newOutbox("forwarded-events", forwarder(forwardTo).post, log.With("to", "--events-addr"))
	}
	return s
}

// run sends events until stopping ends, and then what is left. Nothing may be added after that.
func (s *eventSink) run(stopping context.Context, lease *guardedLease) {
	ctx, cancel := afterGrace(stopping)
	defer cancel()
	ctx, cancelWrites := lease.whileHeld(ctx)
	defer cancelWrites()
	var forwarding sync.WaitGroup
	if s.forwarded != nil {
		forwarding.Go(func() { s.forwarded.run(ctx) })
		defer forwarding.Wait()
		defer s.forwarded.close()
	}
	context.AfterFunc(stopping, s.created.close)
	s.created.run(ctx)
}

// Emit queues an event, and does not block.
func (s *eventSink) Emit(e engine.Event) {
	rel, now := e.Release, metav1.Now()
	// An event that must not come again has a fixed name, so the API server refuses the second.
	suffix := cmp.Or(e.Once, strconv.FormatInt(now.UnixNano(), 16)+rand.String(3))
	event := &corev1.Event{
		ObjectMeta: metav1.ObjectMeta{
			Namespace:   rel.Key.Namespace,
			Name:        fmt.Sprintf("%s.%s", strings.TrimRight(rel.Key.Name[:min(len(rel.Key.Name), 200)], ".-"), suffix),
			Annotations: rel.EventMetadata,
		},
		InvolvedObject: corev1.ObjectReference{
			APIVersion: release.Group + "/" + rel.Version, Kind: release.Kind,
			Namespace: rel.Key.Namespace, Name: rel.Key.Name, UID: rel.UID, ResourceVersion: rel.ResourceVersion,
		},
		Type: corev1.EventTypeNormal, Reason: e.Reason, Message: text.Shorten(e.Message, maxMessage),
		Source: corev1.EventSource{Component: name}, ReportingController: name, ReportingInstance: s.host,
		FirstTimestamp: now, LastTimestamp: now, Count: 1,
	}
	if e.Warning {
		event.Type = corev1.EventTypeWarning
	}
	bytes := eventCost + e.Holds
	for key, value := range event.Annotations {
		bytes += len(key) + len(value)
	}
	s.created.add(&notice{Event: event, bytes: bytes, withholds: e.Withholds, resolves: e.Resolves, compose: e.Compose})
}

func (s *eventSink) create(ctx context.Context, event *notice) error {
	if event.compose != nil {
		event.Message, event.compose = text.Shorten(event.compose(), maxMessage), nil
	}
	if event.Message == "" {
		return nil
	}
	_, err := s.api.Events(event.Namespace).Create(ctx, event.Event, metav1.CreateOptions{FieldManager: name})
	if apierrors.IsAlreadyExists(err) { // from an earlier attempt, or an earlier process, which has forwarded it
		return nil
	}
	// An attempt that fails may have landed all the same, so the first one forwards, however it ends.
	if s.forwarded != nil && !event.forwarded {
		event.forwarded = true
		s.forwarded.add(event)
	}
	if apierrors.IsForbidden(err) || apierrors.IsInvalid(err) || apierrors.IsNotFound(err) {
		return finalError{s.client.Advise(err)}
	}
	return err
}
