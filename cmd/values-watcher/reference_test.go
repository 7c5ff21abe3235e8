package main

import (
	"slices"
	"strings"
	"testing"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/spf13/pflag"

	"github.com/values-watcher/values-watcher/internal/decide"
	"github.com/values-watcher/values-watcher/internal/decide/engine"
	"github.com/values-watcher/values-watcher/internal/decide/schedule"
	"github.com/values-watcher/values-watcher/internal/flux/release"
	"github.com/values-watcher/values-watcher/metrics"
	"github.com/values-watcher/values-watcher/test/manual"
)

// documented returns the first cells of each row of the first table under a heading.
func documented(t *testing.T, page, heading string, cells int) (rows []string) {
	t.Helper()
	for _, row := range manual.Table(t, page, heading) {
		words := strings.NewReplacer("`", "", ",", "").Replace(strings.Join(row[:cells], " "))
		rows = append(rows, strings.Join(strings.Fields(words), " "))
	}
	return rows
}

func TestDocsHaveEveryFlagAndItsDefault(t *testing.T) {
	var flags []string
	newRunCommand(&clusterFlags{}).Flags().VisitAll(func(f *pflag.Flag) {
		flags = append(flags, strings.TrimSpace("--"+f.Name+" "+strings.Trim(f.DefValue, "[]")))
	})
	manual.Agrees(t, flags, documented(t, "reference.md", "Flags of run", 2))
}

func TestDocsHaveEveryMetricAndItsLabels(t *testing.T) {
	registry := prometheus.NewRegistry()
	recorder := metrics.New(registry, "test")
	recorder.SetState(release.Key{Name: "web"}, decide.StateCurrent)
	recorder.SetWatchUp("Secret", "", true)
	recorder.SetRollout(release.GroupID{Name: "shop"}, &schedule.GroupFigures{HaltedBy: []release.Key{{}}})
	families, err := registry.Gather()
	if err != nil {
		t.Fatal(err)
	}
	var names []string
	for _, family := range families {
		name := family.GetName()
		for _, label := range family.GetMetric()[0].GetLabel() {
			name += " " + label.GetName()
		}
		names = append(names, name)
	}
	manual.Agrees(t, names, slices.Sorted(slices.Values(documented(t, "reference.md", "Metrics", 2))))
}

func TestDocsHaveEveryEvent(t *testing.T) {
	manual.Agrees(t, engine.EventReasons(), documented(t, "reference.md", "Events", 1))
}

func TestDocsHaveTheRulesInTheirOrder(t *testing.T) {
	var rules []string
	for _, rule := range decide.Rules() {
		rules = append(rules, string(rule))
	}
	manual.Agrees(t, rules, documented(t, "design.md", "The rules", 1))
}

func TestDocsHaveTheHoldsInTheirOrder(t *testing.T) {
	var holds []string
	for _, name := range schedule.Holds() {
		holds = append(holds, string(name))
	}
	manual.Agrees(t, holds, documented(t, "how-it-decides.md", "What holds a trigger back", 1))
}
