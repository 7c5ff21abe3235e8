// Package monitoring_test checks the alerts and the dashboard with Prometheus's own parser and engine.
package monitoring_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"sigs.k8s.io/yaml"
)

const (
	rulesFile     = "../../deploy/components/monitoring/alerts.yaml"
	dashboardFile = "../../deploy/components/monitoring/dashboard.json"
	casesFile     = "testdata/alerts.yaml"
)

// rulecheck is the program in tools/rulecheck, whose module keeps Prometheus out of ours.
var rulecheck string

func TestMain(m *testing.M) {
	dir, err := os.MkdirTemp("", "rulecheck-")
	if err != nil {
		panic(err)
	}
	defer os.RemoveAll(dir)
	rulecheck = filepath.Join(dir, "rulecheck")
	build := exec.Command("go", "-C", "../../tools/rulecheck", "build", "-o", rulecheck, ".")
	build.Env = append(os.Environ(), "CGO_ENABLED=0")
	if output, err := build.CombinedOutput(); err != nil {
		panic(fmt.Sprintf("cannot build tools/rulecheck: %v\n%s", err, output))
	}
	m.Run()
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
