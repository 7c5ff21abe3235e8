package diagnose

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"os/exec"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"time"
	"unicode"

	"github.com/fluxcd/pkg/chartutil"
	godigest "github.com/opencontainers/go-digest"

	"github.com/values-watcher/values-watcher/internal/flux/source"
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

func TestWhatCameFromASecretIsRedacted(t *testing.T) {
	b64 := func(s string) string { return base64.StdEncoding.EncodeToString([]byte(s)) }
	const long = "correct-horse-Battery-staple-42"
	for name, c := range map[string]struct {
		secret, message, want string
		single                bool
	}{
		"a nested value":        {secret: "db: {users: [{pw: s3cr3t}]}", message: `got "s3cr3t" here`, want: `got "[redacted]" here`},
		"a short value":         {secret: "pin: 42", message: "42 is not 1420", want: "[redacted] is not 1420"},
		"inside a word":         {secret: "pw: s3cr3t", message: "no xs3cr3ty here", want: "no [redacted] here"},
		"in other letters":      {secret: "pw: S3cr3T", message: "no s3CR3t", want: "no [redacted]"},
		"cut short":             {secret: "pw: " + long, message: "near ...|" + long[3:20] + "|...", want: "near ...|[redacted]|..."},
		"punctuation alone":     {secret: `pw: "$%^&"`, message: "bad $%^& here", want: "bad [redacted] here"},
		"escaped":               {secret: `pw: 'a"b\c'`, message: "bad " + strconv.Quote(`a"b\c`), want: `bad "[redacted]"`},
		"one line of many":      {secret: "pem: |\n  first\n  second\n", message: "at second.", want: "at [redacted]."},
		"a number as a float":   {secret: "pin: 12345678", message: "got 1.2345678e+07", want: "got [redacted]"},
		"in base64":             {secret: "pw: ab", message: "got " + b64("ab"), want: "got [redacted]="},
		"within longer base64":  {secret: "pw: " + long, message: "got " + b64("user:"+long), want: "got [redacted]"},
		"the whole in base64":   {secret: "a: b\nc: d\ne: f\n", message: "got " + b64("a: b\nc: d\ne: f\n"), want: "got [redacted]"},
		"decoded by the chart":  {secret: "pw: " + b64("letmein"), message: "got letmein", want: "got [redacted]"},
		"a key":                 {secret: "users: {alice: x}", message: "no alice", want: "no [redacted]"},
		"not YAML":              {secret: "[oh,no", message: `key "no" has`, want: `key "[redacted]" has`},
		"one value, like a map": {secret: "ab: cd #ef", single: true, message: "got ef", want: "got [redacted]"},
		"Kubernetes' own words": {secret: "name: X_Y # for the record", message: "metadata.name: too long for the label", want: "metadata.name: too long [redacted] label"},
		"Flux's own opening":    {secret: "db: web", message: upgradeFailure + "web", want: upgradeFailure + "[redacted]"},
		"nothing":               {secret: "", message: "as it was", want: "as it was"},
	} {
		if got := redact(c.message, []secret{{content: source.NewContent(c.secret), single: c.single}}); got != c.want {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}

func TestALongMessageIsRedactedBeforeItIsCut(t *testing.T) {
	padding := strings.Repeat("x", maxMessage-len(upgradeFailure)-len(" hun..."))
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
		"deleting": {patches: list(deleting, everywhere), cluster: Cluster{CRD: CRD{Err: fmt.Errorf("%s", nasty)}}},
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

func TestAShellReadsASuggestedCommandAsItWasMeant(t *testing.T) {
	for _, word := range list("--context=prod", "--context=it's $(echo x) `echo y` *", "--kubeconfig=/a  b/c;d", "~", "") {
		command := Options{ClusterFlags: list(word)}.command("printf", "[%s]")
		out, err := exec.CommandContext(t.Context(), "sh", "-c", command).Output()
		if err != nil || string(out) != "["+word+"]" {
			t.Errorf("%s printed %q (%v), want [%s]", command, out, err, word)
		}
	}
	if command := (Options{ClusterFlags: list("--context=a\nb")}).command("flux"); command != "" {
		t.Errorf("got %q, want no command, since it cannot be shown on one line", command)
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
		if parsed++; !quoted || strings.Trim(strings.ReplaceAll(message, redacted, ""), " ") != "" {
			t.Fatalf("%q becomes %s, and the message is %q", content, encoded, report.Findings[0].FluxMessage)
		}
	}
	if parsed < 100 {
		t.Errorf("only %d values parsed", parsed)
	}
}
