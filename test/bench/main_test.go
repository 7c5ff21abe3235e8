package main

import (
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/values-watcher/values-watcher/test/harness"
)

func TestMain(m *testing.M) {
	_ = os.Unsetenv("VALUES_WATCHER") // the workloads take minutes under the race detector, and the scenarios have had that
	harness.Main(m)
}

// The figures of a tiny run mean nothing, but its counts do.
func TestTinyRunPrintsTheTableAndSaysWhatItLeftOut(t *testing.T) {
	if _, err := os.Stat("/proc/self/status"); err != nil {
		t.Skip("the benchmark reads memory and CPU time from /proc")
	}
	var out strings.Builder

	(&bench{only: regexp.MustCompile("^(group|latency|fan-out|secrets|releases|large|tenant-annotations)$"), scale: 0.001, brief: true}).run(t, &out)

	for _, want := range []string{
		`edit stored to patch stored, ms \| 1 \| -?[0-9.]+ \| [0-9.]+ \|`, `\| reads \| 1 \| 1 \|`, `streaming lists off, MiB \| 1 \| [0-9.]+ \|`,
		`share one such source \| start to ready, s \| 1 \| [0-9.]+ \|`,
		`a neighbour's edit to its patch, ms \| 2 \| [0-9.]+`,
		`\| API writes \| 1 \| 0 \|`, `HELM_CONTROLLER is not set`, `RELOADER is not set`,
	} {
		if !regexp.MustCompile(want).MatchString(out.String()) {
			t.Errorf("no %s in:\n%s", want, out.String())
		}
	}
}
