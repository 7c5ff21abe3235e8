package main

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

// standIn takes the program's place, since linking that takes longer than the rest of the test. It lives long enough for its memory to be read.
const standIn = `#!/bin/sh
sleep 0.1
echo '{"releases": [{"effect": "upgrade", "objects": [{}]}]}'
`

func TestTinyRunComparesAnEditOfItsOwnChartWithHelm(t *testing.T) {
	_, err := os.Stat("/proc/thread-self/children")
	if err != nil {
		t.Skip("the benchmark reads memory from /proc")
	}
	program := filepath.Join(t.TempDir(), "values-watcher")
	if err := os.WriteFile(program, []byte(standIn), 0o700); err != nil { //nolint:gosec // it is a program
		t.Fatal(err)
	}
	var out strings.Builder

	(&bench{program: program, only: regexp.MustCompile("shop/edit"), samples: 1, crdSections: 1}).run(t, &out)

	for _, measure := range []string{"CPU, s", "wall time, s", "peak memory, MiB"} {
		if !regexp.MustCompile(measure + ` \| 1( \| [0-9.]+){3} \|`).MatchString(out.String()) {
			t.Errorf("no figures for %q in:\n%s", measure, out.String())
		}
	}
}
