package watcher

import (
	"log/slog"
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

func TestOneNamespaceCannotFloodTheLog(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var out strings.Builder
		log := rationed(slog.New(slog.NewTextHandler(&out, nil))).With("to", "somewhere")
		flood := func() {
			for range 2 * logBurst {
				log.Info("noise", "release", "heavy/web")
				log.Info("noise", "namespace", "heavy")
			}
		}
		flood()
		time.Sleep(time.Second)
		flood()
		log.Info("neighbour", "release", "other/web")
		log.Info("process")

		for text, want := range map[string]int{"noise": logBurst + logRate, "dropping log lines": 1, "neighbour": 1, "process": 1} {
			if got := strings.Count(out.String(), text); got != want {
				t.Errorf("%d lines with %q, want %d", got, text, want)
			}
		}
	})
}
