package monitoring_test

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"sigs.k8s.io/yaml"
)

func TestAlertsFireWhenTheyShouldAndOnlyThen(t *testing.T) {
	if output, err := promtool(t, "test", "rules", casesFile); err != nil {
		t.Errorf("%v\n%s", err, output)
	}
}

func TestEachAlertHasACaseThatFiresAndOneThatDoesNot(t *testing.T) {
	var file struct {
		Tests []struct {
			Checks []struct {
				Alertname string
				Alerts    []any `json:"exp_alerts"`
			} `json:"alert_rule_test"`
		}
	}
	must(t, yaml.Unmarshal([]byte(read(t, casesFile)), &file))
	fires, quiet := map[string]bool{}, map[string]bool{}
	for _, test := range file.Tests {
		for _, check := range test.Checks {
			if len(check.Alerts) > 0 {
				fires[check.Alertname] = true
			} else {
				quiet[check.Alertname] = true
			}
		}
	}
	for _, r := range rules(t) {
		if !fires[r.Alert] || !quiet[r.Alert] {
			t.Errorf("%s: has a case that fires: %t; one that does not: %t", r.Alert, fires[r.Alert], quiet[r.Alert])
		}
	}
}

// onlyCase returns the cases for a file rules.yaml, cut to the first that has this in its name, or else to the first of all.
func onlyCase(t *testing.T, name string) []byte {
	t.Helper()
	var file map[string]any
	must(t, yaml.Unmarshal([]byte(read(t, casesFile)), &file))
	all := file["tests"].([]any)
	i := slices.IndexFunc(all, func(c any) bool { return strings.Contains(c.(map[string]any)["name"].(string), name) })
	file["rule_files"], file["tests"] = []string{"rules.yaml"}, []any{all[max(i, 0)]}
	content, err := yaml.Marshal(file)
	must(t, err)
	return content
}

func TestAWrongRuleFailsItsCases(t *testing.T) {
	for _, c := range []struct{ name, from, to, want string }{
		{"a threshold too high", "* 60 > 10", "* 60 > 100", "steady triggers"},
		{"a wait too short", "for: 15m", "for: 14m", "put right within a quarter of an hour"},
		{"a wait too long", "for: 15m", "for: 16m", "releases that stay stuck"},
		{"a wrong label in the text", "$labels.kind", "$labels.type", "a watch that stays down"},
		{"a planned wait that pages", "|window|freeze", "", "a window and a freeze"},
		{"a query that does not parse", "absent(", "absent((", "could not parse"},
	} {
		t.Run(c.name, func(t *testing.T) {
			dir := t.TempDir()
			must(t, os.WriteFile(filepath.Join(dir, "cases.yaml"), onlyCase(t, c.want), 0o600))
			must(t, os.WriteFile(filepath.Join(dir, "rules.yaml"), []byte(strings.ReplaceAll(read(t, rulesFile), c.from, c.to)), 0o600))
			output, err := promtool(t, "test", "rules", filepath.Join(dir, "cases.yaml"))
			if err == nil || !strings.Contains(output, c.want) {
				t.Errorf("want a failure that says %q, got %v:\n%s", c.want, err, output)
			}
		})
	}
}

func TestEachAlertLeadsToItsRunbook(t *testing.T) {
	page, all := read(t, "../../docs/alerts.md"), rules(t)
	for _, r := range all {
		anchor := "#" + strings.ToLower(r.Alert)
		if got := r.Annotations["runbook"]; got != "docs/alerts.md"+anchor {
			t.Errorf("%s has the runbook %q", r.Alert, got)
		}
		if !strings.Contains(page, "\n## "+r.Alert+"\n") {
			t.Errorf("docs/alerts.md has no section on %s", r.Alert)
		}
		if !regexp.MustCompile(fmt.Sprintf(`\| \[%s\]\(%s\) \|.*\| %s \|\n`, r.Alert, anchor, r.For)).MatchString(page) {
			t.Errorf("docs/alerts.md has no row for %s with %s", r.Alert, r.For)
		}
	}
	if sections := strings.Count(page, "\n## ValuesWatcher"); sections != len(all) {
		t.Errorf("docs/alerts.md has %d runbooks for %d alerts", sections, len(all))
	}
}
