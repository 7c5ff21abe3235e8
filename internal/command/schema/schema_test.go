package schema

import (
	"errors"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/google/go-cmp/cmp"
	"sigs.k8s.io/yaml"
)

const (
	helmV2    = "helm.toolkit.fluxcd.io/v2"
	validSpec = "interval: 1h, chartRef: {kind: OCIRepository, name: c}"
)

func toJSON(tb testing.TB, document string) []byte {
	tb.Helper()
	encoded, err := yaml.YAMLToJSON([]byte(document))
	if err != nil {
		tb.Fatal(err)
	}
	return encoded
}

func release(spec string) string { return "{metadata: {name: web}, spec: {" + spec + "}}" }

// expect checks a HelmRelease. Each line that is wanted is a fault, or begins with "unchecked: ".
func expect(t *testing.T, c *Checker, apiVersion, object string, want ...string) {
	t.Helper()
	got, unchecked := c.Check(apiVersion, "HelmRelease", toJSON(t, object))
	for _, line := range unchecked {
		got = append(got, "unchecked: "+line)
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("%s (-want +got):\n%s", object, diff)
	}
}

// serving returns a cluster whose HelmRelease has this schema.
func serving(t *testing.T, schema string) func(string) ([]byte, error) {
	document := toJSON(t, "components: {schemas: {any: {type: object, "+
		kindsKeyword+": [{group: helm.toolkit.fluxcd.io, version: v2, kind: HelmRelease}], "+schema+"}}}")
	return func(string) ([]byte, error) { return document, nil }
}

func TestAFaultNamesItsPathAndItsCause(t *testing.T) {
	expect(t, &Checker{}, helmV2,
		release("interval: 1d, valueFrom: [], releaseName: 1, timeout: null, targetNamespace: '', valuesFrom: [{kind: secret, later: 1}]"),
		"spec breaks a rule: it needs chart or chartRef, and cannot have both",
		"spec.interval must be a duration in ms, s, m or h, such as 24h",
		"spec.releaseName must be a string, not a whole number; put it in quotes",
		"spec.targetNamespace must not be empty",
		"spec.timeout must be a string, not null; fill it in or leave it out",
		"spec.valueFrom is no field of a HelmRelease; did you mean valuesFrom? --allow-field spec.valueFrom lets through a field of a later Flux",
		"spec.valuesFrom[0].kind must be Secret or ConfigMap",
		"spec.valuesFrom[0].later is no field of a HelmRelease; --allow-field spec.valuesFrom.later lets through a field of a later Flux",
		"spec.valuesFrom[0].name is required")
}

func TestNoMessageShowsAValueOrActsOnATerminal(t *testing.T) {
	object := strings.ReplaceAll(`{metadata: {name: X, namespace: X, labels: {"\e[2J": X}, finalizers: [X]},
		spec: {interval: X, suspend: X, "\e[2J": X, install: {crds: X}, dependsOn: X, releaseName: `+strings.Repeat("hunter2", 9)+`}}`, "X", "hunter2!")
	faults, _ := new(Checker).Check(helmV2, "HelmRelease", toJSON(t, object))
	if all := strings.Join(faults, "\n"); len(faults) != 12 || strings.Contains(all, "hunter2") || strings.Contains(all, "\x1b") {
		t.Errorf("got %d faults: %q", len(faults), faults)
	}
}

func TestSOPSMetadataAndAStatusAreNoFault(t *testing.T) {
	expect(t, &Checker{}, helmV2, "{metadata: {name: web}, sops: {mac: m}, status: {any: thing}, spec: {"+validSpec+"}}")
}

func TestWhatIsNoObjectIsAFault(t *testing.T) {
	expect(t, &Checker{}, helmV2, "[]", "it cannot be read as an object")
	expect(t, &Checker{}, helmV2, "null", "metadata.name is required")
}

func TestAllowFieldLetsThroughWhatIsAtOrBelowItsPath(t *testing.T) {
	object := toJSON(t, release(validSpec+", dependsOn: [{name: a}, {name: b, later: {x: 1}}]"))
	for allowed, passes := range map[string]bool{
		"spec.dependsOn.later": true, "spec.dependsOn[1].later": true, "spec.dependsOn[].later": true, ".spec.dependsOn": true, "spec.dependsOn[1]": true,
		"spec.dependsOn[0].later": false, "spec.dependsOn.late": false, "spec.dependsOn.laterStill": false, "spec.depends": false, "later": false, "": false,
	} {
		faults, _ := (&Checker{Allowed: []string{allowed}}).Check(helmV2, "HelmRelease", object)
		if (len(faults) == 0) != passes {
			t.Errorf("with %q allowed, got %q", allowed, faults)
		}
	}
}

func TestAnAllowedFieldIsNotRequiredAndBreaksNoRule(t *testing.T) {
	expect(t, &Checker{Allowed: []string{"spec.interval", "spec.chartRef"}}, helmV2, release(""))
}

func TestAnUnfilledVariableFitsAnyTypeAndRule(t *testing.T) {
	c := &Checker{Unknown: func(s string) bool { return strings.Contains(s, "${") }}
	expect(t, c, helmV2, `{metadata: {name: "${A}", labels: {"${A}": "${A}"}}, spec: {interval: "${A}", chartRef: "${A}", suspend: "${A}", "${A}": 1,
		upgrade: {strategy: {name: "${A}", retryInterval: 1m}}}}`)
	expect(t, c, helmV2, release(validSpec+`, timeout: "${A}", suspend: "yes"`), "spec.suspend must be a boolean, not a string")
}

func TestAnOldVersionIsJudgedByItsOwnFields(t *testing.T) {
	const old = "unchecked: apiVersion is an old version of HelmRelease, which the current Flux does not serve: only the names and types of its fields are checked"
	spec := "interval: 1us, postRenderers: [{kustomize: {patchesStrategicMerge: [{a: b}]}}], chart: {}"
	expect(t, &Checker{}, helmV2+"beta1", release(spec), old)
	expect(t, &Checker{}, helmV2+"beta2", release("interval: 1d, suspend: 1"),
		"spec.interval must be a duration in ms, s, m or h, such as 24h", "spec.suspend must be a boolean, not a whole number", old)
}

func TestAVersionThatNeverExistedIsAFaultUnlessAllowed(t *testing.T) {
	const v3 = "helm.toolkit.fluxcd.io/v3"
	expect(t, &Checker{}, v3, release(""),
		"apiVersion is no version of HelmRelease; the current one is helm.toolkit.fluxcd.io/v2; --allow-field apiVersion lets through a version of a later Flux")
	expect(t, &Checker{Allowed: []string{"apiVersion"}}, v3, release(""), "unchecked: apiVersion is a version of HelmRelease whose fields are not known")
}

func TestEveryVersionOfEveryKindIsKnownOnlyInItsGroup(t *testing.T) {
	for kind, known := range fluxKinds() {
		for version := range known.versions {
			faults, _ := new(Checker).Check(known.group+"/"+version, kind, []byte(`{"metadata": {"name": "a"}, "spec": {"none": 1}}`))
			if !strings.Contains(fmt.Sprint(faults), "spec.none is no field") || Knows("kustomize.config.k8s.io/"+version, kind) {
				t.Errorf("%s %s: got %q", kind, version, faults)
			}
		}
	}
}

func TestTheClustersSchemaDecides(t *testing.T) {
	c := &Checker{Cluster: serving(t, `properties: {spec: {type: object, properties: {later: {type: string, pattern: "^a"}}}}`)}
	expect(t, c, helmV2, release("later: a"))
	expect(t, c, helmV2, release("later: b, suspend: true"), "spec.later must match ^a",
		"spec.suspend is no field of a HelmRelease in this cluster; --allow-field spec.suspend lets through a field of a later Flux")
	expect(t, &Checker{Cluster: serving(t, "x-kubernetes-preserve-unknown-fields: true")}, helmV2, release("any: thing"))
}

func TestWhatOnlyTheAPIServerCanJudgeIsUnchecked(t *testing.T) {
	c := &Checker{Cluster: serving(t, `properties: {spec: {type: object, properties: {a: {type: integer, maximum: 1}, b: {type: string}},
		x-kubernetes-validations: [{rule: "!has(self.a) || has(self.b)", message: a needs b}, {rule: "size(self.b) > 1"}]}}`)}
	expect(t, c, helmV2, release("a: 2"), "spec breaks a rule: a needs b",
		"unchecked: spec has a rule (size(self.b) > 1) in the cluster's schema, which only the API server can judge",
		"unchecked: spec.a has the constraint maximum in the cluster's schema, which only the API server can judge")
}

func TestAVersionThatTheClusterDoesNotServeIsAFaultUnlessAllowed(t *testing.T) {
	unserved := func(string) ([]byte, error) { return nil, nil }
	expect(t, &Checker{Cluster: unserved}, helmV2, release(validSpec),
		"apiVersion is a version of HelmRelease that the cluster does not serve; --allow-field apiVersion lets through a version of a later Flux")
	expect(t, &Checker{Cluster: unserved, Allowed: []string{"apiVersion"}}, helmV2, release(validSpec+", suspend: 1"),
		"spec.suspend must be a boolean, not a whole number")
}

func TestTheTypesDecideIfTheClusterCannotAndItIsAskedOnce(t *testing.T) {
	for document, err := range map[string]error{"": errors.New("forbidden"), "{}": nil, "<html>": nil} {
		var asked atomic.Int32
		c := &Checker{Cluster: func(string) ([]byte, error) {
			asked.Add(1)
			return []byte(document), err
		}}
		var checks sync.WaitGroup
		for range 4 {
			checks.Go(func() {
				expect(t, c, helmV2, release(validSpec+", suspend: 1"), "spec.suspend must be a boolean, not a whole number")
			})
		}
		checks.Wait()
		if asked.Load() != 1 {
			t.Errorf("the cluster was asked %d times", asked.Load())
		}
	}
}

func BenchmarkCheck(b *testing.B) {
	object := toJSON(b, release(validSpec+", valuesFrom: [{kind: Secret, name: s}], values: {list: ["+strings.Repeat("{name: a, value: b}, ", 100)+"]}"))
	c := &Checker{}
	for b.Loop() {
		c.Check(helmV2, "HelmRelease", object)
	}
}
