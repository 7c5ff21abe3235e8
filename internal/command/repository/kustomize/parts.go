package kustomize

import (
	"bytes"
	"path/filepath"
	"regexp"
	"slices"

	"github.com/values-watcher/values-watcher/internal/command/manifest"
)

// kustomize compares each object with all before it, so its time grows with their square. A large folder is therefore
// built in parts, each with only some of its resources. At any sign that one part depends on another, it is built whole.

// partFiles is how many resource files a part has, and a folder with more than splitFrom is built in parts.
var partFiles, splitFrom = 50, 500

var (
	// joining finds the settings by which one object takes something from another, or gets a name that another must follow.
	joining = regexp.MustCompile(`\b(namePrefix|nameSuffix|vars|replacements|transformers|validators|allowNameChange)["']?\s*:|/metadata/name\b`)
	// hashed finds the name of a generated object without its hash, and quoted each text in JSON that is no key.
	hashed = regexp.MustCompile(`^(.+)-[a-z0-9]{10}$`)
	quoted = regexp.MustCompile(`"([\w.-]+)"[,\]}]`)
)

// entry is one line of the resources of a folder.
type entry struct{ folder, name string }

// splitter deals the resources of a folder out into parts.
type splitter struct {
	files *recorder
	sizes map[string]int
	// partOf numbers the parts from 1. It lacks the entries of folders that are split themselves, which every part has.
	partOf       map[entry]int
	parts, taken int
}

// size counts the resource files at a path.
func (s *splitter) size(name string) int {
	if size, known := s.sizes[name]; known {
		return size
	}
	s.sizes[name] = 1 // it is a file, or a cycle leads back to it
	total := 0
	for _, below := range s.files.resourcesOf(name) {
		total += s.size(filepath.Join(name, below))
	}
	s.sizes[name] = max(total, 1)
	return s.sizes[name]
}

func (s *splitter) deal(folder string, seen map[string]bool) {
	seen[folder] = true
	for _, name := range s.files.resourcesOf(folder) {
		below := filepath.Join(folder, name)
		if size := s.size(below); size <= partFiles {
			if s.parts == 0 || s.taken+size > partFiles {
				s.parts, s.taken = s.parts+1, 0
			}
			s.partOf[entry{folder, name}], s.taken = s.parts, s.taken+size
		} else if !seen[below] {
			s.deal(below, seen)
		}
	}
}

// buildInParts returns what one build of a large folder would, and reports whether it can be sure of that.
func buildInParts(folder string, files *recorder) (all []manifest.Document, ok bool) {
	s := &splitter{files: files, sizes: map[string]int{}, partOf: map[entry]int{}}
	if s.size(folder) <= splitFrom {
		return nil, false
	}
	s.deal(folder, map[string]bool{})
	defer func() { files.leavesOut = nil }()
	// Part 0 has no resources, and so shows what all parts have: the objects of the split folders' own generators and components.
	parts := make([][]builtObject, s.parts+1)
	for i := range parts {
		files.leavesOut = func(e entry) bool { return s.partOf[e] != 0 && s.partOf[e] != i }
		var err error
		parts[i], err = buildWhole(folder, files)
		if err != nil || files.joins {
			return nil, false
		}
	}
	return join(parts)
}

// join puts parts together, unless two have the same object, or one may refer to what another has generated.
func join(parts [][]builtObject) (all []manifest.Document, ok bool) {
	common, seen, generated := map[string][]byte{}, map[string]bool{}, map[string][]int{}
	for _, o := range parts[0] {
		common[o.id], all = o.JSON, append(all, o.Document)
	}
	for i := 1; i < len(parts); i++ {
		own := slices.DeleteFunc(slices.Clone(parts[i]), func(o builtObject) bool { return bytes.Equal(common[o.id], o.JSON) })
		if len(parts[i])-len(own) != len(common) {
			return nil, false
		}
		for _, o := range own {
			if seen[o.id] {
				return nil, false
			}
			seen[o.id], all = true, append(all, o.Document)
			if match := hashed.FindStringSubmatch(o.name); match != nil {
				generated[match[1]] = append(generated[match[1]], i)
			}
		}
	}
	for i, part := range parts {
		for _, o := range part {
			for _, match := range quoted.FindAllSubmatch(o.JSON, -1) {
				if slices.ContainsFunc(generated[string(match[1])], func(other int) bool { return other != i }) {
					return nil, false
				}
			}
		}
	}
	return all, true
}
