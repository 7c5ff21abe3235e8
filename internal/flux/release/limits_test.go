package release

import (
	"encoding/json"
	"fmt"
	"runtime"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/types"
)

func object(t *testing.T, namespace string, n int, metadata, rest string) *HelmRelease {
	t.Helper()
	o := &HelmRelease{}
	if err := json.Unmarshal(fmt.Appendf(nil, `{"metadata": {%s}, %s}`, metadata, rest), o); err != nil {
		t.Fatal(err)
	}
	o.Metadata.Namespace, o.Metadata.Name, o.Metadata.UID = namespace, fmt.Sprint("r", n), types.UID(fmt.Sprint(namespace, n))
	return o
}

func numbered(n int, format string) string {
	items := make([]string, n)
	for i := range items {
		items[i] = fmt.Sprintf(format, i)
	}
	return strings.Join(items, ",")
}

func valuesFrom(n int) string {
	return `"spec": {"valuesFrom": [` + numbered(n, `{"kind": "Secret", "name": "s%d"}`) + `]}`
}

func TestReleaseWithTooManySourcesStillKnowsEachOfThem(t *testing.T) {
	for entries, listed := range map[int]int{1000: 1000, 1001: 0} {
		o := object(t, "apps", 0, "", valuesFrom(entries))
		o.Bound()
		rel, strangers := o.Release(), 0
		for i := range entries {
			if !rel.MayUse("Secret", fmt.Sprint("s", i)) {
				t.Fatalf("of %d entries, %d is unknown", entries, i)
			}
			if rel.MayUse("ConfigMap", fmt.Sprint("s", i)) {
				strangers++
			}
		}
		if len(rel.Uses()) != listed || strangers > entries/10 {
			t.Errorf("of %d entries, %d are read, and %d other sources are taken for them", entries, len(rel.Uses()), strangers)
		}
	}
}

func TestNamespacePastItsBudgetCostsNoOtherAnything(t *testing.T) {
	megabyte := strings.Repeat("x", 1<<20)
	for name, c := range map[string]struct {
		metadata, spec string
		fit            int
		leftOut        func(*Release) bool
	}{
		"valuesFrom": {"", valuesFrom(1000), 23, func(r *Release) bool { return r.Excess().Unlisted != nil && len(r.ValuesFrom) == 0 }},
		"inline":     {"", `"spec": {"values": {"a": "` + megabyte + `"}}`, 8, func(r *Release) bool { return r.Excess().Inline > 0 && r.Inline == nil }},
		"state": {`"annotations": {"valueswatcher.dev/state": "` + megabyte[:250_000] + `"}`, `"spec": {}`, 16,
			func(r *Release) bool {
				return r.StateProblem(errCorruptState) == "" && r.Policy.Unreadable(StateAnnotation)
			}},
		"also-watch": {`"annotations": {"valueswatcher.dev/also-watch": "` + numbered(256, "cm/c%d") + `"}`, `"spec": {}`, 46,
			func(r *Release) bool { return r.Policy.AlsoWatch == nil && r.Policy.Unreadable(AlsoWatchAnnotation) }},
		"dependsOn": {"", `"spec": {"dependsOn": [` + numbered(256, `{"name": "d%d"}`) + `]}`, 94, func(r *Release) bool { return len(r.DependsOn) == fewDependsOn }},
	} {
		t.Run(name, func(t *testing.T) {
			ledger := NewLedger()
			fits := func(namespace string, n int) bool {
				o := object(t, namespace, n, c.metadata, c.spec)
				ledger.Fit(o)
				return !c.leftOut(o.Release())
			}
			n := 0
			for n < 200 && fits("heavy", n) {
				n++
			}
			if n != c.fit {
				t.Errorf("%d releases fit, want %d", n, c.fit)
			}
			if neighbour, updated := fits("other", 0), fits("heavy", 0); !neighbour || !updated {
				t.Errorf("a neighbour fits: %t; an update of one that did: %t", neighbour, updated)
			}
			if ledger.Forget(object(t, "heavy", 0, "", c.spec).Key()); !fits("heavy", n) {
				t.Error("a deletion has made no room")
			}
		})
	}
}

// withState is the metadata of a release with one also-watch source, and a state annotation of this size.
func withState(size int) string {
	return `"annotations": {"valueswatcher.dev/also-watch": "cm/a", "valueswatcher.dev/state": "` + strings.Repeat("x", size) + `"}`
}

func TestStateNeverCostsAReleaseItsSettings(t *testing.T) {
	const usual, large, largest = 2500, 5000, 100 << 10
	ledger, n := NewLedger(), 0
	keepsState := func(size int) bool {
		n++
		o := object(t, "apps", n, withState(size), `"spec": {"dependsOn": [`+numbered(8, `{"name": "d%d"}`)+`]}`)
		ledger.Fit(o)
		rel := o.Release()
		if len(rel.Policy.AlsoWatch) != 1 || len(rel.DependsOn) != 8 || rel.Excess() != (Excess{}) {
			t.Fatalf("release %d, with a state of %d bytes, has lost its settings", n, size)
		}
		kept := len(rel.State) == size
		if warned := rel.Policy.Unreadable(StateAnnotation); warned == kept {
			t.Fatalf("its state is kept: %t; there is a Warning: %t", kept, warned)
		}
		return kept
	}
	for range 1000 {
		if !keepsState(large) {
			t.Fatalf("member %d of a large group has lost its state", n)
		}
	}
	for _, size := range []int{largest, large, usual + 500} {
		for keepsState(size) {
			if n > 2000 {
				t.Fatal("the budget has no end")
			}
		}
	}
	if !keepsState(usual) {
		t.Error("a usual state is left out when the budget is used up")
	}
}

func TestSettingsNeverCostAReleaseItsState(t *testing.T) {
	ledger := NewLedger()
	for n := range 100 {
		o := object(t, "apps", n, withState(5000), `"spec": {"dependsOn": [`+numbered(256, `{"name": "d%d"}`)+`]}`)
		if ledger.Fit(o); len(o.Release().State) != 5000 {
			t.Fatalf("release %d has lost its state", n)
		}
	}
}

// Each field that a tenant can fill holds 100 KB here, and 50 such releases are kept.
func TestNoLongTextIsKept(t *testing.T) {
	long := strings.Repeat("x", 100_000)
	fill := strings.NewReplacer("@", long, "PAD", strings.Repeat(" ", len(long))).Replace
	metadata := fill(`"annotations": {"reconcile.fluxcd.io/requestedAt": "@", "reconcile.fluxcd.io/forceAt": "@", "reconcile.fluxcd.io/resetAt": "@",
		"event.toolkit.fluxcd.io/a": "@", "valueswatcher.dev/rollout": "aPAD", "valueswatcher.dev/also-watch": "cm/a:bPAD", "valueswatcher.dev/soak": "@"}`)
	rest := fill(`"spec": {"dependsOn": [{"name": "@", "namespace": "@"}], "kubeConfig": {"secretRef": {"name": "@", "key": "@"}},
		"chartRef": {"kind": "HelmChart", "name": "@", "namespace": "@"}},
		"status": {"lastAttemptedConfigDigest": "@", "lastAttemptedRevision": "@", "lastHandledReconcileAt": "@", "lastHandledForceAt": "@",
		"lastHandledResetAt": "@", "conditions": [{"type": "Ready", "status": "@", "reason": "@", "message": "@"}]}`)
	heap := func() int64 {
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return int64(stats.HeapAlloc) //nolint:gosec // far below the limit
	}
	before, kept := heap(), make([]*Release, 50)
	for i := range kept {
		kept[i] = object(t, "apps", i, metadata, rest).Release()
	}
	if grown := heap() - before; grown > 1<<20 || kept[0].Outstanding() {
		t.Errorf("they take %d bytes; a long token looks unanswered: %t", grown, kept[0].Outstanding())
	}
	runtime.KeepAlive([]string{metadata, rest})
}

func TestManyStrayKeysShareOneWarning(t *testing.T) {
	for strays, want := range map[int]int{4: 4, 5: 1, 10_000: 1} {
		o := object(t, "apps", 0, `"annotations": {`+numbered(strays, `"valueswatcher.dev/a%d": ""`)+`}`, `"spec": {}`)
		whole := o.Release().Policy.Problems
		if o.Slim(); len(whole) != want || fmt.Sprint(o.Release().Policy.Problems) != fmt.Sprint(whole) {
			t.Errorf("%d strays give %d warnings, and once slimmed %v", strays, len(whole), o.Release().Policy.Problems)
		}
	}
}
