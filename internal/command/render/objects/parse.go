package objects

import (
	"errors"
	"maps"
	"slices"
	"strings"
	"unicode"

	"go.yaml.in/yaml/v3"
	"k8s.io/apimachinery/pkg/util/json"
	"sigs.k8s.io/kustomize/api/provider"
	"sigs.k8s.io/kustomize/api/resource"

	"github.com/values-watcher/values-watcher/internal/command/once"
)

// maxRemembered bounds the YAML whose fields a Parser remembers, in bytes.
const maxRemembered = 4 << 20

var (
	factory    = provider.NewDefaultDepProvider().GetResourceFactory()
	errUnusual = errors.New("only kustomize can read it")
)

// Parser reads objects. Two renderings of a chart are mostly the same text, so it reads each
// top-level field of a document alone, and remembers it. The zero value is ready. It is not safe for concurrent use.
type Parser struct{ fields once.Memo[map[string]any] }

// FileError is the output of a template that is not a list of objects. Err may quote values.
type FileError struct {
	File string
	Err  error
}

func (e *FileError) Error() string { return e.File + ": " + e.Err.Error() }

// Parse reads the outputs of templates as kustomize does, through which helm-controller passes every release.
// That decides some cases: a key that is there twice is an error, and an unquoted "yes" is a text.
func (p *Parser) Parse(files map[string]string, hooks PostRenderStrategy) (all []*Object, err error) {
	for _, name := range slices.Sorted(maps.Keys(files)) {
		if strings.HasSuffix(name, "NOTES.txt") {
			continue
		}
		for _, document := range documentsOf(files[name]) {
			if hook := hooks.bypassing(document); hook != nil {
				all = append(all, hook)
				continue
			}
			found, err := p.read(document)
			if err != nil {
				return nil, &FileError{name, err}
			}
			all = append(all, found...)
		}
	}
	return all, nil
}

// documentsOf splits a file where Helm does, whose own function is a slow regular expression. Each document ends in one line break, as in Helm's manifest.
func documentsOf(file string) (documents []string) {
	for rest := strings.TrimPrefix(strings.TrimSpace(file), "---"); rest != ""; {
		var document string
		document, rest, _ = strings.Cut(strings.TrimSpace(rest), "\n---")
		documents = append(documents, strings.TrimSpace(document)+"\n")
	}
	return documents
}

// read returns the objects of a document. It leaves to kustomize whatever is not one ordinary object, and so every error.
func (p *Parser) read(document string) ([]*Object, error) {
	if o := p.ordinary(sectionsOf(document)); o != nil {
		return []*Object{o}, nil
	}
	resources, err := factory.SliceFromBytes([]byte(document))
	if err != nil {
		return nil, err
	}
	return objectsOf(resources)
}

// sectionsOf cuts a document before each line that begins with a letter. That is a top-level key, or else the section before it does not parse.
func sectionsOf(document string) (sections []string) {
	start, at := 0, 0
	for line := range strings.Lines(document) {
		if at > 0 && beginsWithLetter(line) {
			sections, start = append(sections, document[start:at]), at
		}
		at += len(line)
	}
	return append(sections, document[start:])
}

func beginsWithLetter(s string) bool { return unicode.IsLetter(rune(s[0])) }

// ordinary returns the object that some sections make, or nil if there is anything unusual about them.
func (p *Parser) ordinary(sections []string) *Object {
	o := &Object{}
	o.Object = map[string]any{}
	for _, section := range sections {
		fields, err := p.fields.Get(section, maxRemembered, decodeSection)
		want := len(o.Object) + len(fields)
		maps.Copy(o.Object, fields)
		if err != nil || len(o.Object) < want {
			return nil
		}
	}
	if o.GetKind() == "" || o.GetName() == "" || strings.HasSuffix(o.GetKind(), "List") {
		return nil
	}
	return o
}

// decodeSection refuses a section that would not mean the same among others: one in flow style, or that ends its document.
func decodeSection(section string) (fields map[string]any, err error) {
	var parsed yaml.Node
	if err := yaml.Unmarshal([]byte(section), &parsed); err != nil {
		return nil, err
	} else if err := parsed.Decode(&fields); err != nil {
		return nil, err
	}
	isFlowStyle, endsDocument := fields != nil && !beginsWithLetter(section), strings.Contains(section, "\n...")
	if isFlowStyle || endsDocument || hasGap(&parsed) {
		return nil, errUnusual
	}
	_, err = asJSON(fields)
	return fields, err
}

// hasGap reports whether a value is left out between braces, as in {a: }. kustomize makes an empty text of that, and not a null.
func hasGap(node *yaml.Node) bool {
	return slices.ContainsFunc(node.Content, func(below *yaml.Node) bool {
		isLeftOut := below.Tag == "!!null" && below.Value == ""
		return node.Style&yaml.FlowStyle != 0 && isLeftOut || hasGap(below)
	})
}

// asJSON gives the leaves of a node the types that they have after a way through JSON. It changes the node.
func asJSON(node any) (_ any, err error) {
	switch node := node.(type) {
	case nil, string, bool:
	case int:
		return int64(node), nil
	case map[string]any:
		for key, below := range node {
			node[key], err = asJSON(below)
			if err != nil {
				return nil, err
			}
		}
	case []any:
		for i, below := range node {
			node[i], err = asJSON(below)
			if err != nil {
				return nil, err
			}
		}
	default:
		encoded, err := json.Marshal(node)
		if err != nil {
			return nil, err
		}
		var decoded any
		err = json.Unmarshal(encoded, &decoded)
		return decoded, err
	}
	return node, nil
}

func objectsOf(resources []*resource.Resource) (all []*Object, err error) {
	for _, r := range resources {
		o := &Object{}
		encoded, err := r.MarshalJSON()
		if err == nil {
			err = json.Unmarshal(encoded, &o.Object)
		}
		if err != nil {
			return nil, err
		}
		all = append(all, o)
	}
	return all, nil
}
