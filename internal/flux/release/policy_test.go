package release

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"
	"unicode"

	"github.com/google/go-cmp/cmp"

	"github.com/values-watcher/values-watcher/internal/flux/source"
)

// policyOf parses one setting, put where it belongs.
func policyOf(key, value string) Policy {
	if key == WatchLabel {
		return ParsePolicy("apps", map[string]string{key: value}, nil)
	}
	return ParsePolicy("apps", nil, map[string]string{key: value})
}

func use(kind, name, key string, role source.Role) source.Use {
	return source.Use{ID: source.ID{Kind: kind, Namespace: "apps", Name: name}, Key: key, Role: role}
}

func TestSettingsAreReadInAnyCaseAndSpacing(t *testing.T) {
	lookups := []source.Use{use("Secret", "db-tls", "", source.Lookup), use("ConfigMap", "ca", "CA.crt", source.Lookup)}
	for _, c := range []struct {
		key       string
		spellings []string
		want      Policy
	}{
		{WatchLabel, []string{"enabled", "Enabled", "TRUE"}, Policy{Watch: new(true)}},
		{WatchLabel, []string{"disabled", "DISABLED", "False"}, Policy{Watch: new(false)}},
		{TriggerAnnotation, []string{"auto", "Auto"}, Policy{Trigger: TriggerAuto}},
		{TriggerAnnotation, []string{"request", "REQUEST\n"}, Policy{Trigger: TriggerRequest}},
		{TriggerAnnotation, []string{"force", " Force\u00a0"}, Policy{Trigger: TriggerForce}},
		{DebounceAnnotation, []string{"90s", "1m 30s", " 90 S ", "1.5m", "90 seconds", "1 min, 30 sec"}, Policy{Debounce: new(90 * time.Second)}},
		{DebounceAnnotation, []string{"1.5d", "1d12h", "1 Day and 12 hours", "36h"}, Policy{Debounce: new(36 * time.Hour)}},
		{FreezeAnnotation, []string{"true", " True\n"}, Policy{Calendar: &Calendar{Frozen: true}}},
		{FreezeAnnotation, []string{"false"}, Policy{Calendar: &Calendar{}}},
		{
			FreezeAnnotation, []string{"2030-01-02T08:00:00Z", "2030-01-02 09:00:00+01:00", "2030-01-02t08:00:00z"},
			Policy{Calendar: &Calendar{Frozen: true, FrozenUntil: time.Date(2030, 1, 2, 8, 0, 0, 0, time.UTC)}},
		},
		{DebounceAnnotation, []string{"0", "0s"}, Policy{Debounce: new(time.Duration(0))}},
		{RetriesAnnotation, []string{"3", " 3\r\n", "03"}, Policy{Retries: new(3)}},
		{RetriesAnnotation, []string{"0"}, Policy{Retries: new(0)}},
		{AlsoWatchAnnotation, []string{"", " ,\n"}, Policy{}},
		{AlsoWatchAnnotation, []string{
			"Secret/db-tls, ConfigMap/ca:CA.crt",
			"secret/db-tls\r\nCONFIGMAP/ca:CA.crt\r\n",
			" Secret / db-tls ,\n\n Config Map / ca : CA.crt ,",
			"Secret/db-tls,ConfigMap/ca:CA.crt,secret/db-tls",
		}, Policy{AlsoWatch: lookups}},
		{StateAnnotation, []string{"read elsewhere"}, Policy{}},
	} {
		for _, value := range c.spellings {
			if diff := cmp.Diff(c.want, policyOf(c.key, value)); diff != "" {
				t.Errorf("%s: %q (-want +got):\n%s", c.key, value, diff)
			}
		}
	}
}

func TestAnUnreadableSettingHasItsMostCarefulMeaningAndNamesTheAcceptedForms(t *testing.T) {
	closed := Policy{Calendar: &Calendar{Unreadable: true}}
	for _, c := range []struct {
		key      string
		values   []string
		accepted string
		want     Policy
	}{
		{WatchLabel, []string{"", "yes", "enable", "off"}, "enabled or disabled", Policy{Watch: new(false)}},
		{TriggerAnnotation, []string{"", "reqest", "force,request"}, "auto, request or force", Policy{Trigger: TriggerRequest}},
		{DebounceAnnotation, []string{"", "10", "-1s", "1 5s", "1,5h", "1mo", "31d", "721h", "9999999999h"}, "a duration such as", Policy{}},
		{RetriesAnnotation, []string{"", "-1", "1.5", "three", "99999999999999999999"}, "a whole number", Policy{Retries: new(0)}},
		{AlsoWatchAnnotation, []string{
			"db", "Pod/db", "Secret/", "Secret/DB", "Secret/other/db", "Secret/db:", "Secret/db:a:b", "Secret/a Secret/b",
		}, "(entry 1 is not)", Policy{}},
		{AlsoWatchAnnotation, []string{"Secret/a,,\nSekret/b"}, "(entry 2 is not)", Policy{}},
		{AlsoWatchAnnotation, []string{entries(maxAlsoWatch + 1)}, "at most 256 entries", Policy{}},
		{FreezeAnnotation, []string{"", "ture", "2030-01-02", "2030-01-02T08:00:00"}, "with a zone", closed},
		{WindowAnnotation, []string{"", "nights"}, "changes are held", closed},
	} {
		for _, value := range c.values {
			p := policyOf(c.key, value)
			if c.want.Problems = p.Problems; len(p.Problems) != 1 || !p.Unreadable(c.key) || !cmp.Equal(p, c.want) {
				t.Errorf("%s: %.40q gives %+v, want %+v and one problem", c.key, value, p, c.want)
			} else if message := p.Problems[0].Message; !strings.Contains(message, c.key) || !strings.Contains(message, c.accepted) {
				t.Errorf("%s: %.40q gives %q, want the key and %q", c.key, value, message, c.accepted)
			}
		}
	}
}

func entries(n int) string {
	var b strings.Builder
	for i := range n {
		fmt.Fprintf(&b, "Secret/db-%d\n", i)
	}
	return b.String()
}

func TestAlsoWatchMayBeFull(t *testing.T) {
	if got := len(policyOf(AlsoWatchAnnotation, entries(maxAlsoWatch)+entries(1)).AlsoWatch); got != maxAlsoWatch {
		t.Errorf("%d entries read, want %d", got, maxAlsoWatch)
	}
}

func TestAMisspeltOrMisplacedKeyGetsAdviceAndMakesNothingLessCareful(t *testing.T) {
	neverForced := Policy{Trigger: TriggerRequest}
	for _, c := range []struct {
		place, key, advice string
		want               Policy
	}{
		{annotation, "valueswatcher.dev/watch", "has no effect: did you mean the label valueswatcher.dev/watch?", Policy{}},
		{label, "valueswatcher.dev/Watch", "did you mean the label valueswatcher.dev/watch?", Policy{}},
		{label, "values-watcher.dev/watch", "did you mean the label valueswatcher.dev/watch?", Policy{}},
		{label, "valueswatcher.dev/trigger", "never forced: did you mean the annotation valueswatcher.dev/trigger?", neverForced},
		{annotation, "ValuesWatcher.dev/trigger", "did you mean the annotation valueswatcher.dev/trigger?", neverForced},
		{annotation, "valueswatcher.dev/alsoWatch", "did you mean the annotation valueswatcher.dev/also-watch?", Policy{}},
		{annotation, "valueswatcher.dev/rolout", "changes are held", Policy{Rollout: &Rollout{Wave: 1}}},
		{annotation, "valueswatcher.dev/freez", "changes are held", Policy{Calendar: &Calendar{Unreadable: true}}},
		{annotation, "valueswatcher.dev/interval", "has no effect: there is no such setting", Policy{}},
		{label, "reconcile.fluxcd.io/watch", "", Policy{}},
		{label, "valueswatcher.dev", "", Policy{}},
		{annotation, "watch", "", Policy{}},
	} {
		settings := map[string]map[string]string{c.place: {c.key: "force"}}
		p := ParsePolicy("apps", settings[label], settings[annotation])
		advised := len(p.Problems) == 1 && strings.Contains(p.Problems[0].Message, c.advice) && strings.Contains(p.Problems[0].Message, c.place+" "+c.key)
		if c.want.Problems = p.Problems; !cmp.Equal(p, c.want) || advised != (c.advice != "") {
			t.Errorf("%s %s gives %+v, want %+v and the advice %q", c.place, c.key, p, c.want, c.advice)
		}
	}
}

func TestANamespaceOptsInAndSharesGroupsButTheReleasesOwnLabelWins(t *testing.T) {
	apps := NewNamespace("apps", map[string]string{WatchLabel: "enabled"}, map[string]string{SharedRolloutsAnnotation: " Shop,\ncart "})
	for spec, want := range map[string]struct {
		watched bool
		group   string
	}{
		`{annotations: {valueswatcher.dev/rollout: shop}`:                                                  {true, "shop"},
		`{annotations: {valueswatcher.dev/rollout: search}`:                                                {true, "apps/search"},
		`{annotations: {valueswatcher.dev/rollout: cart}, labels: {valueswatcher.dev/watch: disabled}`:     {false, "cart"},
		`{annotations: {valueswatcher.dev/rollout: cart}, labels: {valueswatcher.dev/watch: switched-off}`: {false, "cart"},
	} {
		rel := decode(t, `{metadata: `+spec+`, namespace: apps}}`).InNamespace(apps)
		group, _ := rel.Group(false)
		apart, _ := rel.Group(true)
		if rel.Policy.Watched(false) != want.watched || group.String() != want.group || apart.Namespace != "apps" {
			t.Errorf("%s: watched %t, in %s or %s", spec, rel.Policy.Watched(false), group, apart)
		}
	}
}

func TestBadSettingsAreListedInOrderAndSpareTheGoodOnes(t *testing.T) {
	p := ParsePolicy("apps", map[string]string{WatchLabel: "?"},
		map[string]string{TriggerAnnotation: "?", RetriesAnnotation: "2", DebounceAnnotation: "?", AlsoWatchAnnotation: "?"})
	var keys []string
	for _, problem := range p.Problems {
		keys = append(keys, problem.Key)
	}
	if want := []string{AlsoWatchAnnotation, DebounceAnnotation, TriggerAnnotation, WatchLabel}; !slices.Equal(keys, want) {
		t.Errorf("problems with %s, want %s", keys, want)
	}
	if p.RetriesOr(0) != 2 || p.Unreadable(RetriesAnnotation) {
		t.Errorf("the readable retries were lost: %+v", p)
	}
}

func TestOffOnAReleaseOverridesTheFlags(t *testing.T) {
	unset := Policy{}
	if !unset.Watched(true) || unset.Watched(false) || unset.DebounceOr(time.Second) != time.Second || unset.RetriesOr(3) != 3 {
		t.Error("a release without settings does not follow the flags")
	}
	off := Policy{Watch: new(false), Debounce: new(time.Duration(0)), Retries: new(0)}
	if off.Watched(true) || off.DebounceOr(time.Second) != 0 || off.RetriesOr(3) != 0 {
		t.Error("the flags override a release's own settings")
	}
}

func FuzzAnySettingIsReadOrReportedWithoutItsValue(f *testing.F) {
	const marker = "hunter2marker"
	keys := []string{prefix + "<!here>\n", "other", StateAnnotation}
	for _, s := range releaseSettings {
		if s.key != WindowAnnotation { // its errors show where in the text they are, and it has a property test of its own
			keys = append(keys, s.key)
		}
	}
	for _, key := range keys {
		for _, value := range []string{"Enabled", "force", "1m 30s", "-1", "Secret/a:b", "\xff"} {
			f.Add(key, value)
		}
	}
	f.Fuzz(func(t *testing.T, key, value string) {
		for _, value := range []string{value, value + marker} {
			settings := map[string]string{key: value}
			p := ParsePolicy("apps", settings, settings)
			if d := p.DebounceOr(0); d < 0 || d > MaxDuration || p.RetriesOr(0) < 0 || len(p.Problems) > 2 {
				t.Errorf("out of range: %+v", p)
			}
			for _, problem := range p.Problems {
				unsafe := strings.ContainsFunc(problem.Message, func(r rune) bool { return r == '<' || !unicode.IsPrint(r) })
				if unsafe || strings.Contains(problem.Message, marker) && !strings.Contains(key, marker) {
					t.Errorf("unfit for an event: %q", problem.Message)
				}
			}
		}
	})
}

func FuzzAlsoWatchReadsBackAsItIsSpeltInTheState(f *testing.F) {
	for _, seed := range []string{"Secret/db-tls, ConfigMap/ca:ca.crt", "secret / a : B\r\n,secret/a:B", "Secret/../x", "Secret/a:..", ":/"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, value string) {
		p := policyOf(AlsoWatchAnnotation, value)
		var spelt []string
		for _, u := range p.AlsoWatch {
			if u.Namespace != "apps" || strings.ContainsAny(u.Name+u.Key, "/:% ") || slices.Contains(spelt, LookupEntry(u)) {
				t.Errorf("accepted %+v", u)
			}
			spelt = append(spelt, LookupEntry(u))
		}
		if again := policyOf(AlsoWatchAnnotation, strings.Join(spelt, ",")); !slices.Equal(again.AlsoWatch, p.AlsoWatch) {
			t.Errorf("%v reads back as %+v", p.AlsoWatch, again)
		}
	})
}
