package values

import (
	"errors"
	"strconv"
	"strings"

	yamlv2 "go.yaml.in/yaml/v2"
	yamlv3 "go.yaml.in/yaml/v3"
)

// What merged values hold in memory, roughly, in bytes. BenchmarkPeakHeap
// measures the costliest input that these let through.
const (
	textCost  = 3   // a byte of a source
	entryCost = 128 // a key with its value, or a list item
	mapCost   = 384 // a map, besides its entries
	// aliasedTextCost is for a byte behind an alias, which may grow sixfold on its way through JSON.
	aliasedTextCost = 16
	// indexCost is for one level of the --set parser's recursion into a list.
	indexCost = 1024
	// commentCost is held only by the parser that measures aliases.
	commentCost = 512
)

// documentCost bounds the cost of a YAML document without parsing it: a
// megabyte of "{a},{a}," takes hundreds. Every entry and every map needs
// one of YAML's indicators. Those in comments and strings are counted too.
func documentCost(document string) int {
	cost := len(document) * textCost
	// A %TAG directive's prefix is copied into every tag. UTF-16 has a zero in each of its letters.
	ascii := strings.ReplaceAll(document, "\x00", "")
	if strings.Contains(ascii, "%TAG ") || strings.Contains(ascii, "%TAG\t") {
		cost += strings.Count(document, "!") * len(document)
	}
	mapMayBegin := true
	for i := range len(document) {
		switch c, rest := document[i], document[i+1:]; {
		case c == '{', c == '?':
			cost, mapMayBegin = cost+entryCost+mapCost, c == '?'
		case c == '[', c == ',', c == '-' && !printableFirst(rest):
			cost, mapMayBegin = cost+entryCost, true
		case c == ':':
			cost += entryCost
			if mapMayBegin {
				cost += mapCost
			}
			// A value that starts on its key's line is not a block map.
			value := strings.TrimLeft(rest, " ")
			mapMayBegin = !printableFirst(value) || strings.ContainsAny(value[:1], "#&!")
		}
	}
	return cost
}

// printableFirst is false for whatever may be a space or a line break, in UTF-16 too.
func printableFirst(s string) bool { return s != "" && s[0] > ' ' && s[0] < 0x7f }

// assignmentCost bounds what Helm's --set parser allocates. The value can set
// further paths: each dot may make a map, and each "[65000]" a list of that length.
func assignmentCost(assignment string, budget int) int {
	cost := len(assignment)*textCost + strings.Count(assignment, ",")*entryCost + strings.Count(assignment, ".")*(entryCost+mapCost)
	for _, rest, more := strings.Cut(assignment, "["); more && cost <= budget; _, rest, more = strings.Cut(rest, "[") {
		end := strings.IndexFunc(rest, func(r rune) bool { return !strings.ContainsRune(`0123456789+-\`, r) })
		if end < 0 || rest[end] != ']' {
			continue
		}
		if index, err := strconv.Atoi(strings.ReplaceAll(rest[:end], `\`, "")); err == nil && index >= 0 {
			cost += indexCost + min(index, budget/entryCost)*entryCost
		}
	}
	return cost
}

// aliasCost returns what writing out a document's aliases adds, or the whole
// budget. The YAML library counts aliased nodes but neither their bytes nor
// their depth, so one long string behind many aliases passes it.
func aliasCost(document string, budget int) int {
	if !strings.Contains(document, "*") || !strings.Contains(document, "&") {
		return 0
	}
	if strings.Count(document, "#")*commentCost > budget/2 {
		return budget
	}
	var root yamlv3.Node
	if yamlv3.Unmarshal([]byte(document), &root) != nil {
		err := yamlv2.Unmarshal([]byte(document), &syntaxOnly{})
		_, parsed := errors.AsType[*yamlv2.TypeError](err)
		if err != nil && !parsed {
			return 0 // the merge stops at the same error, and reports it
		}
		return budget // Flux's parser would expand what we cannot measure
	}
	type extent struct{ cost, depth int }
	added := 0
	anchored := map[*yamlv3.Node]extent{}
	var measure func(*yamlv3.Node) extent
	measure = func(n *yamlv3.Node) extent {
		if n.Kind == yamlv3.AliasNode {
			target := anchored[n.Alias]
			added = min(added+target.cost, budget)
			if target.depth > maxDepth {
				added = budget
			}
			return target
		}
		e := extent{cost: entryCost + len(n.Value)*aliasedTextCost}
		if n.Kind == yamlv3.MappingNode {
			e.cost += mapCost
		}
		for _, child := range n.Content {
			c := measure(child)
			e = extent{min(e.cost+c.cost, budget), max(e.depth, c.depth+1)}
		}
		if n.Anchor != "" {
			anchored[n] = e
		}
		return e
	}
	measure(&root)
	return added
}

// syntaxOnly has a document parsed and nothing of it built.
type syntaxOnly struct{}

func (*syntaxOnly) UnmarshalYAML(func(any) error) error { return nil }
