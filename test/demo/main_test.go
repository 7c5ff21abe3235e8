package main

import (
	"regexp"
	"strings"
	"testing"

	"github.com/values-watcher/values-watcher/test/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }

func TestDemoShowsOneUpgradeOneTriggerATypoAndAHalt(t *testing.T) {
	var out strings.Builder

	play(t, &out)

	story := `(?s)Stalled \(RetriesExceeded\) at revision 1.*at revision 2.*ConfigMap/web-values key values.yaml.*total: 1\n.*Still revision 2.*total: 1\n` +
		`.*web +missing.*did you mean value.yaml.*Exit code 2,.*halted the rollout shop.*bad value: 1 of 6\n.*touched: 1 of 6\n$`
	if !regexp.MustCompile(story).MatchString(out.String()) {
		t.Errorf("the demo said:\n%s", out.String())
	}
}
