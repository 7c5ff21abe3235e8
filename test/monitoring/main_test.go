// Package monitoring_test checks the alerts and the dashboard with promtool.
package monitoring_test

import (
	"os"
	"os/exec"
	"testing"

	"sigs.k8s.io/yaml"

	"github.com/values-watcher/values-watcher/test/cluster"
)

const (
	rulesFile     = "../../deploy/components/monitoring/alerts.yaml"
	dashboardFile = "../../deploy/components/monitoring/dashboard.json"
	casesFile     = "testdata/alerts.yaml"
)

// promtool runs it, and returns all that it printed.
func promtool(t *testing.T, args ...string) (string, error) {
	t.Helper()
	path, err := cluster.Tool("promtool")
	must(t, err)
	output, err := exec.Command(path, args...).CombinedOutput()
	return string(output), err
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func read(t *testing.T, path string) string {
	t.Helper()
	content, err := os.ReadFile(path)
	must(t, err)
	return string(content)
}

type rule struct {
	Alert, Expr, For string
	Annotations      map[string]string
}

func rules(t *testing.T) (all []rule) {
	t.Helper()
	var file struct{ Groups []struct{ Rules []rule } }
	must(t, yaml.Unmarshal([]byte(read(t, rulesFile)), &file))
	for _, group := range file.Groups {
		all = append(all, group.Rules...)
	}
	if len(all) == 0 {
		t.Fatalf("%s has no rules", rulesFile)
	}
	return all
}
