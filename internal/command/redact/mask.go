package redact

import (
	"encoding/base64"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"go.yaml.in/yaml/v3"

	"github.com/values-watcher/values-watcher/internal/flux/source"
)

const (
	redacted = "[redacted]"
	// window is the shortest piece of a longer string that is recognised. Charts
	// cut, escape and embed values, so a message seldom holds one whole.
	window = 8
	// minInside is the shortest string that is recognised inside a word.
	minInside = 4
)

var (
	// helmPreamble is helm-controller's own opening, which holds no values.
	helmPreamble = regexp.MustCompile(`^Helm \w+ failed for release [a-z0-9./-]+ with chart [\w.-]+@[\w.+-]+: `)
	// commonKeys are Kubernetes' own words. As keys in a Secret's YAML they tell nothing.
	commonKeys = strings.Fields("name namespace metadata spec data value values type kind key labels annotations image port template")
)

// secret is one key of a Secret.
type secret struct {
	content source.Content
	// single means that it is used as one value, even if it reads as a YAML mapping.
	single bool
	// parsed is what Flux makes of it, which can differ: it drops a backslash, and splits at a comma.
	parsed []source.Content
}

// redact replaces whatever in a message may have come from the secrets, and is not public anyway.
func redact(message string, secrets []secret, public ...string) string {
	preamble := helmPreamble.FindString(message)
	m := newMask(message[len(preamble):])
	for _, name := range public {
		m.forget(name)
	}
	for _, s := range secrets {
		content := s.content.Reveal() //nolint:forbidigo // to hide it
		var document yaml.Node        // decoding into a Node does not expand aliases
		err := yaml.Unmarshal([]byte(content), &document)
		mapping := err == nil && len(document.Content) == 1 && document.Content[0].Kind == yaml.MappingNode
		if mapping && !s.single {
			m.hidePieces(content)
			m.hideEncoded(content)
		} else {
			m.hideValue(content)
		}
		m.hideNode(&document, false)
		for _, piece := range s.parsed {
			m.hideValue(piece.Reveal()) //nolint:forbidigo // to hide it
		}
	}
	m.showPublic(public)
	return preamble + m.String()
}

// mask marks the bytes of a message that are to be hidden. Letter case is ignored.
type mask struct {
	message, folded string
	hidden          []bool
	// windows and words give the offsets of the message's pieces and words, until they are hidden.
	windows, words map[string][]int
}

func newMask(message string) *mask {
	m := &mask{message: message, folded: fold(message), hidden: make([]bool, len(message)), windows: map[string][]int{}, words: map[string][]int{}}
	for at := 0; at+window <= len(message); at++ {
		piece := m.folded[at : at+window]
		m.windows[piece] = append(m.windows[piece], at)
	}
	eachWord(m.folded, func(word string, at int) { m.words[word] = append(m.words[word], at) })
	return m
}

func (m *mask) hideNode(n *yaml.Node, isKey bool) {
	if n.Kind == yaml.ScalarNode && (!isKey || !slices.Contains(commonKeys, n.Value)) {
		m.hideValue(n.Value)
		var number float64
		err := n.Decode(&number)
		if err == nil && n.ShortTag() != "!!null" { // Helm holds every number as a float
			m.hideText(fmt.Sprint(number))
		}
	}
	for i, child := range n.Content {
		m.hideNode(child, n.Kind == yaml.MappingNode && i%2 == 0)
	}
}

// hideValue hides a value in the forms that a chart or an error commonly gives it.
func (m *mask) hideValue(value string) {
	m.hideText(value)
	m.hideEncoded(value)
	quoted := strconv.Quote(value)
	if len(quoted) > len(value)+2 {
		m.hideWhole(quoted[1 : len(quoted)-1])
	}
	decoded, err := base64.StdEncoding.DecodeString(value)
	if err == nil && utf8.Valid(decoded) {
		m.hideText(string(decoded))
	}
}

// hideEncoded hides a value's base64, at each of the three offsets it can have in a longer text.
func (m *mask) hideEncoded(value string) {
	m.hideWhole(base64.RawStdEncoding.EncodeToString([]byte(value)))
	for skip := 0; skip < 3 && skip < len(value); skip++ {
		rest := value[skip:]
		m.hideWhole(base64.RawStdEncoding.EncodeToString([]byte(rest[:len(rest)/3*3])))
	}
}

func (m *mask) hideText(value string) {
	m.hideWhole(strings.TrimSpace(value))
	eachWord(fold(value), func(word string, _ int) { m.take(m.words, word) })
}

func (m *mask) hideWhole(value string) {
	if len(value) >= window {
		m.hidePieces(value)
		return
	}
	value = fold(value)
	for from := 0; value != ""; from++ {
		i := strings.Index(m.folded[from:], value)
		if i < 0 {
			return
		}
		from += i
		standsAlone := !m.inWord(from) && !m.inWord(from+len(value))
		if standsAlone || len(value) >= minInside {
			m.hide(from, from+len(value))
		}
	}
}

func (m *mask) hidePieces(value string) {
	value = fold(value)
	for at := 0; at+window <= len(value); at++ {
		m.take(m.windows, value[at:at+window])
	}
}

// take hides each place where the index has piece.
func (m *mask) take(index map[string][]int, piece string) {
	if offsets, ok := index[piece]; ok {
		for _, at := range offsets {
			m.hide(at, at+len(piece))
		}
		delete(index, piece)
	}
}

// hide takes in the words at both ends, so that no stub of a value is left.
func (m *mask) hide(from, to int) {
	for m.inWord(from) && !m.hidden[from-1] {
		from--
	}
	for m.inWord(to) && !m.hidden[to] {
		to++
	}
	for at := from; at < to; at++ {
		m.hidden[at] = true
	}
}

// inWord reports whether an offset lies between two bytes of one word.
func (m *mask) inWord(at int) bool {
	inside := at > 0 && at < len(m.folded)
	return inside && isWordByte(m.folded[at-1]) && isWordByte(m.folded[at])
}

func (m *mask) String() string {
	var b strings.Builder
	for at, hidden := range m.hidden {
		atEnd := at == 0 || at == len(m.hidden)-1
		atEdge := atEnd || !m.hidden[at-1] || !m.hidden[at+1]
		if atEdge && m.message[at] == ' ' {
			m.hidden[at], hidden = false, false // or two words would be joined by a mark
		}
		if !hidden {
			b.WriteByte(m.message[at])
		} else if at == 0 || !m.hidden[at-1] {
			b.WriteString(redacted)
		}
	}
	return b.String()
}

func eachWord(folded string, visit func(word string, at int)) {
	start := 0
	for at := range len(folded) + 1 {
		if at == len(folded) || !isWordByte(folded[at]) {
			if at > start {
				visit(folded[start:at], start)
			}
			start = at + 1
		}
	}
}

func isWordByte(c byte) bool {
	return 'a' <= c && c <= 'z' || '0' <= c && c <= '9' || c >= utf8.RuneSelf
}

// fold lowers ASCII letters only, which keeps every offset.
func fold(s string) string {
	folded := []byte(s)
	for i, c := range folded {
		if 'A' <= c && c <= 'Z' {
			folded[i] = c + 'a' - 'A'
		}
	}
	return string(folded)
}
