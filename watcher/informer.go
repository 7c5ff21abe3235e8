package watcher

import (
	"errors"
	"net/http"
	"sync/atomic"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
)

// reopenTime is how long a watch may be closed, as when it is renewed, before it counts as down.
const reopenTime = 200 * time.Millisecond

// informerListWatch is a feed as an informer sees it. An informer's back-off
// grows to a minute and cannot be set, and edits would wait that long after an
// outage. So the faults of an outage are retried here, and never reach it.
type informerListWatch struct {
	listWatch
	// attempts counts the watches asked for.
	attempts atomic.Int64
}

func (l *informerListWatch) List(options metav1.ListOptions) (runtime.Object, error) {
	for backoff := relistBackoff; ; {
		list, err := l.list(l.ctx, options)
		if err == nil || l.ctx.Err() != nil {
			return list, err
		}
		l.setDown(err)
		pause(l.ctx, backoff.Step())
	}
}

func (l *informerListWatch) Watch(options metav1.ListOptions) (watch.Interface, error) {
	for backoff := relistBackoff; ; {
		attempt := l.attempts.Add(1)
		w, err := l.listWatch.Watch(options)
		if err == nil {
			return &boundedWatch{w, func() { time.AfterFunc(reopenTime, func() { l.closed(attempt) }) }}, nil
		}
		if !passes(err) || !pause(l.ctx, backoff.Step()) {
			return nil, err
		}
	}
}

// closed marks the watch as down, unless the informer has asked for the next.
func (l *informerListWatch) closed(attempt int64) {
	if l.attempts.Load() == attempt && l.ctx.Err() == nil && l.down() == nil {
		l.setDown(errNotOpen)
	}
}

// passes reports whether the same watch may well open a moment later, with no new list.
func passes(err error) bool {
	var status apierrors.APIStatus
	if !errors.As(err, &status) {
		return true
	}
	code := status.Status().Code
	return code == http.StatusTooManyRequests || code == http.StatusInternalServerError || code == http.StatusServiceUnavailable
}
