package watcher

import (
	"context"
	"errors"
	"log/slog"
	"time"
)

const (
	// outboxSize is enough for a trigger and a warning from each release of a large cluster at once.
	outboxSize = 1 << 14
	// maxAttempts bounds the time that one event can hold up the next.
	maxAttempts = 5
)

// finalError marks a failure that another attempt would not mend.
type finalError struct{ error }

// outbox sends events in the background. Events are a courtesy: a slow or dead
// receiver costs events, which the log has too, and never delays a trigger.
type outbox struct {
	events chan *notice
	send   func(context.Context, *notice) error
	log    *slog.Logger
}

func newOutbox(send func(context.Context, *notice) error, log *slog.Logger) *outbox {
	return &outbox{events: make(chan *notice, outboxSize), send: send, log: log}
}

func (o *outbox) add(event *notice) {
	select {
	case o.events <- event:
	default:
		o.dropped(event, errors.New("too many events are waiting"))
	}
}

// run sends until close has been called and nothing is left, or ctx ends.
func (o *outbox) run(ctx context.Context) {
	for event := range o.events {
		if ctx.Err() != nil {
			return
		}
		if err := o.deliver(ctx, event); err != nil {
			o.dropped(event, err)
		}
	}
}

func (o *outbox) close() { close(o.events) }

func (o *outbox) deliver(ctx context.Context, event *notice) error {
	for attempt, wait := 1, 200*time.Millisecond; ; attempt, wait = attempt+1, 2*wait {
		sending, cancel := context.WithTimeout(ctx, requestTimeout)
		err := o.send(sending, event)
		cancel()
		if _, final := errors.AsType[finalError](err); err == nil || final || attempt == maxAttempts || !pause(ctx, wait) {
			return err
		}
	}
}

func (o *outbox) dropped(event *notice, err error) {
	o.log.Warn("dropped an event", "release", event.Namespace+"/"+event.InvolvedObject.Name, "reason", event.Reason, "error", err.Error())
}
