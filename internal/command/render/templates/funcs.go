package templates

import (
	"encoding/json"
	"strings"
	"text/template"

	"github.com/Masterminds/sprig/v3"
	"sigs.k8s.io/yaml"

	"github.com/values-watcher/values-watcher/internal/command/once"
)

// maxEncoded bounds the texts whose conversions between YAML and JSON are remembered, in bytes.
const maxEncoded = 1 << 20

// encodings remembers conversions, since each rendering of a chart makes mostly the same.
type encodings struct{ toYAML, toJSON once.Memo[[]byte] }

// helmFuncs returns Sprig's functions, and the usual ones of those that Helm adds. Where Helm's own would hide an error, these return it.
func (e *encodings) helmFuncs() template.FuncMap {
	funcs := sprig.TxtFuncMap()
	delete(funcs, "env")
	delete(funcs, "expandenv")
	// The first three are given later.
	for name := range strings.FieldsSeq("include tpl lookup fail toToml mustToToml fromToml toYamlPretty") {
		funcs[name] = func(...any) (string, error) { return "", errLeftToHelm }
	}
	funcs["getHostByName"] = func(string) string { return "" }
	funcs["required"] = func(_ string, value any) (any, error) {
		if value == nil || value == "" {
			return nil, errLeftToHelm
		}
		return value, nil
	}
	funcs["toYaml"], funcs["mustToYaml"], funcs["toJson"] = e.yamlOf, e.yamlOf, funcs["mustToJson"]
	funcs["fromJson"] = func(text string) (map[string]any, error) { return decode([]byte(text), map[string]any{}) }
	funcs["fromJsonArray"] = func(text string) ([]any, error) { return decode([]byte(text), []any{}) }
	funcs["fromYaml"] = func(text string) (map[string]any, error) { return decodeYAML(e, text, map[string]any{}) }
	funcs["fromYamlArray"] = func(text string) ([]any, error) { return decodeYAML(e, text, []any{}) }
	return funcs
}

func (e *encodings) yamlOf(value any) (string, error) {
	asJSON, err := json.Marshal(value)
	if err != nil {
		return "", err
	}
	asYAML, err := e.toYAML.Get(string(asJSON), maxEncoded, func(string) ([]byte, error) { return yaml.JSONToYAML(asJSON) })
	return strings.TrimSuffix(string(asYAML), "\n"), err
}

// decodeYAML returns the empty value for an empty document, as Helm does.
func decodeYAML[T any](e *encodings, text string, empty T) (T, error) {
	asJSON, err := e.toJSON.Get(text, maxEncoded, func(text string) ([]byte, error) { return yaml.YAMLToJSON([]byte(text)) })
	if err != nil || string(asJSON) == "null" {
		return empty, err
	}
	return decode(asJSON, empty)
}

func decode[T any](encoded []byte, into T) (T, error) {
	err := json.Unmarshal(encoded, &into)
	return into, err
}
