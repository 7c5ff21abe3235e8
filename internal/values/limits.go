package values

import (
	"fmt"
	"strconv"
	"strings"

	yamlv2 "go.yaml.in/yaml/v2"
	yamlv3 "go.yaml.in/yaml/v3"

	"github.com/values-watcher/values-watcher/internal/release"
	"github.com/values-watcher/values-watcher/internal/source"
	"github.com/values-watcher/values-watcher/internal/text"
)

// Limit is the most referenced data of one release that is merged. What
// aliases and list indexes add to that data may be as much again.
const Limit = 4 << 20

const (
	// maxDepth bounds the encoding, whose indentation grows with the square of the depth.
	maxDepth = 200
	// What the merge allocates, roughly: for a YAML node or a list slot, and
	// for each level of its recursion into a list index.
	nodeCost  = 16
	indexCost = 1024
)

// overLimit says why merging would cost too much, or returns "".
func overLimit(rel *release.Release, view source.View, limit int) string {
	size, largest := 0, 0
	for i := range view {
		n := len(view[i].Last.Content.Reveal())
		if size += n; n > len(view[largest].Last.Content.Reveal()) {
			largest = i
		}
	}
	// Inline values cannot reach Limit, since the API server stores them in one object.
	if size > limit || len(rel.Inline) > limit {
		cause := fmt.Sprintf("the referenced values are too large: %d bytes, over the limit of %d MiB", size, limit>>20)
		if size > 0 {
			cause += fmt.Sprintf(" (the largest is %s)", view[largest].Use)
		}
		return cause
	}
	added := 0
	for i, ref := range rel.ValuesFrom {
		content, what := view[i].Last.Content.Reveal(), "list indexes"
		switch {
		case ref.TargetPath == "":
			added, what = added+aliasGrowth(content, limit), "YAML aliases"
		case ref.Literal:
			added += indexGrowth(ref.TargetPath, limit)
		default:
			added += indexGrowth(ref.TargetPath+"="+content, limit)
		}
		if added > limit {
			return fmt.Sprintf("%s is too large: its %s expand past the limit of %d MiB", view[i].Use, what, limit>>20)
		}
	}
	return ""
}

// indexGrowth bounds what Helm's --set parser allocates for an assignment. The
// value can set further paths, and each "[65000]" makes a list of that length.
func indexGrowth(assignment string, limit int) int {
	growth := 0
	for _, rest, more := strings.Cut(assignment, "["); more && growth <= limit; _, rest, more = strings.Cut(rest, "[") {
		end := strings.IndexFunc(rest, func(r rune) bool { return !strings.ContainsRune(`0123456789+-\`, r) })
		if end < 0 || rest[end] != ']' {
			continue
		}
		if index, err := strconv.Atoi(strings.ReplaceAll(rest[:end], `\`, "")); err == nil && index >= 0 {
			growth += indexCost + min(index, limit)*nodeCost
		}
	}
	return growth
}

// aliasGrowth returns how much a document grows when its aliases are written
// out, or more than limit. The YAML library counts aliased nodes but not their
// bytes, so one long string behind many aliases passes it.
func aliasGrowth(document string, limit int) int {
	if !strings.Contains(document, "*") || !strings.Contains(document, "&") {
		return 0
	}
	var root yamlv3.Node
	if yamlv3.Unmarshal([]byte(document), &root) != nil {
		if yamlv2.Unmarshal([]byte(document), &syntaxOnly{}) != nil {
			return 0 // the merge stops at the same error, and reports it
		}
		return limit + 1 // Flux's parser would expand what we cannot measure
	}
	growth := 0
	anchored := map[*yamlv3.Node]int{}
	var size func(*yamlv3.Node) int
	size = func(n *yamlv3.Node) int {
		if n.Kind == yamlv3.AliasNode {
			growth = min(growth+anchored[n.Alias], limit+1)
			return anchored[n.Alias]
		}
		total := nodeCost + len(n.Value)
		for _, child := range n.Content {
			total = min(total+size(child), limit+1)
		}
		if n.Anchor != "" {
			anchored[n] = total
		}
		return total
	}
	size(&root)
	return growth
}

// syntaxOnly has a document parsed and nothing of it built.
type syntaxOnly struct{}

func (*syntaxOnly) UnmarshalYAML(func(any) error) error { return nil }

func deeperThan(value any, depth int) bool {
	switch v := value.(type) {
	case map[string]any:
		for _, child := range v {
			if depth == 0 || deeperThan(child, depth-1) {
				return true
			}
		}
	case []any:
		for _, child := range v {
			if depth == 0 || deeperThan(child, depth-1) {
				return true
			}
		}
	}
	return false
}

func names(view source.View) string {
	if len(view) == 0 {
		return "spec.values"
	}
	return text.List(view.Names())
}
