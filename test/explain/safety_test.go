package explain_test

import (
	"fmt"
	"net/http"
	"testing"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/values-watcher/values-watcher/internal/flux/release"
	"github.com/values-watcher/values-watcher/test/harness"
	"github.com/values-watcher/values-watcher/test/proxy"
)

// inEveryFormat runs both commands in each format, for the checks that run makes.
func (u user) inEveryFormat(name string) {
	u.T.Helper()
	for _, format := range []string{"", "json", "yaml"} {
		for _, args := range [][]string{{"status"}, {"explain", name}} {
			stdout, _ := u.run(0, append(args, "-n", u.Namespace, "--output="+format)...)
			u.has(stdout, name)
		}
	}
}

func TestAPasswordThatFluxQuotesInItsValuesErrorIsNeverPrinted(t *testing.T) {
	u := newUser(t)
	u.Source("Secret/db", "password", "a,"+password)
	u.Release("web", harness.From("Secret/db:password@db.password"))
	u.AwaitReason("web", release.ReasonValuesError)
	u.has(u.Object("web").Condition("Ready").Message, password)

	u.has(u.explain("web", "ValuesInvalid!"), "Secret/db key password cannot be set at targetPath db.password")
	u.inEveryFormat("web")
	viewer := u.viewer()
	viewer.has(viewer.explain("web", "ValuesInvalid!"), "Flux reports that it cannot use Secret/db key password", "withheld")
	viewer.inEveryFormat("web")
}

func TestAUserWhoMayNotReadSecretsGetsTheRestAndIsToldSo(t *testing.T) {
	u := newUser(t)
	u.stall("web")
	u.has(u.Object("web").Condition("Ready").Message, password)
	u.Release("lost", harness.From("Secret/absent"))
	u.AwaitReason("lost", release.ReasonValuesError)

	viewer := u.viewer()
	u.has(viewer.explain("web", "RetriesExhausted!"), "Secret/web in "+u.Namespace+": you may not read it", "whether the values are current",
		"whether the HelmRelease CRD is being deleted", "withheld", "kubectl get helmrelease web")
	u.has(viewer.explain("lost", "SourceMissing!"), "Flux reports that Secret/absent key values.yaml is missing")
	stderr := viewer.awaitRow("web yes no False unknown yes RetriesExhausted")
	u.has(stderr, "Not checked:", "a source could not be read [2 of 2 releases]")
	_, stderr = viewer.run(1, "status", "-A")
	u.has(stderr, "forbidden", "with -n")
}

func TestASecretThatTheChartLooksUpIsRedactedToo(t *testing.T) {
	u := newUser(t)
	u.Source("Secret/tls", "unreferenced", password)
	u.Release("web", harness.NoController, harness.Setting("also-watch", "Secret/tls"))
	u.PatchStatus("web", `status: {observedGeneration: 1, failures: 1, conditions: [{type: Ready, status: "False", reason: InstallFailed,
  message: "got `+password+`", lastTransitionTime: "2999-01-01T00:00:00Z"}]}`)
	u.has(u.explain("web", "NotReady"), "got [redacted]")
}

func TestAFailedReadIsNotTakenForAMissingSource(t *testing.T) {
	u := newUser(t)
	u.Values("cfg", "a: 1")
	u.Release("web", harness.From("ConfigMap/cfg"))
	u.AwaitReady("web")
	through := u.Proxy(u.config)
	u.config = through.Config
	through.SetFault(proxy.On("get", "configmaps", proxy.Refuse(http.StatusInternalServerError)))
	u.has(u.explain("web"), "ConfigMap/cfg in "+u.Namespace+": the read failed", "depends on a source that could not be read")

	through.SetFault(proxy.On("get", "configmaps", proxy.Hang))
	stdout, stderr := u.run(1, "status", "-n", u.Namespace, "--timeout=300ms")
	u.has(stderr, "within 300ms")
	u.lacks(stdout, "web")
}

func TestTextFromTheClusterSendsNoEscapeCodes(t *testing.T) {
	const nasty = "x\x1b[2J\u009b\u202e;$(id)"
	u := newUser(t)
	u.Values("cfg", "a: 1")
	u.PatchSource("ConfigMap/cfg", "data: {values.yaml: 'a: 2'}", client.FieldOwner("odd; $(id)"))
	spec := fmt.Sprintf("spec: {valuesFrom: [{kind: ConfigMap, name: cfg}, {kind: ConfigMap, name: %+[1]q}], dependsOn: [{name: %+[1]q}]}", nasty)
	u.staged("names", spec, "Ready False DependencyNotReady "+nasty)
	u.staged("message", "{}", "Ready False ArtifactFailed "+nasty)
	u.has(u.explain("names", "SourceMissing!", "DependencyNotReady!"), `ConfigMap/x\x1b[2J`, "odd; $(id)")
	u.has(u.explain("message", "NotReady!"), `| x\x1b[2J\u009b\u202e;$(id)`)
	u.inEveryFormat("names")
	u.inEveryFormat("message")
}
