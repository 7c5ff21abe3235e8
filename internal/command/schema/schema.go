// Package schema tells whether the API server would refuse one of Flux's objects, without sending it there.
//
// A schema comes from the cluster's OpenAPI document, or else from Flux's API types and a table of what those do not carry.
// Both become a tree of nodes, and one walk holds an object against it. No message quotes a value, which may have come from a Secret.
package schema

import (
	"encoding/json"
	"slices"
	"strings"

	"github.com/values-watcher/values-watcher/internal/command/once"
)

// Checker is safe for concurrent use. The zero value goes by Flux's API types.
type Checker struct {
	// Cluster returns the cluster's OpenAPI v3 document of a group and version (what /openapi/v3/apis/GROUP/VERSION serves),
	// nil and no error if the cluster does not serve that version though it serves the group, or an error if that cannot be told.
	// It is asked once for each apiVersion. It may be nil.
	Cluster func(apiVersion string) ([]byte, error)
	// Allowed are the paths of --allow-field, such as spec.install.newThing, or apiVersion. Nothing at or below one is a fault.
	Allowed []string
	// Unknown reports whether a text is not what will reach the cluster (an unfilled variable, SOPS ciphertext).
	// Such a text fits any type and rule. It may be nil.
	Unknown func(text string) bool

	answers once.Map[string, answer] // by apiVersion
}

// Knows reports whether a kind is one that Check judges: a HelmRelease, a Kustomization or a source, in Flux's group for it.
func Knows(apiVersion, kind string) bool {
	group, _, _ := strings.Cut(apiVersion, "/")
	known, found := fluxKinds()[kind]
	return found && known.group == group
}

// Check returns why the API server would refuse the object (JSON) in kustomize-controller's server-side apply, and what could not be judged.
// Both are sorted, and both are empty for a kind that Knows denies.
func (c *Checker) Check(apiVersion, kind string, object []byte) (faults, unchecked []string) {
	if !Knows(apiVersion, kind) {
		return nil, nil
	}
	var fields map[string]any
	if err := json.Unmarshal(object, &fields); err != nil {
		return []string{"it cannot be read as an object"}, nil
	}
	w := &walk{allowed: c.Allowed, unknown: c.Unknown, subject: withArticle(kind)}
	if root := c.choose(w, apiVersion, kind); root != nil {
		w.object(root, fields)
	}
	slices.Sort(w.faults)
	slices.Sort(w.unchecked)
	return slices.Compact(w.faults), slices.Compact(w.unchecked)
}

// choose returns the schema to go by, or nil if there is none. It tells w what is wrong with the version.
func (c *Checker) choose(w *walk, apiVersion, kind string) *node {
	cluster := c.ask(apiVersion)
	if root := cluster.kinds[kind]; root != nil {
		w.subject += " in this cluster"
		return root
	}
	const wayThrough = "; --allow-field apiVersion lets through a version of a later Flux"
	at := path{}.field("apiVersion")
	_, version, _ := strings.Cut(apiVersion, "/")
	known := fluxKinds()[kind]
	build := known.versions[version]
	switch {
	case cluster.unserved && !w.allows(at):
		w.fault(at, "is a version of "+kind+" that the cluster does not serve"+wayThrough)
	case build == nil && !w.allows(at):
		w.fault(at, "is no version of "+kind+"; the current one is "+known.group+"/"+known.current+wayThrough)
	case build == nil:
		w.unchecked = append(w.unchecked, "apiVersion is a version of "+kind+" whose fields are not known")
	case version != known.current:
		w.unchecked = append(w.unchecked, "apiVersion is an old version of "+kind+
			", which the current Flux does not serve: only the names and types of its fields are checked")
		return build()
	default:
		return build()
	}
	return nil
}
