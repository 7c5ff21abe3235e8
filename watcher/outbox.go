package watcher

import (
	"context"
	"errors"
	"log/slog"
	"time"

	"k8s.io/client-go/util/workqueue"

	"github.com/values-watcher/values-watcher/internal/flux/budget"
)

// outboxLimit is enough for an event from each of 5,000 releases of one namespace at once.
var outboxLimit = budget.Limit{Namespace: 16 << 20, Total: 48 << 20}

// maxAttempts bounds the time that one event can hold up the next.
const maxAttempts = 5

// finalError marks a failure that another attempt would not mend.
type finalError struct{ error }

// outbox sends events in the background. Events are a courtesy: a slow or dead
// receiver costs events, which the log has too, and never delays a trigger.
type outbox struct {
	events workqueue.TypedInterface[*notice]
	order  *fairOrder[*notice]
	budget *budget.Budget
	send   func(context.Context, *notice) error
	log    *slog.Logger
}

func newOutbox(name string, send func(context.Context, *notice) error, log *slog.Logger) *outbox {
	order := newFairOrder(1, func(event *notice) string { return event.Namespace })
	return &outbox{
		events: workqueue.NewTypedWithConfig(workqueue.TypedQueueConfig[*notice]{Name: name, Queue: order}),
		order:  order, budget: budget.New(outboxLimit), send: send, log: log,
	}
}

func (o *outbox) add(event *notice) {
	fits := o.budget.Take(event.Namespace, event.bytes)
	if fits {
		o.events.Add(event)
	} else {
		o.dropped(event, errors.New("too many events are waiting"))
	}
}

// run sends until close has been called and nothing is left, or ctx ends.
func (o *outbox) run(ctx context.Context) {
	for {
		event, closed := o.events.Get()
		if closed || ctx.Err() != nil {
			return
		}
		if err := o.deliver(ctx, event); err != nil {
			o.dropped(event, err)
		}
		o.budget.Return(event.Namespace, event.bytes)
		o.order.Done(event)
		o.events.Done(event)
	}
}

func (o *outbox) close() { o.events.ShutDown() }

func (o *outbox) deliver(ctx context.Context, event *notice) error {
	for attempt, wait := 1, 200*time.Millisecond; ; attempt, wait = attempt+1, 2*wait {
		sending, cancel := context.WithTimeout(ctx, requestTimeout)
		err := o.send(sending, event)
		cancel()
		_, final := errors.AsType[finalError](err)
		if err == nil || final || attempt == maxAttempts {
			return err
		}
		pause(ctx, wait)
		if ctx.Err() != nil {
			return err
		}
	}
}

func (o *outbox) dropped(event *notice, err error) {
	o.log.Warn("dropped an event", "release", event.Namespace+"/"+event.InvolvedObject.Name, "reason", event.Reason, "error", err.Error())
}
