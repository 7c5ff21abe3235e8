package main

import (
	"context"
	"fmt"
	"io"
	"log/slog"
	"strings"

	"github.com/go-logr/logr"
	"k8s.io/klog/v2"
	ctrllog "sigs.k8s.io/controller-runtime/pkg/log"
)

// newLogger returns a logger with Flux's field names, and routes the libraries' logs to it.
func newLogger(out io.Writer, level, encoding string) (*slog.Logger, error) {
	levels := map[string]slog.Level{"trace": slog.LevelDebug, "debug": slog.LevelDebug, "info": slog.LevelInfo, "error": slog.LevelError}
	least, ok := levels[strings.ToLower(level)]
	if !ok {
		return nil, fmt.Errorf("--log-level must be trace, debug, info or error, not %q", level)
	}
	options := &slog.HandlerOptions{Level: least, ReplaceAttr: asFlux}
	var handler slog.Handler
	switch strings.ToLower(encoding) {
	case "json":
		handler = slog.NewJSONHandler(out, options)
	case "console":
		handler = slog.NewTextHandler(out, options)
	default:
		return nil, fmt.Errorf("--log-encoding must be json or console, not %q", encoding)
	}
	libraries := logr.FromSlogHandler(terse{handler})
	klog.SetLogger(libraries)
	ctrllog.SetLogger(libraries)
	return slog.New(handler), nil
}

func asFlux(_ []string, attr slog.Attr) slog.Attr {
	switch attr.Key {
	case slog.TimeKey:
		attr.Key = "ts"
	case slog.LevelKey:
		attr.Value = slog.StringValue(strings.ToLower(attr.Value.String()))
	}
	return attr
}

// terse drops the libraries' verbose levels, at which client-go logs the bodies of Secrets.
type terse struct{ slog.Handler }

func (h terse) Enabled(ctx context.Context, level slog.Level) bool {
	return level >= slog.LevelInfo && h.Handler.Enabled(ctx, level)
}

func (h terse) WithAttrs(attrs []slog.Attr) slog.Handler { return terse{h.Handler.WithAttrs(attrs)} }
func (h terse) WithGroup(name string) slog.Handler       { return terse{h.Handler.WithGroup(name)} }
