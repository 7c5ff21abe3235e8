package main

import (
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/spf13/pflag"

	"github.com/values-watcher/values-watcher/internal/decide"
	"github.com/values-watcher/values-watcher/internal/engine"
	"github.com/values-watcher/values-watcher/internal/release"
	"github.com/values-watcher/values-watcher/internal/tally"
	"github.com/values-watcher/values-watcher/metrics"
)

// documented returns the first cells of each row of the first table under a heading.
func documented(t *testing.T, page, heading string, cells int) (rows []string) {
	t.Helper()
	text, err := os.ReadFile("../../docs/" + page)
	if err != nil {
		t.Fatal(err)
	}
	_, section, _ := strings.Cut(string(text), "# "+heading+"\n")
	_, table, _ := strings.Cut(section, "---|\n")
	table, _, _ = strings.Cut(table, "\n\n")
	for line := range strings.Lines(table) {
		row := strings.Join(strings.Split(line, "|")[1:1+cells], " ")
		rows = append(rows, strings.Join(strings.Fields(strings.NewReplacer("`", "", ",", "").Replace(row)), " "))
	}
	return rows
}

func sameAsDocs(t *testing.T, code, docs []string) {
	t.Helper()
	if diff := cmp.Diff(code, docs); diff != "" {
		t.Errorf("the docs differ from the code (-code +docs):\n%s", diff)
	}
}

func TestDocsHaveEveryFlagAndItsDefault(t *testing.T) {
	var flags []string
	newRunCommand(&clusterFlags{}).Flags().VisitAll(func(f *pflag.Flag) {
		flags = append(flags, strings.TrimSpace("--"+f.Name+" "+strings.Trim(f.DefValue, "[]")))
	})
	sameAsDocs(t, flags, documented(t, "reference.md", "Flags of run", 2))
}

func TestDocsHaveEveryMetricAndItsLabels(t *testing.T) {
	registry := prometheus.NewRegistry()
	recorder := metrics.New(registry, "test")
	recorder.SetState(release.Key{Name: "web"}, tally.StateCurrent)
	recorder.SetWatchUp("Secret", "", true)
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
	sameAsDocs(t, names, slices.Sorted(slices.Values(documented(t, "reference.md", "Metrics", 2))))
}

func TestDocsHaveEveryEvent(t *testing.T) {
	sameAsDocs(t, engine.EventReasons(), documented(t, "reference.md", "Events", 1))
}

func TestDocsHaveTheRulesInTheirOrder(t *testing.T) {
	var rules []string
	for _, rule := range decide.Rules() {
		rules = append(rules, string(rule))
	}
	sameAsDocs(t, rules, documented(t, "how-it-decides.md", "The rules", 1))
}
