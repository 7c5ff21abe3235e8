package repository

import (
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/values-watcher/values-watcher/internal/flux/text"
)

// Copy is one step by which an ArtifactGenerator makes an ExternalArtifact.
type Copy struct {
	// Source is what the alias in From stands for.
	Source *Artifact `json:"-"`
	// From is such as "@repo/apps/**", and To such as "@artifact/base/".
	From     string   `json:"from"`
	To       string   `json:"to"`
	Exclude  []string `json:"exclude"`
	Strategy string   `json:"strategy"`
}

// Alias returns the name by which the copy calls its source.
func (step Copy) Alias() string {
	alias, _, _ := strings.Cut(strings.TrimPrefix(step.From, "@"), "/")
	return alias
}

// Generate returns the artifact of some copies, of which the last wins. The error says why source-watcher would make none.
func (c *Commit) Generate(steps []Copy) (*Artifact, error) {
	var key strings.Builder
	for _, step := range steps {
		fmt.Fprintf(&key, "%p %q %q %q\n", step.Source, step.From, step.To, step.Exclude)
	}
	return c.artifacts.Try(key.String(), func() (*Artifact, error) {
		files := map[string]*file{}
		for _, step := range steps {
			if !strings.HasPrefix(step.To, "@artifact/") {
				return nil, fmt.Errorf("the destination %s does not begin with @artifact/", text.Name(step.To))
			}
			found := step.copyInto(files)
			if !found {
				return nil, fmt.Errorf("no file matches %s", text.Name(step.From))
			}
		}
		return c.newArtifact(files, nil, ignoring(nil, "")), nil
	})
}

// copyInto works as cp -r does, and reports whether the source has anything that From names.
func (step Copy) copyInto(files map[string]*file) (found bool) {
	_, pattern, _ := strings.Cut(step.From, "/")
	pattern, to := Clean(pattern), Clean(strings.TrimPrefix(step.To, "@artifact/"))
	fixed := pattern // the folder above the first wildcard
	for strings.ContainsAny(fixed, "*?[]") {
		fixed = folderOf(fixed)
	}
	for _, name := range step.Source.below(fixed) {
		if !doublestar.MatchUnvalidated(path.Join(strings.ReplaceAll(pattern, "**", "*"), "**"), name) {
			continue
		}
		found = true
		if !step.excludes(name, fixed) {
			files[step.destination(name, pattern, fixed, to, files)] = step.Source.files[name]
		}
	}
	return found
}

func (step Copy) destination(name, pattern, fixed, to string, files map[string]*file) string {
	isFolder := func() bool {
		for other := range files {
			if strings.HasPrefix(other, to+"/") {
				return true
			}
		}
		return to == "" || strings.HasSuffix(step.To, "/")
	}
	switch {
	case name == pattern && !isFolder():
		return to
	case fixed == pattern: // a file or a folder keeps its own name
		return path.Join(to, within(name, folderOf(fixed)))
	case pattern == fixed+"/**":
		return path.Join(to, within(name, fixed))
	}
	return path.Join(to, name)
}

// excludes reports whether a pattern of Exclude fits a file or a folder above it: as a whole, below the fixed folder, or by its last name.
func (step Copy) excludes(name, fixed string) bool {
	for ; name != ""; name = folderOf(name) {
		spellings := []string{name, within(name, fixed), path.Base(name)}
		for _, pattern := range step.Exclude {
			if slices.ContainsFunc(spellings, func(spelt string) bool { return doublestar.MatchUnvalidated(pattern, spelt) }) {
				return true
			}
		}
		if name == fixed || folderOf(name) == fixed {
			break
		}
	}
	return false
}

// within returns a path as it is seen from a folder that holds it.
func within(name, folder string) string { return strings.TrimPrefix(name, folder+"/") }
