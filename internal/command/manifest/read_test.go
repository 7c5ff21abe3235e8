package manifest

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"github.com/values-watcher/values-watcher/internal/flux/source"
)

const (
	clean    = "apiVersion: v1\nkind: Secret\nmetadata:\n  name: db\nstringData:\n  k: |\n    a: 1\n"
	asJSON   = `{"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "db"}, "data": {"k": "YTogMQo="}}`
	password = "hunter2"
)

var db = RefOf(source.ID{Kind: source.Secret, Namespace: "apps", Name: "db"})

func read(input string) (*Set, error) { return Read([]string{"-"}, strings.NewReader(input), "apps") }

func TestAManifestReadsTheSameHoweverItIsSaved(t *testing.T) {
	utf16, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(clean)
	for name, input := range map[string]string{
		"clean": clean, "a BOM": "\ufeff" + clean, "CRLF": strings.ReplaceAll(clean, "\n", "\r\n"), "UTF-16": utf16,
		"CR": strings.ReplaceAll("kind: Pod\n---\n"+clean, "\n", "\r"), "twice alike": clean + "---\n" + clean,
		"JSON": asJSON, "JSON with tabs": strings.ReplaceAll(asJSON, ", ", ",\n\t"), "a JSON stream": `{"kind": "Pod"}` + asJSON, "a JSON array": "[" + asJSON + "]",
		"empty documents":      "---\n# none\n---\n\n--- # next\n" + clean + "...\n---\n",
		"other kinds":          "replicas: 2\n---\n- a\n---\ntext\n---\n{apiVersion: other.io/v1, kind: Secret, data: 1}\n---\n" + clean,
		"a List":               `{apiVersion: v1, kind: List, items: [` + asJSON + `]}`,
		"a SecretList":         `{apiVersion: v1, kind: SecretList, items: [{metadata: {name: db, namespace: apps}, data: {k: YTogMQo=}}]}`,
		"stringData over data": clean + "data: {k: eA==}\n",
		"wrapped base64":       "{apiVersion: v1, kind: Secret, metadata: {name: db}, data: {k: \"YTog\\nMQo=\\n\"}}",
	} {
		if set, err := read(input); err != nil || len(set.Objects) != 1 || set.Objects[db].Source.Data["k"] != "a: 1\n" {
			t.Errorf("%s: got %+v, %v", name, set, err)
		}
	}
}

func TestABadManifestGivesItsPlaceAndCauseAndNoContent(t *testing.T) {
	const head = "# first\n---\nkind: Pod\n---\n\napiVersion: v1\nkind: Secret\nmetadata: {name: db}\n"
	for input, want := range map[string]string{
		"# nothing\n":                                                       "holds no manifest",
		head + "stringData:\n\tk: hunter2\n":                                "standard input is invalid YAML at line 10: it is indented with a tab",
		head + "stringData: {k: *hunter2}\n":                                "at line 9: an alias has no anchor",
		head + "data: {k: hunter2!}\n":                                      "standard input, line 6: Secret db: data.k is not base64",
		head + "stringData: {k: 80}\n":                                      "stringData.k must be a string",
		head + "stringData: hunter2\n":                                      "stringData must be a mapping",
		head + "--- hunter2\n":                                              "a --- after line",
		clean + "---\n" + head:                                              "also at standard input, line 1",
		"{apiVersion: V1, kind: Secret}":                                    "or a wrong one",
		"{apiVersion: v1, kind: configmap}":                                 "did you mean ConfigMap?",
		"{apiVersion: kustomize.toolkit.fluxcd.io/v1, kind: KUSTOMIZATION}": "did you mean Kustomization?",
		head + "stringData: {k:hunter2}\n":                                  "a colon needs a space",
		"kind: Secret\n":                                                    "has no apiVersion",
		"{apiVersion: v1, kind: ConfigMap}":                                 "metadata.name",
		"{\"kind\": \"Secret\",\n\"hunter2":                                 "line 2",
		"{apiVersion: helm.toolkit.fluxcd.io/v2, kind: HelmRelease, metadata: {name: web}}":    "if it is a patch",
		"a: &a " + strings.Repeat("x", 1<<20) + "\nb: [" + strings.Repeat("*a,", 2000) + "*a]": "too large to parse",
	} {
		if _, err := read(input); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), password) {
			t.Errorf("%.200q: got %v, want %q", input, err, want)
		}
	}
}

type endless struct{}

func (endless) Read(p []byte) (int, error) { return len(p), nil }

func TestEndlessInputIsRefused(t *testing.T) {
	if _, err := Read([]string{"-"}, io.Reader(endless{}), "apps"); err == nil || !strings.Contains(err.Error(), "larger than 64 MiB") {
		t.Errorf("got %v", err)
	}
}

func TestWhatFluxWouldDecryptOrSubstituteIsUnchecked(t *testing.T) {
	for fields, want := range map[string]string{
		"}, data: {k: 'ENC[AES256_GCM,data:x]'}": Encrypted,
		"}, data: {k: RU5DW0FFUzI1Nl9HQ00sZA==}": Encrypted,
		"}, stringData: {k: 'a: ${B:=c}'}":       Substituted,
		"}, data: {k: '${B}'}":                   Substituted,
		"}, data: {k: JHtCfQ==}":                 "",
		"}, stringData: {k: 'a: $B'}":            "",
		"}, data: {k: KipTT1BTKio=}":             Encrypted,
		", labels: {" + KustomizeGroup + "/substitute: disabled}}, stringData: {k: '${B}'}": "",
	} {
		set, err := read(fmt.Sprintf("{apiVersion: v1, kind: Secret, metadata: {name: db%s}", fields))
		if err != nil || set.Objects[db].Source.Unchecked["k"] != want {
			t.Errorf("%s: got %+v, %v", fields, set, err)
		}
	}
}

func TestADirectoryIsReadWithAllBelowIt(t *testing.T) {
	dir := t.TempDir()
	for name, content := range map[string]string{"a/b/db.YML": clean, "README.md": "\t:", ".git/x.yaml": "\t:", "kustomization.yaml": "resources: []"} {
		path := filepath.Join(dir, name)
		if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, []byte(content), 0o600)); err != nil {
			t.Fatal(err)
		}
	}
	if set, err := Read([]string{dir}, nil, "apps"); err != nil || set.Objects[db] == nil || !strings.Contains(fmt.Sprint(set.Notes), "kustomize build") {
		t.Errorf("got %+v, %v", set, err)
	}
}
