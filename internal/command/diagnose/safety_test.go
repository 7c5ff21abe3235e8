package diagnose

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"regexp"
	"strings"
	"testing"

	"time"
	"unicode"

	"github.com/fluxcd/pkg/chartutil"
	godigest "github.com/opencontainers/go-digest"

	"github.com/values-watcher/values-watcher/internal/flux/text"
)

func TestFluxsMessageIsShownOnlyWhenItsSecretsAreKnown(t *testing.T) {
	const lookup, leak = `metadata: {annotations: {valueswatcher.dev/also-watch: "Secret/tls:key"}}`, "an-old-password"
	withheld := func(s scene, codes string) story {
		return story{scene: s, codes: codes, says: list("withheld", "kubectl get helmrelease web"), never: list(leak)}
	}
	earlier := stalled(leak)
	earlier[2].ObservedGeneration = 1
	tell(t, map[string]story{
		"a value": {
			scene: scene{patches: list(fromSecret), conditions: stalled(`Invalid value: "hunter2"`)}, codes: "RetriesExhausted!", says: list(`Invalid value: "[redacted]"`),
		},
		"a ConfigMap's value is no secret": {
			scene: scene{conditions: stalled("no such password")}, codes: "RetriesExhausted!", says: list("no such password"),
		},
		"a Secret that the chart looks up": {
			scene: scene{patches: list(lookup), data: map[string]string{"tls": leak}, conditions: stalled("bad " + leak)},
			codes: "RetriesExhausted!", says: list("bad [redacted]"), never: list(leak),
		},
		"a looked-up Secret that changed since": withheld(scene{patches: list(lookup), conditions: stalled(leak), written: time.Second}, "RetriesExhausted!"),
		"a looked-up Secret that is gone":       withheld(scene{patches: list(lookup), conditions: stalled(leak), data: map[string]string{"tls": gone}}, "RetriesExhausted!"),
		"values that changed since":             withheld(scene{patches: list(failedOnce), data: edited, conditions: notReady("UpgradeFailed", leak)}, "ValuesNotApplied NotReady"),
		"a failure of earlier values":           withheld(scene{patches: list(fromSecret), conditions: notReady("UpgradeFailed", leak)}, "NotReady"),
		"a failure of an earlier spec":          withheld(scene{conditions: earlier}, "RetriesExhausted!"),
		"a failed rollback":                     withheld(scene{patches: list(fromSecret, failedOnce), conditions: notReady("RollbackFailed", leak)}, "NotReady"),
		"no digest to vouch for the Secret":     withheld(scene{patches: list(fromSecret, oldAPI, failedOnce), conditions: notReady("UpgradeFailed", leak)}, "NotReady"),
		"a ValuesError under another reason":    withheld(scene{conditions: notReady("ArtifactFailed", valuesError+leak)}, "NotReady"),
		"a ValuesError on the oldest API":       withheld(scene{patches: list(oldAPI), conditions: notReady("InitFailed", leak)}, "NotReady"),
		"a ValuesError copied to another condition": withheld(scene{conditions: []condition{
			stalled("")[0], is("Ready", "False", "ValuesError", leak), is("Released", "False", "UpgradeFailed", "failed: "+leak),
		}}, "RetriesExhausted! StaleStatus"),
	})
}

func TestALongMessageIsRedactedBeforeItIsCut(t *testing.T) {
	padding := strings.Repeat("x", text.MaxMessage-len(upgradeFailure)-len(" hun..."))
	tell(t, map[string]story{"cut": {
		scene: scene{patches: list(fromSecret), conditions: stalled(padding + " hunter2 and so on")}, codes: "RetriesExhausted!", never: list("x hun"),
	}})
}

func TestTextFromTheClusterCannotReachTheTerminal(t *testing.T) {
	const nasty = "a\x1b[2J\u009b\u202e\x7f\r\n$(id)"
	quoted := fmt.Sprintf("%+q", nasty)
	everywhere := strings.ReplaceAll(`{metadata: {finalizers: [@], labels: {sharding.fluxcd.io/key: @, kustomize.toolkit.fluxcd.io/name: @}},
  spec: {interval: @, dependsOn: [{name: @, namespace: @}], valuesFrom: [{kind: Secret, name: @, valuesKey: @}, {kind: @, name: x}]}}`, "@", quoted)
	for name, s := range map[string]scene{
		"missing":  {patches: list(everywhere, requested("x")), data: map[string]string{nasty: keyless}, conditions: notReady("DependencyNotReady", nasty)},
		"deleting": {patches: list(deleting, everywhere), around: &around{crdErr: fmt.Errorf("%s", nasty)}},
		"stalled":  {conditions: stalled(nasty)},
		"odd":      {conditions: []condition{is("Stalled", "True", nasty, nasty), is("Ready", nasty, nasty, nasty)}},
	} {
		report := s.diagnose(t)
		all := fmt.Sprint(report.Ready, report.Findings, report.Sources, report.Watcher, report.NotChecked)
		if !strings.Contains(all, `\x1b`) || strings.ContainsFunc(all, func(r rune) bool { return !unicode.IsPrint(r) }) {
			t.Errorf("%s: the text is not spelt out in %q", name, all)
		}
		for _, f := range report.Findings {
			if commands := strings.Join(f.Commands, "\n"); strings.Contains(commands, "$(id)") {
				t.Errorf("%s: a command holds a name that no object can have: %s", name, commands)
			}
		}
	}
}

func TestAnEmptyListIsNeverNull(t *testing.T) {
	for _, patch := range list(`spec: {valuesFrom: null, values: {password: hunter2}}`, `metadata: {annotations: {valueswatcher.dev/x: z}}`) {
		encoded, err := json.Marshal(scene{patches: list(patch)}.diagnose(t))
		if err != nil || strings.Contains(string(encoded), "null") {
			t.Errorf("got %s (%v)", encoded, err)
		}
	}
}

func TestANameThatReadsAsAFlagGetsNoCommand(t *testing.T) {
	tell(t, map[string]story{"a source": {
		scene: scene{patches: list(`spec: {valuesFrom: [{kind: Secret, name: --all}]}`), data: map[string]string{"--all": keyless}},
		codes: "SourceMissing!", never: list("kubectl describe"),
	}})
}

func TestWhatFluxMakesOfASecretIsRedacted(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	parsed := 0
	for range 1000 {
		var content string
		for range 1 + random.IntN(5) {
			content += []string{"Xk3", "vQ9", "mZ", "p2Lw", "77", `\`, `\`, ",", "=", "{", "}", "'", "."}[random.IntN(13)]
		}
		made := map[string]any{}
		if chartutil.ReplacePathValue(made, "name", content) != nil {
			continue
		}
		encoded, _ := json.Marshal(made)
		words := regexp.MustCompile(`[A-Za-z0-9]+`).FindAllString(strings.Replace(string(encoded), `"name"`, "", 1), -1)
		digest := fmt.Sprintf("status: {lastAttemptedConfigDigest: %s}", chartutil.DigestValues(godigest.SHA256, made))
		report := scene{
			patches: list(`spec: {valuesFrom: [{kind: Secret, name: creds, targetPath: name}]}`, digest),
			data:    map[string]string{"creds": content}, conditions: stalled("invalid: " + strings.Join(words, " ")),
		}.diagnose(t)
		message, quoted := strings.CutPrefix(report.Findings[0].FluxMessage, upgradeFailure+"invalid:")
		if parsed++; !quoted || strings.Trim(strings.ReplaceAll(message, "[redacted]", ""), " ") != "" {
			t.Fatalf("%q becomes %s, and the message is %q", content, encoded, report.Findings[0].FluxMessage)
		}
	}
	if parsed < 100 {
		t.Errorf("only %d values parsed", parsed)
	}
}
