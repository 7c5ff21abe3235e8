package values

import (
	"regexp"
	"slices"
	"strings"
	"sync"

	"sigs.k8s.io/yaml"

	"github.com/values-watcher/values-watcher/internal/flux/source"
)

const (
	// A variable can be cut or edited on its way, as by ${name:0:9}. So a value
	// counts as a Secret's if the two share a piece of this length.
	sharedPiece = 8
	// minPart is the length from which a value counts as a Secret's for being a part of it.
	minPart = 4
	// minInsideKey is the length from which a Secret counts inside a word of a key, and not only as a whole word.
	minInsideKey = 10
)

// Substituted is what a Kustomization may have put into a ConfigMap or a HelmRelease from Secrets.
// The object does not show where its variables stood, so their texts are searched for. Nil is nothing.
type Substituted struct {
	// Unknown says why the texts are not all known, so that any value may be one. It is "" if they are.
	Unknown string
	Texts   []source.Content

	once sync.Once
	// forms holds each text in lower case, and what YAML makes of it.
	forms  []string
	pieces map[string]bool
}

// Substitutions has what may have been substituted into each origin of a release's values.
type Substitutions map[string]*Substituted

// notLookedUp stands for an object that Flux has applied, until the caller says what it has substituted.
var notLookedUp = &Substituted{Unknown: "its Kustomization was not read"}

func (s *Substituted) prepare() {
	s.pieces = map[string]bool{}
	for _, content := range s.Texts {
		secret := strings.ReplaceAll(content.Reveal(), "\n", "") // as kustomize-controller does
		s.add(secret)
		if Explodes(secret, editLimit) {
			continue
		}
		// It is put into YAML text, where 007 becomes 7 and [a, b] a list.
		var parsed any
		if err := yaml.Unmarshal([]byte(secret), &parsed); err == nil {
			eachLeaf([]any{parsed}, nil, func(_ path, leaf any) { s.add(spelling(leaf)) })
		}
	}
}

func (s *Substituted) add(form string) {
	form = strings.ToLower(strings.TrimSpace(form))
	if form == "" || slices.Contains(s.forms, form) {
		return
	}
	s.forms = append(s.forms, form)
	for at := 0; at+sharedPiece <= len(form); at++ {
		if piece := form[at : at+sharedPiece]; !strings.Contains(piece, "://") { // all URLs begin alike
			s.pieces[piece] = true
		}
	}
}

// spelling returns a leaf as text. One that is null or empty has none.
func spelling(leaf any) string {
	switch leaf := leaf.(type) {
	case string:
		return leaf
	case nil, map[string]any, []any:
		return ""
	}
	return encoded(leaf)
}

// Holds reports whether a value may have come from a Secret, as a whole or in part.
func (s *Substituted) Holds(leaf any) bool {
	return s != nil && (s.Unknown != "" || s.matches(spelling(leaf)))
}

func (s *Substituted) matches(value string) bool {
	s.once.Do(s.prepare)
	value = strings.ToLower(value)
	for at := 0; at+sharedPiece <= len(value); at++ {
		if s.pieces[value[at:at+sharedPiece]] {
			return true
		}
	}
	return slices.ContainsFunc(s.forms, func(form string) bool {
		isPart := len(value) >= minPart && strings.Contains(form, value)
		isCut := strings.HasPrefix(form, value+",") // as between braces in YAML
		return strings.Contains(value, form) || isPart || isCut
	})
}

var (
	ordinaryKey = regexp.MustCompile(`^[\w./-]+$`)
	notWord     = regexp.MustCompile(`[^a-z0-9]+`)
)

// holdsKey is Holds for a key. It asks for more, since a masked path hides what
// a change is about: the user postgres must not mask the key postgresql.
func (s *Substituted) holdsKey(key string, value any) bool {
	if s == nil {
		return false
	}
	mayBeUnknown := s.Unknown != "" && !ordinaryKey.MatchString(key)
	if value == nil && (s.matches(key) || mayBeUnknown) {
		return true
	}
	s.once.Do(s.prepare)
	key = strings.ToLower(key)
	words := func(text string) string { return " " + strings.TrimSpace(notWord.ReplaceAllString(text, " ")) + " " }
	return slices.ContainsFunc(s.forms, func(form string) bool {
		return strings.Contains(key, form) && (len(form) >= minInsideKey || strings.Contains(words(key), words(form)))
	})
}

// mayBeMistyped reports whether a key may be a value that a typo has made into one. Both
// {pw:hunter2} and {pw: a,hunter2} give a key with no value, and pw:hun: ter2 gives one with a colon.
func mayBeMistyped(key string, value any) bool { return value == nil || !ordinaryKey.MatchString(key) }
