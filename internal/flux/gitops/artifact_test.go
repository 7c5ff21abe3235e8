package gitops

import (
	"testing"

	"github.com/values-watcher/values-watcher/internal/flux/release"
)

func artifactOf(t *testing.T, kind, spec, status string) *release.Artifact {
	t.Helper()
	catalog := NewCatalog()
	set(t, catalog, kind, "app", spec, status)
	return catalog.ArtifactOf(release.ChartObject{Kind: kind, Key: ref(kind, "app").Key})
}

func TestArtifactIsWhatFluxWouldRecord(t *testing.T) {
	const failed = `conditions: [{type: Ready, status: "False", reason: PullFailed}]`
	for name, c := range map[string]struct{ kind, status, revision, failure string }{
		"a version":                   {KindChart, `artifact: {revision: 1.2.3}`, "1.2.3", ""},
		"a version with a v":          {KindChart, `artifact: {revision: v1.2.3}`, "1.2.3", ""},
		"a tag":                       {KindOCI, `artifact: {revision: "1.2.3@sha256:ab"}`, "sha256:ab", ""},
		"a digest":                    {KindExternal, `artifact: {revision: "sha256:ab"}`, "sha256:ab", ""},
		"a later fetch has failed":    {KindOCI, `artifact: {revision: "latest@sha256:ab"}, ` + failed, "sha256:ab", ""},
		"its present spec has failed": {KindOCI, `observedGeneration: -1, artifact: {revision: "1@sha256:ab"}, ` + failed, "sha256:ab", "PullFailed"},
	} {
		if got := artifactOf(t, c.kind, "", c.status); got.Revision != c.revision || got.Failure != c.failure || got.Building {
			t.Errorf("%s: %+v", name, got)
		}
	}
	if got := artifactOf(t, KindExternal, "", `artifact: {revision: v7}`); got != nil {
		t.Errorf("an ExternalArtifact without a digest does not tell the chart's version, and gives %+v", got)
	}
}

func TestMembersShareAChartWhereverItComesFrom(t *testing.T) {
	chart := func(name, source, version string) uint32 {
		return artifactOf(t, KindChart, "chart: "+name+", sourceRef: {name: "+source+"}", "artifact: {revision: "+version+"}").Identity
	}
	if chart("app", "one", "1.0.0") != chart("app", "copy", "1.0.0") {
		t.Error("a copy of the source makes another chart")
	}
	if own := chart("app", "one", "1.0.0"); own == chart("app", "one", "1.0.1") || own == chart("db", "one", "1.0.0") {
		t.Error("another version or name is the same chart")
	}
	withValuesFiles := func(generation int64, version string) uint32 {
		var obj Resource
		obj.Metadata.Generation, obj.Spec.ValuesFiles, obj.Status.Artifact.Revision = generation, []string{"values.yaml"}, version
		return obj.artifact(KindChart).Identity
	}
	if own := withValuesFiles(1, "1.0.0+1"); own != withValuesFiles(12, "1.0.0+12") || own == withValuesFiles(1, "1.0.1+1") {
		t.Error("with values files, the generation in the version counts, or the rest of it does not")
	}
}

func TestChartThatIsLackingIsUnknownUnlessItsKindIsWatched(t *testing.T) {
	catalog, made := NewCatalog(), release.ChartObject{Kind: KindChart, Key: ref(KindChart, "app").Key, Template: 1}
	if got := catalog.ArtifactOf(made); got != nil {
		t.Errorf("not watched: %+v", got)
	}
	catalog.SetComplete(KindChart, "", true)
	if got := catalog.ArtifactOf(made); got == nil || !got.Building {
		t.Errorf("not made yet: %+v", got)
	}
	set(t, catalog, KindChart, "app", "chart: app", "artifact: {revision: 1.0.0}")
	if got := catalog.ArtifactOf(made); !got.Building {
		t.Errorf("made from an earlier spec: %+v", got)
	}
}
