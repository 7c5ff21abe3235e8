package objects

import (
	"maps"
	"slices"
	"strings"
	"unicode"

	"go.yaml.in/yaml/v3"
	"k8s.io/apimachinery/pkg/util/json"
	"sigs.k8s.io/kustomize/api/provider"
	"sigs.k8s.io/kustomize/api/resource"

	"github.com/values-watcher/values-watcher/internal/command/render/memo"
)

// maxRemembered bounds the YAML whose fields a Parser remembers, in bytes.
const maxRemembered = 4 << 20

var factory = provider.NewDefaultDepProvider().GetResourceFactory()

// Parser reads objects. Two renderings of a chart are mostly the same text, so it reads each
// top-level field of a document alone, and remembers it. The zero value is ready. It is not safe for concurrent use.
type Parser struct{ fields memo.Memo[map[string]any] }

// FileError is the output of a template that is not a list of objects. Err may quote values.
type FileError struct {
	File string
	Err  error
}

func (e *FileError) Error() string { return e.File + ": " + e.Err.Error() }

// Parse reads the outputs of templates as kustomize does, through which helm-controller passes every release.
// That decides some cases: a key that is there twice is an error, and an unquoted "yes" is a text.
func (p *Parser) Parse(files map[string]string, hooks Strategy) (all []*Object, err error) {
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

// documentsOf splits a file where Helm does: at each line that begins with three dashes. Helm's own function is a slow regular expression.
func documentsOf(file string) (documents []string) {
	for document := range strings.SplitSeq(strings.TrimPrefix(strings.TrimSpace(file), "---"), "\n---") {
		if document = strings.TrimSpace(document); document != "" {
			documents = append(documents, document+"\n")
		}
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
		if at > 0 && unicode.IsLetter(rune(line[0])) {
			sections, start = append(sections, document[start:at]), at
		}
		at += len(line)
	}
	return append(sections, document[start:])
}

// ordinary returns the object that some sections make, or nil if there is anything unusual about them.
func (p *Parser) ordinary(sections []string) *Object {
	o := &Object{}
	o.Object = map[string]any{}
	for _, section := range sections {
		fields, err := p.fields.Get(section, maxRemembered, decodeSection)
		want := len(o.Object) + len(fields)
		if maps.Copy(o.Object, fields); err != nil || len(o.Object) < want {
			return nil
		}
	}
	if o.GetKind() == "" || o.GetName() == "" || strings.HasSuffix(o.GetKind(), "List") {
		return nil
	}
	return o
}

func decodeSection(section string) (fields map[string]any, err error) {
	if err := yaml.Unmarshal([]byte(section), &fields); err != nil {
		return nil, err
	}
	_, err = asJSON(fields)
	return fields, err
}

// asJSON gives the leaves of a node the types that they have after a way through JSON. It changes the node.
func asJSON(node any) (_ any, err error) {
	switch node := node.(type) {
	case nil, string, bool:
	case int:
		return int64(node), nil
	case map[string]any:
		for key, below := range node {
			if node[key], err = asJSON(below); err != nil {
				return nil, err
			}
		}
	case []any:
		for i, below := range node {
			if node[i], err = asJSON(below); err != nil {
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
