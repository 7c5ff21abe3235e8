package values

import (
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/fluxcd/pkg/apis/meta"
	yamlv3 "go.yaml.in/yaml/v3"
	"sigs.k8s.io/yaml"

	"github.com/values-watcher/values-watcher/internal/flux/release"
	"github.com/values-watcher/values-watcher/internal/flux/source"
	"github.com/values-watcher/values-watcher/internal/flux/text"
)

// This file finds what Flux reads without an error, but otherwise than its author has meant.

var (
	// changeable finds the plain scalars that a template may print otherwise than they are spelt.
	changeable  = regexp.MustCompile(`^([-+.]?\d[\w.+-]{0,40}|(?i:y|n|yes|no|on|off))$`)
	smallNumber = regexp.MustCompile(`^(0|[1-9]\d{0,5})$`)
	versionKey  = regexp.MustCompile(`(?i)(tag|version)$`)
	separator   = regexp.MustCompile(`^(---|\.\.\.)(\s|$)`)
)

// Draft is a release's values as somebody has typed them, and the tree that they give.
type Draft struct {
	Release *release.Release
	Sources source.View
	// Manifests are the YAML documents of the HelmRelease, where those are at hand.
	Manifests []string
	Tree      *Tree
}

// Misreadings describes what is new in after, and will not arrive as it was typed. Before has no Release if there was none.
func Misreadings(before, after Draft, showSecrets bool) (warnings []string) {
	if after.Tree.Fault == TooLarge || before.Tree.Fault == TooLarge {
		return nil
	}
	for i, ref := range after.Release.ValuesFrom {
		r := after.Sources[i]
		old, existed := before.contentOf(ref)
		content := r.Last.Content.Reveal()
		switch {
		case r.Last.Presence != source.Found || existed && old == content:
		case ref.TargetPath != "":
			warnings = append(warnings, misreadAtPath(ref, r)...)
		default:
			later := laterDocuments(content)
			if later != "" && later != laterDocuments(old) {
				warnings = append(warnings, fmt.Sprintf("%s has an edit in a second YAML document, and Flux reads only the first; remove the --- between them", r.Use))
			}
			known := misreadScalars(old)
			isNew := func(m misread) bool { return !slices.ContainsFunc(known, m.equal) }
			warnings = append(warnings, after.Tree.describe(r.String(), misreadScalars(content), isNew, showSecrets)...)
		}
	}
	// How the cluster's values were typed is not known, and 1.1 to 1.10 is an edit that changes nothing.
	isNew := func(m misread) bool {
		return !m.isIn(before.Tree) || versionKey.MatchString(m.at.String())
	}
	for _, manifest := range after.Manifests {
		warnings = append(warnings, after.Tree.describe(Inline, misreadScalars(manifest, "spec", "values"), isNew, showSecrets)...)
	}
	return warnings
}

func (d Draft) contentOf(ref meta.ValuesReference) (content string, found bool) {
	if d.Release == nil {
		return "", false
	}
	i := slices.Index(d.Release.ValuesFrom, ref)
	if i < 0 {
		return "", false
	}
	return d.Sources[i].Last.Content.Reveal(), true
}

func misreadAtPath(ref meta.ValuesReference, r source.Reading) []string {
	const cure = "set literal: true to keep it whole (helm-controller 1.6 or later)"
	content := strings.TrimSpace(r.Last.Content.Reveal())
	switch {
	case !ref.Literal && strings.HasPrefix(content, "{") && json.Valid([]byte(content)):
		return []string{fmt.Sprintf("%s is JSON, which becomes a list at the targetPath %s; %s", r.Use, text.Name(ref.TargetPath), cure)}
	case IsCut(ref, r.Last.Content):
		return []string{fmt.Sprintf("%s is cut at a comma on its way to the targetPath %s; %s", r.Use, text.Name(ref.TargetPath), cure)}
	}
	return nil
}

// laterDocuments returns the lines of all documents but the first, without comments.
func laterDocuments(content string) string {
	var later strings.Builder
	begun, ended := false, false
	for line := range strings.Lines(content) {
		trimmed := strings.TrimSpace(line)
		switch {
		case trimmed == "" || trimmed[0] == '#' || line[0] == '%':
		case separator.MatchString(line):
			begun, ended = true, begun
		case ended:
			later.WriteString(strings.TrimRight(line, " \r\n") + "\n")
		default:
			begun = true
		}
	}
	return later.String()
}

// misread is a scalar without quotes that YAML or Helm makes something else of.
type misread struct {
	at    path
	spelt string
	read  any
}

func (m misread) equal(other misread) bool {
	return m.spelt == other.spelt && slices.Equal(m.at, other.at)
}

// isIn reports whether the merged values have what was read, at its path.
func (m misread) isIn(t *Tree) bool {
	leaf, has := At(*t.root, m.at)
	return has && same(leaf, m.read)
}

// readOtherwise returns what is made of a scalar without quotes, if that is not as it is spelt.
func readOtherwise(n *yamlv3.Node) (read any, differs bool) {
	unquoted := n.Kind == yamlv3.ScalarNode && n.Style == 0
	if !unquoted || !changeable.MatchString(n.Value) || smallNumber.MatchString(n.Value) {
		return nil, false
	}
	err := yaml.Unmarshal([]byte(n.Value), &read)
	return read, err == nil && fmt.Sprint(read) != n.Value
}

// misreadScalars finds them in the first document, below some keys.
func misreadScalars(document string, below ...string) (found []misread) {
	var root yamlv3.Node // decoding into a Node does not expand aliases
	err := yamlv3.Unmarshal([]byte(document), &root)
	if err != nil || len(root.Content) == 0 {
		return nil
	}
	var walk func(n *yamlv3.Node, at path, skip []string)
	walk = func(n *yamlv3.Node, at path, skip []string) {
		read, differs := readOtherwise(n)
		if differs && len(at) > 0 {
			found = append(found, misread{at, n.Value, read})
		}
		for i, child := range n.Content {
			isValue := n.Kind == yamlv3.MappingNode && i%2 == 1
			switch {
			case isValue && len(skip) == 0:
				walk(child, at.then(n.Content[i-1].Value), nil)
			case isValue && n.Content[i-1].Value == skip[0]:
				walk(child, at, skip[1:])
			case n.Kind == yamlv3.SequenceNode && len(skip) == 0:
				walk(child, at.then(i), nil)
			}
		}
	}
	walk(root.Content[0], nil, below)
	return found
}

// describe words the new misreadings of one origin that reach the merged values.
func (t *Tree) describe(origin string, found []misread, isNew func(misread) bool, showSecrets bool) (warnings []string) {
	const most = 20
	for _, m := range found {
		if len(warnings) == most || !m.isIn(t) || !isNew(m) {
			continue
		}
		what := fmt.Sprintf("%s is read as %v; quote it", m.spelt, m.read)
		leaf, _ := At(*t.root, m.at)
		from := t.originOf(m.at, leaf)
		mayBeSecret := t.hides(from, leaf) || t.hides(from, m.spelt) || from.origin != origin
		if mayBeSecret && !showSecrets {
			what = "it is not read as it is spelt; quote it"
		}
		warnings = append(warnings, fmt.Sprintf("%s in %s: %s if it is text", text.Spell(pathName(m.at, showSecrets, t), ""), origin, what))
	}
	return warnings
}
