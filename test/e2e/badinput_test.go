package e2e

import (
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/cespare/xxhash/v2"

	"github.com/values-watcher/values-watcher/test/harness"
)

func TestBadInputGivesOneWarningAndDelaysNoOtherRelease(t *testing.T) {
	w := healthy(t)
	w.Values("yaml", "a: 1\nb: 2\n c: 3\n")
	w.Source("ConfigMap/typo", "values.yml", "a: 1")
	w.Source("Secret/indexes", "key", "x,"+strings.Repeat("k[65000]=1,", 5000))
	var large []string
	for i := range 5 {
		w.Values(fmt.Sprint("large", i), "a: "+strings.Repeat("x", 1000_000))
		large = append(large, fmt.Sprint("ConfigMap/large", i))
	}
	cases := map[string]struct {
		patch, reason string
		says          []string
	}{
		"yaml":     {from("ConfigMap/yaml"), "ValuesInvalid", []string{"ConfigMap/yaml", "values.yaml", "line 3"}},
		"key":      {from("ConfigMap/typo"), "SourceMissing", []string{"ConfigMap/typo", "values.yaml", "values.yml"}},
		"object":   {from("Secret/absent"), "SourceMissing", []string{"Secret/absent", "does not exist"}},
		"large":    {from(large...), "ValuesTooLarge", []string{"ConfigMap/large0", "4 MiB"}},
		"indexes":  {from("Secret/indexes:key@a"), "ValuesTooLarge", []string{"Secret/indexes", "list indexes"}},
		"label":    {"metadata: {labels: {valueswatcher.dev/watch: maybe}}", "BadSetting", []string{"valueswatcher.dev/watch", "enabled or disabled"}},
		"debounce": {setting("debounce", "\x1b[31msoon"), "BadSetting", []string{"valueswatcher.dev/debounce", "10s"}},
		"state":    {setting("state", `{"version": 99}`), "BadSetting", []string{"valueswatcher.dev/state", "version 99"}},
	}
	for name, c := range cases {
		w.Release(name, c.patch, harness.NoController)
	}
	x := w.Watch()
	for name := range cases {
		w.Patch(name, "metadata: {annotations: {looked-at: again}}")
	}

	w.Values("values", "a: 2")

	w.AwaitDeployed("web", "a: 2")
	w.AwaitEvent("web", "ReconcileRequested")
	for name, c := range cases {
		event := w.AwaitEvent(name, "")
		equal(t, name, event.Type+" "+event.Reason, "Warning "+c.reason)
		contains(t, event.Message, c.says...)
		equal(t, "patches of "+name, len(x.Patches(name)), 0)
	}
}

func TestNothingThatWeEmitHoldsASecretOrItsPlainHash(t *testing.T) {
	const marker = "hunter2marker"
	w := newWorld(t)
	w.Source("Secret/db", "values.yaml", "a: 1", "password", "first")
	w.Release("web", from("Secret/db", "Secret/db:password@password"), setting("also-watch", "Secret/db:password"))
	settle(w, "web")
	x := w.Watch()

	for i, edit := range [][2]string{
		{"a: [" + marker, "first"}, {marker, "first"}, {"a: *" + marker, "first"}, {"a: !!int " + marker, "first"}, {"a: 1", "a," + marker},
	} {
		w.Source("Secret/db", "values.yaml", edit[0], "password", edit[1])
		x.AwaitMetric(float64(i+1), "skipped_total", "reason=invalid")
	}
	w.Source("Secret/db", "values.yaml", "a: "+marker, "password", marker)
	digest := w.AwaitDeployed("web", fmt.Sprintf("{a: %[1]s, password: %[1]s}", marker)).Status.AttemptedDigest
	w.AwaitEvent("web", "UpgradeForced")

	emitted := fmt.Sprint(x.Log(), x.Metrics(), x.Proxy.Requests("", ""))
	for _, leak := range []string{
		marker, base64.StdEncoding.EncodeToString([]byte(marker)), digest[len(digest)-16:],
		fmt.Sprintf("%x", sha256.Sum256([]byte(marker)))[:16], fmt.Sprintf("%x", xxhash.Sum64String(marker)),
	} {
		equal(t, leak+" was emitted", strings.Contains(emitted, leak), false)
	}
	for line := range strings.Lines(x.Log()) {
		var entry struct{ TS, Level, Msg string }
		if err := json.Unmarshal([]byte(line), &entry); err != nil || entry.TS == "" || entry.Level == "" || entry.Msg == "" {
			t.Errorf("not a JSON log line: %s", line)
		}
	}
}
