package diagnose

import (
	"strings"
	"testing"
	"time"

	"github.com/values-watcher/values-watcher/internal/decide"
)

const (
	request = "flux reconcile helmrelease web -n apps"
	force   = request + " --force"

	twoSources  = `spec: {valuesFrom: [{kind: Secret, name: creds}, {kind: ConfigMap, name: cfg}]}`
	valuesError = "could not resolve Secret chart values reference 'apps/creds' with key 'values.yaml': "
)

var edited = map[string]string{"cfg": "replicas: 3\n", "creds": "password: changed\n"}

func TestItSaysWhetherFluxWillEverApplyNewValues(t *testing.T) {
	tell(t, map[string]story{
		"nothing is new":    {values: ValuesCurrent, says: list("Action:none Rule:nothing")},
		"only a comment is": {scene: scene{data: map[string]string{"cfg": "# note\n" + attempted}}, values: ValuesCurrent},
		"healthy": {
			scene: scene{data: edited}, codes: "ValuesNotApplied", values: ValuesPending,
			says: list("next interval (1h)", "ConfigMap/cfg key values.yaml", request, "Action:request Rule:missed"),
		},
		"stalled": {
			scene: scene{data: edited, conditions: stalled("x")}, codes: "ValuesNotApplied!",
			says: list("never will", request), never: list("--force"),
		},
		"stalled, with a request on its way": {
			scene: scene{data: edited, conditions: stalled("x"), patches: list(requested(ago(time.Second)))},
			codes: "RequestNotHandled ValuesNotApplied", says: list("pending request", "Flux has work in hand"),
		},
		"stalled, with an edited spec": {
			scene: scene{data: edited, conditions: stalled("x"), patches: list(`metadata: {generation: 3, managedFields: [{time: "2026-03-01T11:59:59Z"}]}`)},
			codes: "RequestNotHandled ValuesNotApplied", says: list("edited spec"),
		},
		"stalled for another reason": {
			scene: scene{data: edited, conditions: []condition{is("Stalled", "True", "AccessDenied", ""), is("Ready", "False", "AccessDenied", "blocked")}},
			codes: "NotReady! ValuesNotApplied", says: list("The cause is AccessDenied", "FluxMessage:blocked"),
		},
		"suspended": {
			scene: scene{data: edited, patches: list(suspended)}, codes: "ValuesNotApplied",
			says: list("flux resume helmrelease web -n apps", "Rule:suspended"),
		},
		"without its chart": {
			scene: scene{data: edited, conditions: notReady("SourceNotReady", "no chart")}, codes: "ValuesNotApplied NotReady",
			says: list("once it gets past SourceNotReady", "flux get sources"),
		},
		"in the middle of an upgrade": {
			scene: scene{data: edited, conditions: upgrading()}, codes: "ValuesNotApplied", says: list("at its next reconcile"),
		},
		"backing off before its first install": {
			scene: scene{patches: list(neverTried, fromSecret), conditions: notReady("ValuesError", valuesError+`secrets "creds" not found`)},
			codes: "ValuesNotApplied", values: ValuesPending, says: list("within 15 minutes", "Rule:unblocked"),
		},
		"backing off, with the old values back": {
			scene: scene{patches: list(fromSecret), conditions: notReady("ValuesError", valuesError+"hunter2"), written: time.Second},
			codes: "StaleStatus", values: ValuesCurrent, says: list("can be read again"),
		},
		"on a Flux that records no digest": {scene: scene{patches: list(oldAPI)}, values: ValuesUnknown, says: list("recorded no digest")},
		"with a digest that we do not know": {
			scene: scene{patches: list(`status: {lastAttemptedConfigDigest: "blake3:00"}`)}, values: ValuesUnknown, says: list("algorithm"),
		},
		"with too many values": {
			scene: scene{data: map[string]string{"cfg": "a: " + strings.Repeat("x", 5<<20)}}, values: ValuesUnknown, says: list("too large"),
		},
	})
}

func TestItNamesTheSourceThatIsMissingOrBroken(t *testing.T) {
	const kubeConfig = `spec: {kubeConfig: {secretRef: {name: remote}}}`
	tell(t, map[string]story{
		"no object": {
			scene: scene{data: map[string]string{"cfg": gone}}, codes: "SourceMissing!", values: ValuesMissing,
			says: list("ConfigMap/cfg key values.yaml", "kubectl get configmaps -n apps", "Rule:missing"),
		},
		"each of two": {
			scene: scene{patches: list(twoSources), data: map[string]string{"cfg": gone, "creds": keyless}}, codes: "SourceMissing! SourceMissing!",
			says: list("did you mean values.yml?", "kubectl describe secret creds -n apps"),
		},
		"an optional one": {
			scene: scene{patches: list(`spec: {valuesFrom: [{kind: ConfigMap, name: cfg}, {kind: Secret, name: x, optional: true}]}`), data: map[string]string{"x": gone}},
			says:  list("Optional:true State:missing"), values: ValuesCurrent,
		},
		"on a stalled release":   {scene: scene{data: map[string]string{"cfg": gone}, conditions: stalled("x")}, codes: "SourceMissing!"},
		"on a suspended release": {scene: scene{data: map[string]string{"cfg": gone}, patches: list(suspended)}, codes: "SourceMissing", never: list(request)},
		"a kubeconfig":           {scene: scene{patches: list(kubeConfig), data: map[string]string{"remote": gone}}, codes: "SourceMissing!", says: list("spec.kubeConfig")},
		"one of a kubeconfig's two default keys": {
			scene: scene{patches: list(kubeConfig), data: map[string]string{"remote:value": keyless}}, says: list("Optional:true State:key-missing"),
		},
		"bad YAML": {
			scene: scene{patches: list(fromSecret), data: map[string]string{"creds": "a: 1\nb: [hunter2"}}, codes: "ValuesInvalid!", values: ValuesBroken,
			says: list("Secret/creds key values.yaml is invalid YAML at line 2", "Rule:invalid"),
		},
		"bad YAML behind a missing source": {
			scene: scene{patches: list(twoSources), data: map[string]string{"creds": gone, "cfg": "["}}, codes: "SourceMissing! ValuesInvalid!", values: ValuesMissing,
		},
		"values that only Flux refuses": {
			scene: scene{patches: list(fromSecret), conditions: notReady("ValuesError", valuesError+"hunter2")}, codes: "ValuesInvalid!", values: ValuesBroken,
			says: list("merge here", "cannot use Secret/creds"),
		},
	})
}

func TestAUserWhoMayNotReadSecretsGetsTheRest(t *testing.T) {
	denied := map[string]string{"creds": forbidden}
	tell(t, map[string]story{
		"healthy": {
			scene: scene{patches: list(twoSources), data: denied}, values: ValuesUnknown,
			says: list("Secret/creds in apps: you may not read it", "whether the values are current", "State:unread", "Action:unknown"),
		},
		"a missing ConfigMap": {scene: scene{patches: list(twoSources), data: map[string]string{"creds": forbidden, "cfg": gone}}, codes: "SourceMissing!", values: ValuesMissing},
		"a broken ConfigMap":  {scene: scene{patches: list(twoSources), data: map[string]string{"creds": forbidden, "cfg": "["}}, codes: "ValuesInvalid!", values: ValuesBroken},
		"stalled": {
			scene: scene{patches: list(fromSecret), data: denied, conditions: stalled("bad hunter2")}, codes: "RetriesExhausted!",
			says: list("could not be read from here", "kubectl get helmrelease web -n apps -o 'jsonpath=", force), never: list("has attempted the current values"),
		},
		"Flux says that the Secret is missing": {
			scene: scene{patches: list(fromSecret), data: denied, conditions: notReady("ValuesError", valuesError+`secrets "creds" not found`)},
			codes: "SourceMissing!", says: list("Flux reports that Secret/creds key values.yaml is missing"),
		},
		"Flux says that the key is missing": {
			scene: scene{patches: list(fromSecret), data: denied, conditions: notReady("ValuesError", valuesError+"key not found")}, codes: "SourceMissing!",
		},
		"Flux says that it is broken": {
			scene: scene{patches: list(fromSecret), data: denied, conditions: notReady("ValuesError", valuesError+`key "hunter2" has no value`)}, codes: "ValuesInvalid!",
		},
		"only a kubeconfig is a Secret": {
			scene:  scene{patches: list(`spec: {kubeConfig: {secretRef: {name: creds}}}`), data: denied},
			values: ValuesCurrent, says: list("Secret/creds in apps", "Action:none"),
		},
		"nor the CRD": {scene: scene{around: &around{crdErr: errForbidden}}, says: list("whether the HelmRelease CRD is being deleted: you may not")},
	})
}

func TestItSaysWhatTheWatcherDoes(t *testing.T) {
	const unlabelled = `metadata: {labels: null}`
	annotated := func(annotations string) []string { return list(`metadata: {annotations: {` + annotations + `}}`) }
	lookup := func(state string) []string {
		return annotated(`valueswatcher.dev/also-watch: Secret/tls, valueswatcher.dev/state: '{"version":1,` + state + `}'`)
	}
	tell(t, map[string]story{
		"no label": {
			scene: scene{patches: list(unlabelled), data: edited}, codes: "ValuesNotApplied NotWatched",
			says: list("kubectl label helmrelease web -n apps valueswatcher.dev/watch=enabled", "Action:none Rule:not-watched"),
		},
		"no label, and all are watched": {scene: scene{patches: list(unlabelled), options: Options{Settings: decide.Settings{WatchAllReleases: true}}}, says: list("Watched:true")},
		"opted out in Git": {
			scene: scene{patches: list(`metadata: {labels: {valueswatcher.dev/watch: disabled}}`, owned), options: Options{Settings: decide.Settings{WatchAllReleases: true}}},
			codes: "NotWatched", says: list("opted out", "belongs in Git"), never: list("kubectl label"),
		},
		"not opted in by Git": {
			scene: scene{patches: list(unlabelled, owned)}, codes: "NotWatched", says: list("belongs in Git", "--field-manager=flux-client-side-apply"),
		},
		"a label that makes no sense": {scene: scene{patches: list(`metadata: {labels: {valueswatcher.dev/watch: maybe}}`)}, codes: "BadSetting NotWatched"},
		"a misspelt key":              {scene: scene{patches: annotated(`valueswatcher.dev/debunce: 1s`)}, codes: "BadSetting", says: list("valueswatcher.dev/debounce?")},
		"a corrupt state":             {scene: scene{patches: annotated(`valueswatcher.dev/state: hunter2`)}, codes: "BadSetting", says: list("valueswatcher.dev/state-")},
		"a sound state past the budget": {
			scene: scene{patches: lookup(`"lookups":{"Secret/tls":"` + strings.Repeat("x", 250_000) + `"}`), crowd: 17}, codes: "BadSetting",
			says: list("too large in all"), never: list("valueswatcher.dev/state-"),
		},
		"retries": {
			scene: scene{conditions: stalled("x"), options: Options{Settings: decide.Settings{StalledRetries: 3}}}, codes: "RetriesExhausted!", says: list("Action:force Rule:retry", "retry 1 of 3"),
		},
		"retries that could uninstall": {
			scene: scene{conditions: stalled("x"), patches: list(uninstalls), options: Options{Settings: decide.Settings{StalledRetries: 3}}}, codes: "RetriesExhausted!",
			says: list("Action:none", "It does not force"), never: list("new comment"),
		},
		"an also-watch source as delivered": {scene: scene{patches: lookup(`"lookups":{"Secret/tls":"now"}`)}, says: list("Action:none")},
		"an also-watch source that changed": {scene: scene{patches: lookup(`"lookups":{"Secret/tls":"then"}`)}, says: list("Action:force Rule:lookup")},
		"an also-watch source that is hidden": {
			scene: scene{patches: lookup(`"lookups":{"Secret/tls":"now"}`), data: map[string]string{"tls": forbidden}}, says: list("Action:unknown"),
		},
		"a force that Flux dropped": {scene: scene{patches: lookup(`"lookups":{"Secret/tls":"now"},"forcedAfter":"1/0/0/0"`)}, says: list("Rule:swallowed")},
	})
}
