package kustomize

import (
	"cmp"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/values-watcher/values-watcher/internal/flux/text"
)

// kustomize quotes whole patches, objects and lines in its errors, and any of them may hold a Secret.
// So only those parts of an error are shown that are known to hold no more than names and paths.

const maxFailure = 400

// causes are such parts. Of those that an error has, the first here is shown.
var causes = []struct {
	pattern *regexp.Regexp
	// inFile means that it is about the file that was read last, and not about a kustomization.
	inFile bool
}{
	{regexp.MustCompile(`invalid Kustomization: (json: (unknown field "[\w.-]+"|cannot unmarshal \w+ into Go [\w .]+))?`), true},
	{regexp.MustCompile(`line \d+: (mapping )?key "[\w.-]+" already (defined|set)`), true},
	{regexp.MustCompile(`unable to parse SM or JSON patch|must specify a target for JSON patch|invalid literal source|illegally repeats the key`), false},
	{regexp.MustCompile(`yaml: (line \d+: )?(did not find|could not find|found|mapping|block|control characters|invalid leading|invalid trailing)[a-z ]*(File|'.'( or '.')?)?`), true},
	{regexp.MustCompile(`missing (Resource metadata|metadata\.name|kind|apiVersion)|yaml: unknown anchor|MalformedYAMLError|wrong node kind|` + errExplodes.Error()), true},
	{regexp.MustCompile(`\S+ is outside the repository|open \S+: (no such file or directory|file does not exist)|component path '[^']*' must be local and relative`), false},
	{regexp.MustCompile(`may not add resource with an already registered id: [^\s']+|namespace transformation produces ID conflict`), false},
	{regexp.MustCompile(`no resource matches strategic merge patch "[^\s"]+"|failed to find unique target for patch \S+`), false},
	{regexp.MustCompile(`\w+ operation does not apply: doc is missing [\w ]+: [^\s:]+|[Uu]nable to remove nonexistent key: [^\s:]+|testing value \S+ failed|invalid index referenced`), false},
	{regexp.MustCompile(`does not exist; cannot merge or replace|exists; behavior must be merge or replace|is not a valid key name|invalid utf8 bytes`), false},
	{regexp.MustCompile(`nothing selected by \S+|unable to find (or create )?field "[^\s"]+" in replacement target|fieldPath \S+ is missing for replacement source`), false},
	{regexp.MustCompile(`unable to find one of .* in directory '[^']*'|Found multiple kustomization files|kustomization\.yaml is empty|cycle detected`), false},
	{regexp.MustCompile(`expected kind (!= )?'Component' for path '[^']*'|kind should be Kustomization or Component|apiVersion for \w+ should be \S+`), false},
	{regexp.MustCompile(`external plugins disabled|must specify --enable-helm|kustomize cannot handle it`), false},
}

var (
	// level finds each folder that kustomize was in when it failed, and scanned the file at which Flux's search of a folder has.
	level   = regexp.MustCompile(`recursed (?:accumulation of|merging from) (?:path|component) '([^']*)'`)
	scanned = regexp.MustCompile(`failed to decode Kubernetes YAML from (.*?): `)
	// aboutAFile fits the errors that no remote base can have caused.
	aboutAFile = regexp.MustCompile(`MalformedYAMLError|no such file|file does not exist|outside the repository|invalid Kustomization|failed to decode Kubernetes YAML`)
)

// explain returns the file at which the build of a folder has failed, and the cause.
func explain(err error, folder string, files *recorder) string {
	message := err.Error()
	for _, match := range level.FindAllStringSubmatch(message, -1) {
		folder = match[1]
	}
	place, cause := cmp.Or(files.kustomizationIn(folder), folder), "kustomize refuses it; its own words may quote a Secret, and kustomize build shows them"
	for _, known := range causes {
		if found := known.pattern.FindString(message); found != "" {
			cause = strings.TrimSuffix(strings.TrimSuffix(found, ": "), " in File")
			if known.inFile {
				place = cmp.Or(files.last, place)
			}
			break
		}
	}
	if match := scanned.FindStringSubmatch(message); match != nil {
		place, cause = match[1], "it is no Kubernetes manifest ("+cause+")"
	}
	line := strings.NewReplacer(files.top+string(filepath.Separator), "", files.top, ".").Replace(place + ": " + cause)
	return text.ShortenMiddle(text.Line(line), maxFailure)
}
