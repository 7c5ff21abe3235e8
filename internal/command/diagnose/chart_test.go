package diagnose

import (
	"testing"
	"time"
)

// ownChartOf is a release with this spec.chart.spec, among objects.
func ownChartOf(spec string, objects ...string) scene {
	s := with(objects...)
	s.patches = append(s.patches, `spec: {chart: {spec: `+spec+`}}`)
	return s
}

func TestItSaysWhyAChartIsNotBuilt(t *testing.T) {
	artifact := func(d time.Duration) string { return `status: {artifact: {lastUpdateTime: "` + ago(d) + `"}}` }
	chart := func(spec string, fetched time.Duration) scene {
		return ownChartOf(`{sourceRef: {kind: GitRepository, name: fleet}, `+spec+`}`, "HelmChart apps-web", `{spec: {sourceRef: {kind: GitRepository, name: fleet}, `+spec+`}, `+artifact(time.Hour)+`}`, "GitRepository fleet", artifact(fetched))
	}
	sharded := func(status string) scene {
		return ownChartOf(`{sourceRef: {kind: HelmRepository, name: charts}}`, "HelmChart apps-web", `{spec: {sourceRef: {kind: HelmRepository, name: charts}}, status: {`+readyAgo(status, "X", "", 0)+`}}`,
			"HelmRepository charts", `metadata: {labels: {sharding.fluxcd.io/key: one}}`)
	}
	waiting := sharded("False")
	waiting.conditions = notReady("SourceNotReady", "x")
	tell(t, map[string]story{
		"with no chart yet":    {scene: waiting, codes: "ChartUnavailable!"},
		"a commit since":       {scene: chart("valuesFiles: [prod.yaml]", 0), codes: "ValuesFilesStale", says: list("prod.yaml", "reconcileStrategy: Revision", "belongs in Git")},
		"no commit since":      {scene: chart("valuesFiles: [prod.yaml]", 2*time.Hour)},
		"built at each commit": {scene: chart("valuesFiles: [prod.yaml], reconcileStrategy: Revision", 0)},
		"no valuesFiles":       {scene: chart("", 0)},
		"in another shard":     {scene: sharded("False"), codes: "ChartUnavailable!", says: list("is in no shard, and the HelmRepository apps/charts is in the shard one", `key":"one"`)},
		"built all the same":   {scene: sharded("True")},
	})
}

func TestAReadyReleaseIsNoEvidenceOfItsChart(t *testing.T) {
	ready := readyAgo("True", "Succeeded", "", time.Hour)
	fromRegistry := func(repository string) scene {
		s := with("OCIRepository app", repository)
		s.patches = list(`{spec: {chartRef: {kind: OCIRepository, name: app}}, status: {lastAttemptedRevisionDigest: "sha512:aa"}}`)
		return s
	}
	tagged := func(spec, digest, conditions string) scene {
		return fromRegistry(`{spec: {` + spec + `}, status: {artifact: {revision: "1.0.0@sha512:` + digest + `"}, ` + conditions + `}}`)
	}
	fromRepository := func(repository string) scene {
		const spec = `{chart: app, sourceRef: {kind: HelmRepository, name: charts}}`
		return ownChartOf(spec, "HelmChart apps-web", `{spec: `+spec+`, status: {artifact: {revision: 1.0.0}, `+ready+`}}`, "HelmRepository charts", repository)
	}
	follow(t, map[string]passage{
		"a tag that is there":          {scene: tagged(`ref: {tag: 1.0.0}`, "aa", ready)},
		"one that was never pushed":    {tagged(`ref: {tag: 2.0.0}`, "aa", readyAgo("False", "OCIArtifactPullFailed", "", time.Hour)), "chart wrong", "ChartUnavailable!", "OCIArtifactPullFailed"},
		"one that may be a bit late":   {tagged(`ref: {tag: 2.0.0}`, "aa", readyAgo("False", "OCIArtifactPullFailed", "", 0)), "chart wrong", "ChartUnavailable", "flux get sources oci app"},
		"a new tag, while suspended":   {tagged(`suspend: true, ref: {tag: 2.0.0}`, "aa", ready), "chart wrong", "ChartUnavailable!", "flux resume source oci app"},
		"only suspended":               {scene: tagged(`suspend: true, ref: {tag: 1.0.0}`, "aa", ready)},
		"fetched, and not attempted":   {tagged(`ref: {tag: 1.0.0}`, "bb", ready), "release pending", "", "the new chart"},
		"not for this user":            {fromRegistry(forbidden), "chart unseen", "", "the OCIRepository apps/app: you may not"},
		"a repository that is Ready":   {scene: fromRepository(`status: {` + ready + `}`)},
		"one that is only an address":  {scene: fromRepository(`spec: {type: oci}`)},
		"a repository that is deleted": {fromRepository(gone), "chart wrong", "ChartUnavailable!", "the HelmRepository apps/charts, where its chart is to come from, does not exist"},
	})
}
