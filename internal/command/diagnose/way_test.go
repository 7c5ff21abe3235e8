package diagnose

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/values-watcher/values-watcher/internal/flux/values"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/values-watcher/values-watcher/internal/flux/workload"
)

// passage is a scene, the name and the state of the link that decides it or "" if none does, its findings, and a text in its report.
type passage struct {
	scene
	link, codes, says string
}

func follow(t *testing.T, passages map[string]passage) {
	t.Helper()
	stories := map[string]story{}
	for name, p := range passages {
		stories[name] = story{scene: p.scene, codes: p.codes, says: list(p.says)}
		if link := p.decisive(t); strings.TrimSpace(fmt.Sprint(link.Name, " ", link.State)) != p.link {
			t.Errorf("%s: the link that decides is %+v, want %q", name, link, p.link)
		}
	}
	tell(t, stories)
}

func TestTheFirstLinkThatIsNotRightDecides(t *testing.T) {
	mended := variables(kustomization("", ran("1s")), writtenAgo(0, ""))
	mended.conditions = stalled("x")
	suspendedAt := func(generation int) scene {
		return scene{patches: list(suspended, fmt.Sprintf(`{metadata: {generation: %d}, status: {observedGeneration: %[1]d}}`, generation)), trail: &trail{}}
	}
	remote := func(content string) scene {
		return scene{patches: list(`spec: {kubeConfig: {secretRef: {name: far}}}`), data: map[string]string{"far": content}, trail: &trail{}}
	}
	follow(t, map[string]passage{
		"a variable on its way":                  {variables(kustomization("", ran("1s")), writtenAgo(0, "")), "variables pending", "VariablesNotApplied", "ConfigMap/vars"},
		"one that may mend a failure":            {mended, "variables pending", "RetriesExhausted! VariablesNotApplied", "ConfigMap/vars"},
		"one that cannot arrive":                 {variables(kustomization("suspend: true", ran("1s")), writtenAgo(0, "")), "variables wrong", "VariablesNotApplied! CommitsBlocked", "suspended"},
		"a rollback by hand":                     {stored(RevisionMetadata{Number: 2, Status: statusDeployed, RolledBackTo: 1}), "storage wrong", "ChangedByHand", "rolled back"},
		"suspended with its values":              {scene: suspendedAt(3)},
		"suspended, and edited since":            {suspendedAt(4), "release wrong", "", "suspended"},
		"a read that is forbidden":               {scene{trail: &trail{refusal: errForbidden}}, "storage unseen", "", "agrees with Flux: you may not"},
		"pods that crash":                        {running(workload.Container{Waiting: workload.CrashLoop}), "pods wrong", "WorkloadUnhealthy!", "Deployment/web"},
		"a kubeconfig under another key":         {remote(keyless), "sources wrong", "SourceMissing!", "spec.kubeConfig"},
		"a kubeconfig that is not for this user": {remote(forbidden), "sources unseen", "", "Secret/far in apps: you may not"},
		"pods on another cluster":                {scene: remote("x"), says: "their pods: the release is on another cluster"},
	})
}

func TestAKustomizationMustHaveAppliedWhatItsSourceHas(t *testing.T) {
	const fleet = `sourceRef: {kind: GitRepository, name: fleet}`
	at := func(attempted, applied, conditions string) string {
		return fmt.Sprintf(`status: {lastAttemptedRevision: "main@sha1:%s", lastAppliedRevision: "main@sha1:%s", %s}`, attempted, applied, conditions)
	}
	apps := func(spec, status string, objects ...string) scene {
		repository := `status: {artifact: {revision: "main@sha1:new", lastUpdateTime: "` + ago(time.Minute) + `"}, ` + readyAgo("True", "Done", "", time.Hour) + `}`
		return with(append(list("Kustomization apps", `{spec: {`+fleet+`, `+spec+`}, `+status+`}`, "GitRepository fleet", repository), objects...)...)
	}
	done, immutable := readyAgo("True", "Done", "", 0), readyAgo("False", "ReconciliationFailed", "ConfigMap/cfg: field is immutable", 0)
	blocked := func(infra string) scene {
		return apps("dependsOn: [{name: infra}]", at("old", "old", readyAgo("False", "DependencyNotReady", "", 0)), "Kustomization infra", `{spec: {`+fleet+`}, `+infra+`}`)
	}
	running := readyAgo("Unknown", "Progressing", "", 0)
	follow(t, map[string]passage{
		"applied":                  {scene: apps("", at("new", "new", done))},
		"in a run at its interval": {scene: apps("", at("new", "new", running))},
		"in a retry":               {apps("", at("new", "new", running+`, history: [{lastReconciledStatus: ReconciliationFailed}]`)), "commit pending", "", "has yet to apply"},
		"in a retry of this revision": {
			apps("", at("new", "old", running+`, history: [{lastReconciledStatus: ReconciliationFailed, metadata: {revision: "main@sha1:new"}}]`)),
			"commit pending", "CommitsBlocked!", "trying again",
		},
		"behind":                     {apps("", at("old", "old", done)), "commit pending", "", "has yet to apply new"},
		"an immutable source":        {apps("", at("new", "old", immutable)), "commit wrong", "CommitsBlocked!", "kustomize.toolkit.fluxcd.io/force"},
		"a failure before the fetch": {apps("", at("bad", "old", readyAgo("False", "BuildFailed", "", time.Hour))), "commit pending", "", "(BuildFailed)"},
		"a neighbour's health":       {scene: apps("", at("new", "old", readyAgo("False", "HealthCheckFailed", "", 0)))},
		"suspended":                  {scene: apps("suspend: true", at("new", "new", done)), codes: "CommitsBlocked"},
		"suspended and behind":       {apps("suspend: true", at("old", "old", done)), "commit wrong", "CommitsBlocked", "has not applied new"},
		"behind a slow one":          {blocked(at("new", "old", running)), "commit pending", "", "DependencyNotReady"},
		"behind one that fails":      {blocked(at("new", "old", immutable)), "commit wrong", "CommitsBlocked!", "flux/infra, which the Kustomization flux/apps waits for"},
		"an artifact whose generator fails": {
			with("Kustomization apps", `{spec: {sourceRef: {kind: ExternalArtifact, name: part}}, status: {`+done+`}}`,
				"ExternalArtifact part", `{spec: {sourceRef: {apiVersion: example.com/v1, kind: ArtifactGenerator, name: parts}}, status: {`+done+`}}`,
				"ArtifactGenerator parts", `status: {`+readyAgo("False", "BuildFailed", "", 0)+`}`),
			"makers wrong", "MakerFailed!", "which makes the ExternalArtifact flux/part",
		},
		"a deleted repository": {apps("", at("new", "new", done), "GitRepository fleet", gone), "commit wrong", "CommitsBlocked!", "does not exist"},
		"not for this user":    {with("Kustomization apps", forbidden), "commit unseen", "", "the Kustomization flux/apps: you may not"},
	})
}

func TestWhatMakesASourceOrTheReleaseMustBeWell(t *testing.T) {
	owned := func(owner string) scene {
		s := with("Secret creds", `ownerReferences: [{apiVersion: example.com/v1, kind: Vault, name: db}]`, "Vault db", owner)
		s.patches = list(fromSecret)
		return s
	}
	edited := func(d time.Duration) scene {
		return owned(`{metadata: {generation: 2, managedFields: [{time: "` + ago(d) + `"}]}, status: {observedGeneration: 1, ` + readyAgo("True", "Done", "", time.Hour) + `}}`)
	}
	unmade := func(status string) scene {
		s := with("ExternalSecret db", `status: {`+status+`}`)
		s.patches, s.data = list(fromSecret), map[string]string{"creds": gone}
		s.trail.maker = metav1.OwnerReference{APIVersion: "external-secrets.io/v1", Kind: "ExternalSecret", Name: "db"}
		return s
	}
	inSet := func(reason string) scene {
		s := with("ResourceSet apps", `status: {`+readyAgo("False", reason, "s3cr3t", 0)+`}`)
		s.patches = list(`metadata: {labels: {resourceset.fluxcd.controlplane.io/name: apps, resourceset.fluxcd.controlplane.io/namespace: flux}}`)
		return s
	}
	rendered := func(spec string, comparison values.Comparison) scene {
		s := with("ConfigMap cfg", `labels: {helm.toolkit.fluxcd.io/name: parent, helm.toolkit.fluxcd.io/namespace: apps}`,
			"HelmRelease parent", `{spec: {`+spec+`}, status: {`+readyAgo("True", "Done", "", 0)+`}}`)
		s.trail.parent = comparison
		return s
	}
	const edit = `metadata: {generation: 2, annotations: {fluxcd.controlplane.io/reconcile: disabled}}`
	denied := readyAgo("False", "Denied", "s3cr3t", 0)
	follow(t, map[string]passage{
		"well":                        {scene: owned(`status: {` + readyAgo("True", "Done", "", 0) + `}`)},
		"failing":                     {owned(`status: {` + denied + `}`), "makers wrong", "MakerFailed!", "kubectl describe vault.example.com db -n apps"},
		"just edited":                 {edited(0), "makers pending", "", "has yet to finish"},
		"edited long ago":             {edited(time.Hour), "makers wrong", "MakerFailed!", "has not acted on its spec for 60m"},
		"with no status":              {scene: owned(`{}`), says: "the Vault apps/db: its status does not say"},
		"not for this user":           {owned(forbidden), "makers unseen", "", "the Vault apps/db: you may not"},
		"about to make it":            {unmade(""), "makers pending", "SourceMissing", "the ExternalSecret apps/db is to make it"},
		"unable to make it":           {unmade(denied), "makers wrong", "MakerFailed! SourceMissing!", "is not Ready: Denied"},
		"a set that cannot build":     {inSet("BuildFailed"), "makers wrong", "MakerFailed!", "the ResourceSet flux/apps, which makes the release"},
		"a parent that is up to date": {scene: rendered("", values.Equal)},
		"one with new values":         {rendered("", values.Different), "makers pending", "", "has not attempted its current values"},
		"and suspended":               {rendered("suspend: true", values.Different), "makers wrong", "MakerFailed!", "is suspended"},
		"one whose values are unread": {rendered("", values.Incomparable), "makers unseen", "", "could not be read"},
		"disabled, and edited":        {owned(`{` + edit + `, status: {conditions: [{type: Ready, status: "True", observedGeneration: 1}]}}`), "makers wrong", "MakerFailed!", "is suspended"},
		"made once, and edited":       {scene: owned(`{metadata: {generation: 2}, spec: {refreshPolicy: CreatedOnce}, status: {syncedResourceVersion: 1-a, conditions: [{type: Ready, status: "True"}]}}`)},
		"one that checks health":      {scene: inSet("HealthCheckFailed")},
	})
	tell(t, map[string]story{"no advice to create it, and no message": {scene: unmade(denied), codes: "MakerFailed! SourceMissing!", never: list("Create it", "s3cr3t")}})
}
