package main

import (
	"os"
	"os/exec"
	"regexp"
	"strings"
	"testing"
)

func TestTheImagesProgramLeavesOutTheRenderer(t *testing.T) {
	heavy := regexp.MustCompile(`(?m)^(helm.sh/helm/v4/pkg/engine|sigs.k8s.io/kustomize/api|oras.land)\S*`)
	for _, recipe := range []string{".ko.yaml", "Dockerfile"} {
		content, err := os.ReadFile("../../" + recipe)
		tags := regexp.MustCompile(`-tags[= ](\w+)`).FindSubmatch(content)
		if err != nil || tags == nil {
			t.Fatalf("%s sets no build tag: %v", recipe, err)
		}
		linked, err := exec.Command("go", "list", "-deps", "-tags", string(tags[1]), ".").Output()
		if err != nil || !strings.Contains(string(linked), "values-watcher/watcher\n") {
			t.Fatalf("cannot list the packages of %s: %v", recipe, err)
		}
		if found := heavy.Find(linked); found != nil {
			t.Errorf("the program of %s links %s", recipe, found)
		}
	}
}
