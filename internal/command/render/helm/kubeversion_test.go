package helm

import (
	"os"
	"regexp"
	"strconv"
	"testing"

	"github.com/values-watcher/values-watcher/internal/command/render"
)

func demanding(kubernetes string) files {
	return app.with(files{"Chart.yaml": "{apiVersion: v2, name: app, version: 1.0.0, kubeVersion: '" + kubernetes + "'}"})
}

var printsVersion = withData(`{{ if .Values.ask }}{{ with .Capabilities.KubeVersion }}{{ fail (print .Version " " .Major " " .Minor) }}{{ end }}{{ end }}`)

func TestAGivenVersionOfKubernetesCountsAsTheClusters(t *testing.T) {
	runAllWith(t, render.Options{KubeVersion: "1.33"}, map[string]scenario{
		"templates see it":     {chart: printsVersion, after: set("ask: true"), want: want{invalid: "fails: v1.33.0 1 33"}},
		"the chart accepts it": {chart: demanding(">=1.33"), after: set("replicas: 2"), want: want{objects: moreReplicas}},
		"the chart refuses it, whatever the values": {
			next: demanding(">=1.34"), before: given{spec: version("1.0.0")}, after: given{spec: unread}, want: want{invalid: "the chart needs Kubernetes >=1.34, and the cluster has v1.33.0"},
		},
		"it did so before": {chart: demanding(">=1.34"), after: set("replicas: 2"), want: want{notChecked: "before the change too"}},
	})
}

func TestAGivenVersionOfKubernetesGoesBeforeTheClusters(t *testing.T) {
	c := newCluster(t)
	c.fetched("helmcharts/apps-web", chartOfApp, "1.0.0", pack("app", "1.0.0", printsVersion))
	r := c.renderer()
	r.options.KubeVersion = "v1.33.2"
	want{invalid: "fails: v1.33.2 1 33"}.check(t, r.Compare(t.Context(), given{}.side("web", ""), set("ask: true").side("web", "")))
}

func TestNoVersionOfKubernetesIsAssumedInSilence(t *testing.T) {
	assumption := "Kubernetes " + assumed(assumedMinor).Full + ": the chart depends on the version, and --kube-version"
	only := func(versions string) files {
		return withData(`{{ if and .Values.ask (not (semverCompare "` + versions + `" .Capabilities.KubeVersion.Version)) }}{{ fail "no" }}{{ end }}`)
	}
	const elsewhere = "whether this holds for the cluster's version of Kubernetes"
	runAll(t, map[string]scenario{
		"a template reads it": {chart: printsVersion, after: set("replicas: 2"), want: want{objects: moreReplicas, assumed: assumption}},
		"a value reads it": {
			chart: withData(`{{ tpl (.Values.text | default "") . }}`), after: set("text: '{{ .Capabilities.KubeVersion }}'"), want: want{objects: "changed ConfigMap/more", assumed: assumption},
		},
		"the chart has a demand": {chart: demanding(">=1.20"), after: set("replicas: 2"), want: want{objects: moreReplicas, assumed: assumption}},
		"the demand excludes it": {
			chart: demanding("<1.30"), after: set("replicas: 2"), want: want{objects: moreReplicas, assumed: assumption, notChecked: "whether the cluster has the Kubernetes <1.30"},
		},
		"an older one would pass":   {chart: only("1.31.x"), after: set("ask: true"), want: want{notChecked: elsewhere, assumed: assumption}},
		"a newer one would pass":    {chart: only(">1." + strconv.Itoa(assumedMinor)), after: set("ask: true"), want: want{notChecked: elsewhere, assumed: assumption}},
		"none would pass":           {chart: printsVersion, after: set("ask: true"), want: want{invalid: "fails", assumed: assumption}},
		"a refusal of another kind": {chart: printsVersion, after: set("selector: b"), want: want{objects: restarts, invalid: "immutable", assumed: assumption}},
	})
}

func TestTheAssumedKubernetesIsThatOfOurTypes(t *testing.T) {
	modules, err := os.ReadFile("../../../../go.mod")
	if err != nil || !regexp.MustCompile(`k8s.io/api v0\.`+strconv.Itoa(assumedMinor)+`\.`).Match(modules) {
		t.Errorf("go.mod has another k8s.io/api than 0.%d: %v", assumedMinor, err)
	}
}
