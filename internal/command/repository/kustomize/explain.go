package kustomize

import (
	"cmp"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/values-watcher/values-watcher/internal/flux/text"
)

const maxFailure = 400

var (
	// steps are the words with which kustomize says, for each folder on its way, that something further down has failed.
	steps = regexp.MustCompile(`(?s)^.*(?:recursed accumulation of (?:path|component) '[^']*': |accumulating (?:resources|components): )`)
	// asFile is the first half of an error about an entry that is neither a sound file nor a folder.
	asFile = regexp.MustCompile(`(?s)^accumulation err='(?:accumulating|merging) resources from '([^']*)': (.*)': (?:must build at directory|new root|security)`)
	// content finds where an error begins to quote a manifest, a patch or a line of a file, any of which may hold a Secret.
	content = regexp.MustCompile("(?s)(?:\\[patch: |\\[noKind|from \\[|in object|map\\[|\\{|`|\"[^\"]*(?:\\\\n|[ =]|\\n)|is not a valid key|invalid utf8|node contents|value: ).*$")
	// aboutAFile fits the errors that no remote base can have caused.
	aboutAFile = regexp.MustCompile(`MalformedYAMLError|no such file|does not exist|outside the repository|invalid Kustomization|failed to decode Kubernetes YAML`)
)

func isAboutAFile(err error) bool { return aboutAFile.MatchString(err.Error()) }

// explain returns the file at which a build has failed, and the cause, without any content of a file.
func explain(err error, files *recorder) string {
	cause, file := steps.ReplaceAllString(err.Error(), ""), cmp.Or(files.last, files.lastKustomization)
	if match := asFile.FindStringSubmatch(cause); match != nil {
		cause = match[2]
	}
	if strings.Contains(cause, "no such file") || strings.Contains(cause, errOutside{}.Error()) {
		file = files.lastKustomization
	}
	cause = strings.TrimRight(content.ReplaceAllString(cause, ""), " :[")
	if file != "" && !strings.Contains(cause, file) {
		cause = file + ": " + cause
	}
	return text.ShortenMiddle(text.Line(strings.ReplaceAll(cause, files.top+string(filepath.Separator), "")), maxFailure)
}
