package release

import (
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/selection"
)

// The annotations of the ServiceAccount that is the parameter of the gate's policy.
const (
	// ScopeAnnotation holds a Scope, as the running watcher has written it.
	ScopeAnnotation = prefix + "scope"
	// InitialScopeAnnotation comes with the install, and counts until then.
	InitialScopeAnnotation = prefix + "initial-scope"
	// ProbeAnnotation is set in a dry run only, which the policy refuses if its scope is that text.
	ProbeAnnotation = prefix + "probe"
)

// Scope is what one watcher watches, and so what its gate covers. The zero value covers nothing.
type Scope struct {
	// Namespaces has "" for all of them.
	Namespaces []string
	// Shard is the requirements of --watch-label-selector.
	Shard       labels.Requirements
	AllReleases bool
	// NamespaceSettings means that the watcher may read Namespaces.
	NamespaceSettings bool
	// Lease is that of its election, if it has one.
	Lease Key
	// Initial means that no watcher has started yet, so that the lease is not known.
	Initial bool
}

// String returns the text that the policy reads.
func (s Scope) String() string {
	var entries []string
	for _, namespace := range s.Namespaces {
		if namespace == "" {
			namespace = Any
		}
		entries = append(entries, "namespace "+namespace)
	}
	for _, r := range s.Shard {
		entries = append(entries, fmt.Sprintf("label %s %s (%s)", r.Key(), plainOperator(r.Operator()), strings.Join(r.Values().List(), ",")))
	}
	if s.AllReleases {
		entries = append(entries, "all-releases")
	}
	if s.NamespaceSettings {
		entries = append(entries, "namespace-settings")
	}
	if s.Lease.Name != "" {
		entries = append(entries, "lease "+s.Lease.String())
	}
	return strings.Join(entries, "; ")
}

// plainOperator leaves the policy one spelling of each operator.
func plainOperator(operator selection.Operator) selection.Operator {
	switch operator {
	case selection.Equals, selection.DoubleEquals:
		return selection.In
	case selection.NotEquals:
		return selection.NotIn
	default:
		return operator
	}
}

// ScopeOf reads the scope from the annotations of the policy's parameter. One that cannot be read covers nothing.
func ScopeOf(annotations map[string]string) (s Scope) {
	written, found := annotations[ScopeAnnotation]
	if !found {
		s.Initial, written = true, annotations[InitialScopeAnnotation]
	}
	for entry := range strings.SplitSeq(written, ";") {
		word, rest, _ := strings.Cut(strings.TrimSpace(entry), " ")
		switch word {
		case "namespace":
			s.Namespaces = append(s.Namespaces, strings.TrimPrefix(rest, Any))
		case "label":
			requirement, err := parseRequirement(rest)
			if err != nil {
				return Scope{}
			}
			s.Shard = append(s.Shard, *requirement)
		case "all-releases":
			s.AllReleases = true
		case "namespace-settings":
			s.NamespaceSettings = true
		case "lease":
			s.Lease.Namespace, s.Lease.Name, _ = strings.Cut(rest, "/")
		}
	}
	return s
}

func parseRequirement(entry string) (*labels.Requirement, error) {
	key, rest, _ := strings.Cut(entry, " ")
	word, list, _ := strings.Cut(rest, " ")
	operator, values := selection.Operator(word), strings.Split(strings.Trim(list, "()"), ",")
	if operator == selection.Exists || operator == selection.DoesNotExist {
		values = nil
	}
	return labels.NewRequirement(key, operator, values)
}

// Gates reports whether a policy with this scope holds the changes of a release, which has these labels.
func (s Scope) Gates(r *Release, itsLabels map[string]string) bool {
	if !s.NamespaceSettings {
		r = r.InNamespace(nil)
	}
	inNamespace := slices.Contains(s.Namespaces, "") || slices.Contains(s.Namespaces, r.Key.Namespace)
	inShard := labels.NewSelector().Add(s.Shard...).Matches(labels.Set(itsLabels))
	watched := inNamespace && inShard && r.Policy.Watched(s.AllReleases)
	return watched && r.CanHaveGate()
}
