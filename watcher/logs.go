package watcher

import (
	"context"
	"log/slog"
	"maps"
	"strings"
	"sync"
	"time"

	"golang.org/x/time/rate"
)

// A namespace may fill so many lines at once, which is two for each of 5,000 releases, and then so many a second.
const logBurst, logRate = 10_000, 20

// rationedLog keeps one namespace from flooding the log. It knows a line's namespace by the key release or namespace.
type rationedLog struct {
	slog.Handler
	*rations
}

type rations struct {
	mu          sync.Mutex
	byNamespace map[string]*ration
	sweptAt     time.Time
}

type ration struct {
	lines *rate.Limiter
	// warnedAt is when the log last said that lines are being dropped.
	warnedAt time.Time
}

func rationed(log *slog.Logger) *slog.Logger {
	return slog.New(rationedLog{log.Handler(), &rations{byNamespace: map[string]*ration{}}})
}

func (l rationedLog) WithAttrs(attrs []slog.Attr) slog.Handler {
	return rationedLog{l.Handler.WithAttrs(attrs), l.rations}
}

func (l rationedLog) Handle(ctx context.Context, line slog.Record) error {
	namespace := ""
	line.Attrs(func(attr slog.Attr) bool {
		if attr.Key == "release" || attr.Key == "namespace" {
			namespace, _, _ = strings.Cut(attr.Value.String(), "/")
		}
		return namespace == ""
	})
	if namespace == "" {
		return l.Handler.Handle(ctx, line)
	}
	allowed, warn := l.take(namespace, line.Time)
	switch {
	case allowed:
		return l.Handler.Handle(ctx, line)
	case warn:
		warning := slog.NewRecord(line.Time, slog.LevelWarn, "dropping log lines, since a namespace has too many", 0)
		warning.Add("namespace", namespace)
		return l.Handler.Handle(ctx, warning)
	}
	return nil
}

// take reports whether a line may be written, and if not, whether it is time to say so.
func (r *rations) take(namespace string, now time.Time) (allowed, warn bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if now.Sub(r.sweptAt) > time.Hour {
		r.sweptAt = now
		maps.DeleteFunc(r.byNamespace, func(_ string, old *ration) bool { return old.lines.TokensAt(now) >= logBurst })
	}
	own := r.byNamespace[namespace]
	if own == nil {
		own = &ration{lines: rate.NewLimiter(logRate, logBurst)}
		r.byNamespace[namespace] = own
	}
	allowed = own.lines.AllowN(now, 1)
	warn = !allowed && now.Sub(own.warnedAt) > time.Minute
	if warn {
		own.warnedAt = now
	}
	return allowed, warn
}
