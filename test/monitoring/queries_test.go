package monitoring_test

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"

	"github.com/values-watcher/values-watcher/internal/decide"
	"github.com/values-watcher/values-watcher/internal/decide/schedule"
	"github.com/values-watcher/values-watcher/internal/flux/release"
	"github.com/values-watcher/values-watcher/metrics"
)

// scrapeLabels are added by Prometheus, not by the watcher.
var scrapeLabels = []string{"cluster", "exported_namespace"}

// exported returns the series of a watcher that has a release in each state.
func exported(t *testing.T) model.Vector {
	t.Helper()
	registry := prometheus.NewRegistry()
	recorder := metrics.New(registry, "test")
	recorder.SetWatchUp("Secret", "apps", true)
	for _, state := range []decide.State{
		decide.StateSuspended, decide.StateBlocked, decide.StateThrottled, decide.StateWaiting,
		decide.StateRequested, decide.StateUnconfirmed, decide.StateStalled, decide.StateFailing, decide.StateHalted, decide.StateCurrent,
	} {
		recorder.SetState(release.Key{Namespace: "apps", Name: string(state)}, state)
	}
	recorder.SetRollout(release.GroupID{Name: "shop"}, &schedule.GroupFigures{HaltedBy: []release.Key{{Namespace: "apps", Name: "web"}}})
	families, err := registry.Gather()
	must(t, err)
	series, err := expfmt.ExtractSamples(&expfmt.DecodeOptions{}, families...)
	must(t, err)
	return series
}

var (
	selector = regexp.MustCompile(`(values_watcher_\w+)(?:\{(.*?)\})?`)
	matcher  = regexp.MustCompile(`(\w+)(=~|!~|!=|=)"(.*?)"`)
	grouping = regexp.MustCompile(`\bby \((.*?)\)`)
)

// unknown checks a query's syntax, and lists the metrics, labels and label values in it that the watcher does not export.
func unknown(t *testing.T, query string) (problems []string) {
	t.Helper()
	file := filepath.Join(t.TempDir(), "rules.yaml")
	must(t, os.WriteFile(file, fmt.Appendf(nil, "groups: [{name: query, rules: [{record: query, expr: %q}]}]", query), 0o600))
	if output, err := promtool(t, "check", "rules", file); err != nil {
		return []string{output}
	}
	uses := selector.FindAllStringSubmatch(query, -1)
	if len(uses) == 0 {
		return []string{"it reads no metric"}
	}
	known, named := slices.Clone(scrapeLabels), []string{}
	for _, by := range grouping.FindAllStringSubmatch(query, -1) {
		named = append(named, strings.Split(by[1], ", ")...)
	}
	for _, use := range uses {
		series := slices.DeleteFunc(exported(t), func(s *model.Sample) bool { return string(s.Metric[model.MetricNameLabel]) != use[1] })
		if len(series) == 0 {
			problems = append(problems, "no metric "+use[1])
			continue
		}
		for label := range series[0].Metric {
			known = append(known, string(label))
		}
		for _, m := range matcher.FindAllStringSubmatch(use[2], -1) {
			label, isExact, value := m[1], strings.HasSuffix(m[2], "="), m[3]
			named = append(named, label)
			if isExact && !slices.ContainsFunc(series, func(s *model.Sample) bool { return string(s.Metric[model.LabelName(label)]) == value }) {
				problems = append(problems, fmt.Sprintf("no %s %q", label, value))
			}
		}
	}
	for _, label := range named {
		if !slices.Contains(known, label) {
			problems = append(problems, "no label "+label)
		}
	}
	return problems
}

func expectKnown(t *testing.T, where, query string) {
	t.Helper()
	if problems := unknown(t, query); len(problems) > 0 {
		t.Errorf("%s: %s: %s", where, query, strings.Join(problems, "; "))
	}
}

func TestAlertsReadOnlyWhatTheWatcherExports(t *testing.T) {
	for _, r := range rules(t) {
		expectKnown(t, r.Alert, r.Expr)
	}
}

func TestRunbookQueriesReadOnlyWhatTheWatcherExports(t *testing.T) {
	queries := regexp.MustCompile("`([^`\n]*values_watcher_[^`\n]*)`").FindAllStringSubmatch(read(t, "../../docs/alerts.md"), -1)
	if len(queries) == 0 {
		t.Fatal("found no query in docs/alerts.md")
	}
	for _, query := range queries {
		expectKnown(t, "docs/alerts.md", query[1])
	}
}

func TestDashboardReadsOnlyWhatTheWatcherExports(t *testing.T) {
	var dashboard struct {
		Templating struct {
			List []struct{ Name, Type, Query string }
		}
		Panels []struct {
			Title   string
			Targets []struct{ Expr, LegendFormat string }
		}
	}
	must(t, json.Unmarshal([]byte(read(t, dashboardFile)), &dashboard))

	variables := []string{"$__rate_interval", "1m", "$__range", "6h"}
	for _, variable := range dashboard.Templating.List {
		variables = append(variables, "$"+variable.Name, "chosen")
		if variable.Type == "query" {
			labelValues := regexp.MustCompile(`^label_values\((.*), (\w+)\)$`)
			expectKnown(t, variable.Name, labelValues.ReplaceAllString(variable.Query, "count by ($2) ($1)"))
		}
	}
	if len(dashboard.Panels) == 0 {
		t.Error("the dashboard has no panels")
	}
	for _, panel := range dashboard.Panels {
		if len(panel.Targets) == 0 {
			t.Errorf("%s has no query", panel.Title)
		}
		for _, target := range panel.Targets {
			query := strings.NewReplacer(variables...).Replace(target.Expr)
			if strings.Contains(query, "$") {
				t.Errorf("%s uses a variable that is not defined: %s", panel.Title, query)
			}
			expectKnown(t, panel.Title, query)
			for _, label := range regexp.MustCompile(`{{(\w+)}}`).FindAllStringSubmatch(target.LegendFormat, -1) {
				expectKnown(t, panel.Title+"'s legend", fmt.Sprintf("count by (%s) (%s)", label[1], query))
			}
		}
	}
}

func TestAMistakeInAQueryIsFound(t *testing.T) {
	for query, want := range map[string]string{
		`rate(values_watcher_trigger_total[5m])`:        "no metric values_watcher_trigger_total",
		`sum by (cause) (values_watcher_skipped_total)`: "no label cause",
		`values_watcher_release_state{state="Stalled"}`: `no state "Stalled"`,
		`rate(values_watcher_triggers_total)`:           "expected type range vector",
	} {
		if got := strings.Join(unknown(t, query), "; "); !strings.Contains(got, want) {
			t.Errorf("%s: got %q, want %q", query, got, want)
		}
	}
}
