package metrics

import (
	"context"
	"maps"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/testutil"
	"github.com/prometheus/common/expfmt"

	"github.com/values-watcher/values-watcher/internal/decide"
	"github.com/values-watcher/values-watcher/internal/decide/schedule"
	"github.com/values-watcher/values-watcher/internal/flux/release"
)

var (
	web = release.Key{Namespace: "apps", Name: "web"}
	api = release.Key{Namespace: "apps", Name: "api"}
)

type samples = map[string]string

func setUp() (*Recorder, *prometheus.Registry) {
	registry := prometheus.NewPedanticRegistry()
	return New(registry, "v1.2.3"), registry
}

// scrape returns the samples whose names start so, without the buckets and the common prefix.
func scrape(t *testing.T, registry *prometheus.Registry, start string) samples {
	t.Helper()
	families, err := registry.Gather()
	if err != nil {
		t.Fatal(err)
	}
	var page strings.Builder
	for _, family := range families {
		if _, err := expfmt.MetricFamilyToText(&page, family); err != nil {
			t.Fatal(err)
		}
	}
	found := samples{}
	for line := range strings.Lines(page.String()) {
		if rest, ok := strings.CutPrefix(line, "values_watcher_"+start); ok && !strings.Contains(line, "_bucket{") {
			series, value, _ := strings.Cut(strings.TrimSpace(start+rest), " ")
			found[series] = value
		}
	}
	return found
}

func expect(t *testing.T, got, want samples) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func TestCountersAreThereAtZeroBeforeTheirFirstEvent(t *testing.T) {
	_, registry := setUp()
	want := samples{
		`build_info{version="v1.2.3"}`: "1",
		"delivery_seconds_count":       "0", "delivery_seconds_sum": "0",
		"trigger_delay_seconds_count": "0", "trigger_delay_seconds_sum": "0",
	}
	const reasons = "changed touched unblocked missed escalated retry dependency"
	const holds = "bad-setting throttled failed-dependency halted freeze window chart revision dependency " +
		"rollout rollout-quiet rollout-revision rollout-record action flux-busy settling rereading patch-retry"
	for series, labels := range map[string]string{
		`held_releases{hold="@"}`:                     holds,
		`longest_hold_seconds{hold="@"}`:              holds,
		`triggers_total{action="request",reason="@"}`: reasons,
		`triggers_total{action="force",reason="@"}`:   reasons,
		`triggers_total{action="dry-run",reason="@"}`: reasons,
		`skipped_total{reason="@"}`:                   "unchanged cosmetic already-attempted suspended source-missing invalid",
		`outcomes_total{outcome="@"}`:                 "recovered applied failed unconfirmed",
		`trigger_errors_total{code="@"}`:              "400 401 403 404 409 422 429 500 502 503 504 timeout network",
	} {
		for label := range strings.FieldsSeq(labels) {
			want[strings.Replace(series, "@", label, 1)] = "0"
		}
	}
	expect(t, scrape(t, registry, ""), want)
}

func TestWhatHappensIsCountedUnderNamesThatPassPromlint(t *testing.T) {
	m, registry := setUp()
	m.SetState(web, decide.StateStalled)
	m.Triggered(web, decide.Reason("touched"), string(decide.Force), 2*time.Second)
	m.Ended(decide.OutcomeRecovered, 5*time.Second)
	m.SetState(web, decide.StateCurrent)
	m.Skipped(decide.SkipCosmetic, 3)
	m.PatchFailed(context.DeadlineExceeded)
	m.SetWatchUp("Secret", "apps", true)

	got := scrape(t, registry, "")
	maps.DeleteFunc(got, func(_, value string) bool { return value == "0" })
	expect(t, got, samples{
		`build_info{version="v1.2.3"}`:                               "1",
		`triggers_total{action="force",reason="touched"}`:            "1",
		`release_triggers_total{name="web",namespace="apps"}`:        "1",
		`release_state{name="web",namespace="apps",state="current"}`: "1",
		`outcomes_total{outcome="recovered"}`:                        "1",
		`skipped_total{reason="cosmetic"}`:                           "3",
		`trigger_errors_total{code="timeout"}`:                       "1",
		`watch_up{kind="Secret",namespace="apps"}`:                   "1",
		"trigger_delay_seconds_count":                                "1", "trigger_delay_seconds_sum": "2",
		"delivery_seconds_count": "1", "delivery_seconds_sum": "5",
	})
	if problems, err := testutil.GatherAndLint(registry); err != nil || len(problems) > 0 {
		t.Errorf("promlint: %v, error %v", problems, err)
	}
}

func TestAReleaseHasOneStateInEveryScrape(t *testing.T) {
	m, registry := setUp()
	m.SetState(web, decide.StateCurrent)
	ctx, stop := context.WithCancel(t.Context())
	var changes sync.WaitGroup
	defer changes.Wait()
	defer stop()
	changes.Go(func() {
		for ctx.Err() == nil {
			m.SetState(web, decide.StateWaiting)
			m.SetState(web, decide.StateRequested)
		}
	})
	for range 20 {
		if states := scrape(t, registry, "release_state"); len(states) != 1 {
			t.Fatalf("states %v", slices.Collect(maps.Keys(states)))
		}
	}
}

func TestSeriesGoWithTheirReleaseEvenIfAPatchLandsLate(t *testing.T) {
	m, registry := setUp()
	m.SetState(web, decide.StateRequested)
	m.SetState(api, decide.StateBlocked)
	m.Forget(web)
	m.Triggered(web, decide.Reason("changed"), string(decide.Request), 0)
	expect(t, scrape(t, registry, "release_"), samples{
		`release_triggers_total{name="api",namespace="apps"}`:        "0",
		`release_state{name="api",namespace="apps",state="blocked"}`: "1",
	})
}

func TestABrokenWatchShowsUntilTheWatchesAreForgotten(t *testing.T) {
	m, registry := setUp()
	m.SetWatchUp("Secret", "", true)
	m.SetWatchUp("Secret", "", false)
	expect(t, scrape(t, registry, "watch_up"), samples{`watch_up{kind="Secret",namespace=""}`: "0"})
	m.ForgetWatches()
	expect(t, scrape(t, registry, "watch_up"), samples{})
}

func TestHeldReleasesAreCountedByHoldUntilTheyGo(t *testing.T) {
	registry := prometheus.NewRegistry()
	recorder := New(registry, "test")
	for _, name := range []string{"a", "b", "c", "d"} {
		recorder.SetHold(release.Key{Name: name}, &schedule.Wait{Hold: schedule.Action, Since: time.Now().Add(-time.Hour)})
	}
	recorder.SetHold(release.Key{Name: "c"}, nil)
	recorder.Forget(release.Key{Name: "d"})

	families, err := registry.Gather()
	if err != nil {
		t.Fatal(err)
	}
	got := map[string]int{}
	for _, family := range families {
		for _, m := range family.GetMetric() {
			if labels := m.GetLabel(); len(labels) == 1 && labels[0].GetValue() == string(schedule.Action) {
				got[family.GetName()] = int(m.GetGauge().GetValue())
			}
		}
	}
	if got[prefix+"held_releases"] != 2 || got[prefix+"longest_hold_seconds"] < 3600 {
		t.Errorf("got %v", got)
	}
}

func TestAGroupHasItsSeriesUntilItGoes(t *testing.T) {
	m, registry := setUp()
	shop := release.GroupID{Namespace: "apps", Name: "shop"}
	m.SetRollout(shop, &schedule.GroupFigures{HaltedBy: []release.Key{{Namespace: "apps", Name: "web"}}})
	expect(t, scrape(t, registry, "rollout_halted"), samples{`rollout_halted{group="apps/shop",name="web",namespace="apps"}`: "1"})
	m.SetRollout(shop, nil)
	expect(t, scrape(t, registry, "rollout_"), samples{})
}
