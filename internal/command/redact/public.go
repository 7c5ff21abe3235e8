package redact

import (
	"regexp"
	"strings"
)

// fixedWording matches what Kubernetes, Helm and Flux say whatever the values are. It stays
// readable even if a Secret's YAML happens to have the same words. It is matched in lower case.
var fixedWording = regexp.MustCompile(strings.Join([]string{
	`server-side apply failed for object`, `failed to (create|patch|replace|update) (resource|object|typed patch object)`,
	`cannot patch`, ` with kind `, `(apps/|batch/|/)v1, kind=[a-z]+`, `" is invalid`, `" not found`, `" is forbidden`, `" already exists`,
	`(configmap|secret|service|serviceaccount|deployment\.apps|statefulset\.apps|daemonset\.apps|job\.batch|cronjob\.batch|namespace)s? "`,
	`(invalid|required|unsupported|duplicate) value: `, `supported values: `, `field is immutable`, `field not declared in schema`,
	`metadata\.(name|namespace|labels|annotations): `, `spec\.(template|selector|type|ports|replicas)(\.spec\.containers)?`,
	`a lowercase rfc 1123 (subdomain|label) must consist of lower case alphanumeric characters(, '-' or '\.'| or '-'), and must start and end with an alphanumeric character`,
	`\(e\.g\. '(example\.com|my-name)'(, +or '123-abc')?, regex used for validation is '(\[a-z0-9\]|\[-a-z0-9\]|[()*?\\.])+'\)`,
	`must be no more than`, `must be (greater|less) than or equal to`, `forbidden: updates to statefulset spec for fields other than`,
	`context deadline exceeded`, `context canceled`, `timed out waiting for the condition`, `timeout waiting for`, `status: '(inprogress|failed)'`,
	`resource not ready`, `(pre|post)-(install|upgrade|delete|rollback)( hooks)? failed`, `has no deployed releases`, `another operation \(install/upgrade/rollback\) is in progress`,
	`execution error at`, `nil pointer evaluating`, `yaml parse error on`, `error converting yaml to json`, `unable to build kubernetes objects from release manifest`,
	`values don't meet the specifications of the schema\(s\) in the following chart\(s\)`, `no matches for kind`, `ensure crds are installed first`,
	`admission webhook`, `denied the request`, `failed calling webhook`, `connection refused`, `exceeded quota`, `invalid ownership metadata`,
}, "|"))

// publicNames returns the names that anyone who can read the HelmRelease knows.
func (q Quoter) publicNames() []string {
	helm := q.Object.HelmName()
	return []string{q.Rel.Key.Name, q.Rel.Key.Namespace, helm.Name, helm.Namespace, q.Object.Spec.TargetNamespace, q.Object.Spec.Chart.Spec.Chart}
}

// forget keeps the words of a public name from being hidden merely because a Secret has the same word.
func (m *mask) forget(name string) {
	eachWord(fold(name), func(word string, _ int) { delete(m.words, word) })
}

// showPublic uncovers the fixed wording, and each public name that is not a part of something longer.
func (m *mask) showPublic(names []string) {
	for _, span := range fixedWording.FindAllStringIndex(m.folded, -1) {
		if !m.inWord(span[0]) && !m.inWord(span[1]) {
			clear(m.hidden[span[0]:span[1]])
		}
	}
	for _, name := range names {
		if name == "" {
			continue
		}
		// A chart names its objects after the release, so a hyphen may follow.
		whole, err := regexp.Compile(`(?:^|[ "'/\[])(` + regexp.QuoteMeta(name) + `)(?:$|[ "'/\]:,-])`)
		if err != nil {
			continue
		}
		for _, span := range whole.FindAllStringSubmatchIndex(m.message, -1) {
			from, to := span[2], span[3]
			if to == len(m.message) || m.message[to] != '-' || !m.hidden[to] {
				clear(m.hidden[from:to])
			}
		}
	}
}
