package repository_test

import (
	"errors"
	"strings"
	"testing"

	"github.com/values-watcher/values-watcher/internal/command/apply"
	"github.com/values-watcher/values-watcher/internal/command/diagnose"
	"github.com/values-watcher/values-watcher/internal/command/inspect"
	"github.com/values-watcher/values-watcher/internal/command/manifest"
)

func TestManifestsPassOnlyWhatTheyShow(t *testing.T) {
	oci := func(tag string) string {
		return source("OCIRepository", "apps/app", "url: 'oci://a.test/app', ref: {tag: "+tag+"}")
	}
	web := func(spec string) string { return release("web", "chartRef: {kind: OCIRepository, name: app}, "+spec) }
	labelled := func(manifest, by string) string {
		return strings.Replace(manifest, "metadata: {", "metadata: {labels: {kustomize.toolkit.fluxcd.io/name: "+by+", kustomize.toolkit.fluxcd.io/namespace: flux-system}, ", 1)
	}
	own, sibling := kustomization("apps", "./apps", ""), kustomization("db", "./db", "")
	withVariables := kustomization("apps", "./apps", withVars) + labelled(web(""), "apps")
	optional := "valuesFrom: [{kind: ConfigMap, name: extra, optional: true}]"
	targeted := kustomization("apps", "./apps", "targetNamespace: shop") + strings.Replace(release("web", ""), "name: charts", "name: charts, namespace: flux-system", 1)
	shared := func(url string) string {
		return source("HelmRepository", "flux-system/charts", "url: 'https://"+url+"'")
	}
	for name, s := range map[string]struct {
		base, input, kustomization string
		story
	}{
		"an emptied Kustomization":   {own + oci("1.0.0") + web(""), "", "apps", story{effects: "web uninstall"}},
		"a removed Kustomization":    {own + sibling, own, "apps", story{says: "flux-system/db, which is pruned", verdict: failsStrict}},
		"an untouched sibling":       {own + sibling + web("values: {a: 1}"), own + sibling + web("values: {a: 2}"), "apps", story{effects: "web upgrade"}},
		"an edited sibling":          {own + sibling, own + kustomization("db", "./other", ""), "apps", story{says: "edits its path", verdict: failsStrict}},
		"a source with no reader":    {oci("1.0.0"), oci("2.0.0"), "apps", story{says: "its readers are not in the input", verdict: failsStrict}},
		"a release that is left out": {web("") + release("api", ""), web(""), "", story{effects: "web none", says: "HelmRelease/api", verdict: failsStrict}},
		"an unread source":           {web(optional), web(optional + ", install: {crds: Skip}"), "", story{effects: "web none"}},
		"variables with no Secret":   {withVariables + labelled(oci("1.0.0"), "apps"), withVariables + labelled(oci("2.0.0"), "apps"), "apps", story{effects: "web upgrade", says: "from 1.0.0 to 2.0.0"}},
		"two owners":                 {web("values: {a: 1}"), labelled(web("values: {a: 2}"), "one") + labelled(web("values: {a: 2}"), "two"), "", story{effects: "web upgrade", says: "both apply it"}},
		"a source beside a target":   {targeted + shared("a.test"), targeted + shared("b.test"), "apps", story{effects: "web unknown", verdict: failsStrict}},
		"an unknown field":           {web(""), web("valueFrom: []"), "", story{effects: "web invalid", verdict: failsCheck}},
		"an unset variable": {
			kustomization("apps", ".", "postBuild: {substitute: {A: a}}"), kustomization("apps", ".", "postBuild: {substitute: {A: a}}") + object("v1", "Service", "apps/s", "spec: {externalName: '${B}'}"),
			"apps", story{says: "B is not set", verdict: failsCheck},
		},
		"a dependency elsewhere": {web(""), web("dependsOn: [{name: db}]"), "", story{effects: "web none", says: "whether the HelmRelease apps/db exists", verdict: failsStrict}},
	} {
		t.Run(name, func(t *testing.T) {
			read := func(content string) apply.Input {
				set, err := manifest.Read([]string{"-"}, strings.NewReader(content), "default")
				if !errors.Is(err, manifest.ErrEmpty) {
					must(t, err)
				}
				return apply.Input{Manifests: set}
			}
			proposal := s.proposal()
			proposal.Input, proposal.Kustomization = read(s.input), s.kustomization
			diff, err := inspect.DiffFromBase(t.Context(), read(s.base), proposal, diagnose.Options{})
			must(t, err)
			s.check(t, diff)
		})
	}
}
