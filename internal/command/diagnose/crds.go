package diagnose

import (
	"regexp"
	"strings"

	"github.com/values-watcher/values-watcher/internal/flux/release"
)

const replaceCRDs = "CreateReplace"

// schemaRefusal matches how Helm and Kubernetes refuse a kind, a version, a field or a value that they do not know.
// Its one group that is not empty is the object's API group.
var schemaRefusal = regexp.MustCompile(strings.Join([]string{
	`no matches for kind "\w+" in version "([a-z0-9.-]+)/`,
	`([a-z0-9.-]+)/\w+, Kind=\w+\): [^;]*field not declared in schema`,
	`[A-Z]\w+\.([a-z0-9.-]+) "[^"]+" is invalid: [^;]*Unsupported value`,
}, "|"))

// blamesCRD reports whether an upgrade has failed on the schema of a custom resource, while upgrade.crds does not ask Flux to replace CRDs.
func blamesCRD(s *subject, failure release.WrittenCondition) bool {
	match := schemaRefusal.FindStringSubmatch(failure.Message)
	if match == nil || failure.Reason != release.ReasonUpgradeFailed || s.Object.Spec.Upgrade.CRDs == replaceCRDs {
		return false
	}
	group := strings.Join(match[1:], "")
	addOn := strings.HasPrefix(group, "gateway.") || strings.HasPrefix(group, "snapshot.") // these are CRDs, though under k8s.io
	builtIn := !strings.Contains(group, ".") || strings.HasSuffix(group, ".k8s.io") && !addOn
	return !builtIn
}

// explainCRD names the setting that lets a chart upgrade its CRDs.
func explainCRD(s *subject, f *Finding) {
	f.Summary += ": a custom resource of the chart does not fit the cluster's CRDs"
	f.Detail += " No retry or force helps until the CRD or that resource changes. If the chart has a newer CRD in its crds folder, " +
		"have Flux apply that with upgrade.crds: " + replaceCRDs + "." + untilInGit(s.Rel.AppliedBy)
	f.Commands = append(f.Commands, s.Patch("helmrelease", s.Rel.Key, `{"spec":{"upgrade":{"crds":"`+replaceCRDs+`"}}}`))
}
