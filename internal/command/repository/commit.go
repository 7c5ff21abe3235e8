package repository

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/fluxcd/pkg/sourceignore"
	"github.com/fluxcd/pkg/sourceignore/gitignore"

	"github.com/values-watcher/values-watcher/internal/command/once"
)

// Commit is the files of a repository at one time. It is safe for concurrent use.
type Commit struct {
	repository *Repository
	files      map[string]*file
	size       int64
	// submodules has the commit of each, by its folder.
	submodules map[string]string
	artifacts  once.Map[string, *Artifact]
}

type file struct {
	// name is its path in the repository, which an artifact may change.
	name    string
	content []byte
	sum     [sha256.Size]byte
}

func newCommit(r *Repository) *Commit {
	return &Commit{repository: r, files: map[string]*file{}, submodules: map[string]string{}}
}

func (c *Commit) add(name string, size int64, read func() ([]byte, error)) error {
	c.size += size
	if c.size > maxCommit {
		return errTooLarge
	}
	content, err := read()
	c.files[name] = &file{name, content, sha256.Sum256(content)}
	return err
}

// Clean returns a path below the top of a source, as Flux reads it: ".." cannot leave that, and the top itself is "".
func Clean(name string) string { return path.Clean("/" + name)[1:] }

// isBelow reports whether a path is a folder, or lies in it.
func isBelow(name, folder string) bool {
	rest, found := strings.CutPrefix(name, folder)
	endsAtAName := folder == "" || rest == "" || rest[0] == '/'
	return found && endsAtAName
}

// Has reports whether the commit has a file in a folder.
func (c *Commit) Has(folder string) bool {
	for name := range c.files {
		if isBelow(name, folder) {
			return true
		}
	}
	return false
}

// Changed lists the files that differ from those of another commit, or are in only one.
func (c *Commit) Changed(other *Commit) (names []string) {
	for name, f := range c.files {
		old := other.files[name]
		if old == nil || old.sum != f.sum {
			names = append(names, name)
		}
	}
	for name := range other.files {
		if c.files[name] == nil {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return names
}

// Checkout is what a GitRepository's spec says of the files that it serves.
type Checkout struct {
	Ignore            string   `json:"ignore"`
	SparseCheckout    []string `json:"sparseCheckout"`
	RecurseSubmodules bool     `json:"recurseSubmodules"`
	Include           []struct {
		Repository struct {
			Name string `json:"name"`
		} `json:"repository"`
		FromPath string `json:"fromPath"`
		ToPath   string `json:"toPath"`
	} `json:"include"`
}

// Serve returns the artifact that a source of the commit has.
func (c *Commit) Serve(as Checkout) *Artifact {
	return c.artifacts.Get(fmt.Sprintf("%#v", as), func() *Artifact {
		files, foreign := maps.Clone(c.files), map[string]string{}
		if len(as.SparseCheckout) > 0 {
			maps.DeleteFunc(files, func(name string, _ *file) bool {
				return !slices.ContainsFunc(as.SparseCheckout, func(folder string) bool { return isBelow(name, Clean(folder)) })
			})
		}
		if as.RecurseSubmodules {
			maps.Copy(foreign, c.submodules)
		}
		for _, other := range as.Include {
			foreign[Clean(cmp.Or(other.ToPath, other.Repository.Name))] = other.Repository.Name + " " + other.FromPath
		}
		return c.newArtifact(files, foreign, ignoring(files, as.Ignore))
	})
}

// ignoring returns what source-controller leaves out, by the .sourceignore files and the source's own rules.
func ignoring(files map[string]*file, rules string) gitignore.Matcher {
	var lists []string
	for name := range files {
		if path.Base(name) == sourceignore.IgnoreFile {
			lists = append(lists, name)
		}
	}
	slices.SortFunc(lists, func(a, b string) int { return len(a) - len(b) }) // the rules of a folder win over its parent's
	var patterns []gitignore.Pattern
	for _, name := range lists {
		folders := strings.Split(name, "/")
		patterns = append(patterns, sourceignore.ReadPatterns(bytes.NewReader(files[name].content), folders[:len(folders)-1])...)
	}
	patterns = append(patterns, sourceignore.ReadPatterns(strings.NewReader(rules), nil)...)
	if len(patterns) == 0 {
		return sourceignore.NewDefaultMatcher(nil, nil)
	}
	return sourceignore.NewMatcher(append(sourceignore.VCSPatterns(nil), patterns...)) // any rule replaces Flux's defaults
}
